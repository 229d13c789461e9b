"""Judging results."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from tailfold.cli.options import Default, Encoding, Header, Language, Sheet, files_from, optional
from tailfold.cli.repo import PARAMS, require_repo
from tailfold.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

app = Typer()


@app.command()
def compare(
    a: Annotated[
        str,
        Argument(
            help="A commit, branch or experiment, or `workspace`. "
            "For several seeds, a list such as one,two or a pattern such as 'base-*'."
        ),
    ],
    b: Annotated[str, Argument(help="The other side, named in the same way.")],
    split: Annotated[
        Literal["dev", "oof", "test"] | None,
        Option(help="By default dev, and oof unless pseudo-labelling has contaminated it."),
    ] = None,
    form: Annotated[
        Literal["text", "markdown", "latex"], Option("--format", help="Of the tables.")
    ] = "text",
) -> None:
    """Say whether two systems differ by more than noise."""
    from tailfold.experiments.verdict import verdict

    require_repo()
    print(verdict(a, b, split, form))


@app.command()
def ablate(
    study: Annotated[str, Argument(help="polafusion, redasers or single.")],
    seeds: Annotated[int, Option(min=1, max=20)] = 1,
) -> None:
    """Queue and run a paper's ablation on your members, then tabulate and plot it."""
    from tailfold.experiments.ablation import ablate
    from tailfold.params import Params
    from tailfold.schema import validate

    require_repo()
    ablate(study, validate(Params(PARAMS)), seeds)


@app.command()
def score(
    gold: Annotated[Path, Option(help="A labelled file, or a folder of LANGUAGE.csv.")],
    pred: Annotated[Path | None, optional("A file, zip or folder of predictions.", "PATH")] = None,
    model: Annotated[
        Path | None,
        optional("It gives the tasks. Without --pred it predicts, and is model/.", "DIR"),
    ] = None,
    by: Annotated[list[str] | None, optional("Break the scores down by it.", "COL")] = None,
    labels: Annotated[
        str | None,
        optional("The gold column, if not train's: the first task's, or TASK=COL.", "COL"),
    ] = None,
    positive: Annotated[list[str] | None, optional("A positive class in it.", "CLASS")] = None,
    text: Annotated[str | None, optional("The column of posts, if not train's.", "COL")] = None,
    id_: Annotated[
        str | None, Option("--id", help="The column of ids.", metavar="COL", show_default=False)
    ] = None,
    language: Language = None,
    default_language: Default = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    header: Header = None,
) -> None:
    """Score predictions, and print JSON. The tasks are --model's, params.yaml's, or POLAR's."""
    from tailfold.data.posts import obeying_gates
    from tailfold.data.settings import Data, Files
    from tailfold.evaluation.grading import GoldColumn, graded, read_gold, read_predicted
    from tailfold.evaluation.settings import SubmissionFiles
    from tailfold.loop.additions import with_corrections
    from tailfold.model.card import Card
    from tailfold.params import Params
    from tailfold.presets.use import available
    from tailfold.tasks import Tasks

    model = model or (None if pred else Path("model"))
    params = Params(PARAMS if PARAMS.exists() else available()["polar"])
    usual: Files
    if model:
        card = Card.read(model)
        tasks, usual = Tasks(card.tasks), card.files
    else:
        tasks, usual = Tasks.of(params), params.get("data", Data, Data(path=""))
    columns = {"text": text, "id": id_, "language": language, "default_language": default_language}
    files = files_from(usual, header, **columns, sheet=sheet, encoding=encoding)
    named = labels or (next(iter(tasks)).headers[0] if positive else None)
    column = GoldColumn.named(named, positive or [], tasks) if named else None
    truth = read_gold(gold, tasks, files, by or [], column)
    if PARAMS.exists() and not column:
        truth, count = with_corrections(truth, gold, params.get("data", Data, Data(path="")), tasks)
        if count:
            print(f"posts with labels that `tailfold add` corrected: {count:,}", file=sys.stderr)
    truth = obeying_gates(truth, tasks)[0]
    if model and not pred:
        predicted = _predicted(model, truth, f'{gold} has no column "{files.text}"')
    elif pred:
        form = params.get("submission_files", SubmissionFiles, SubmissionFiles())
        predicted = read_predicted(pred, tasks, form, files)
    scores = graded(truth, predicted, tasks, by or [])
    for task, row in scores.items():
        labelled = truth["language"][truth[tasks[task].columns].notna().any(axis="columns")]
        if skipped := sorted(set(labelled) - set(row["languages"])):
            print(
                f"{task}: not predicted, so not in the mean: {' '.join(skipped)}", file=sys.stderr
            )
    print(json.dumps(scores, indent=2))


def _predicted(folder: Path, posts: "pd.DataFrame", if_no_text: str) -> "pd.DataFrame":
    from tailfold.model.classifier import Model

    if posts["text"].isna().any():
        raise UserError(f"{if_no_text}; name the column of posts with --text")
    model = Model(folder)
    flags = model.predict(posts["text"], posts["language"])
    return model.tasks.with_labels(posts, flags.astype("float32").to_numpy())
