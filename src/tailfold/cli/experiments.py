"""Judging results."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from tailfold.cli.repo import PARAMS, require_repo

app = Typer()


@app.command()
def compare(
    a: Annotated[str, Argument(help="A commit, branch or experiment, or `workspace`.")],
    b: str,
    split: Annotated[
        Literal["dev", "oof", "test"] | None,
        Option(help="By default dev, and oof unless pseudo-labelling has contaminated it."),
    ] = None,
) -> None:
    """Say whether two runs differ by more than noise."""
    from tailfold.experiments.revisions import Revision
    from tailfold.experiments.verdict import verdict

    require_repo()
    print(verdict(Revision.read(a), Revision.read(b), split))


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
    pred: Annotated[Path, Option(help="A file or zip of predictions, or a folder of them.")],
) -> None:
    """Score predictions on params.yaml's tasks (outside a repo, POLAR's), and print JSON."""
    from tailfold.data.posts import obeying_gates
    from tailfold.data.settings import Data
    from tailfold.evaluation.grading import align, read_gold, read_predicted
    from tailfold.evaluation.scores import by_language
    from tailfold.evaluation.settings import SubmissionFiles
    from tailfold.params import Params
    from tailfold.presets.use import available
    from tailfold.tasks import Tasks

    params = Params(PARAMS if PARAMS.exists() else available()["polar"])
    tasks, files = Tasks.of(params), params.get("data", Data, Data(path=""))
    form = params.get("submission_files", SubmissionFiles, SubmissionFiles())
    truth = obeying_gates(read_gold(gold, tasks, files), tasks)[0]
    table = by_language(*align(truth, read_predicted(pred, tasks, form, files), tasks), tasks)
    scores = {}
    for task, rows in table.groupby("task", sort=False):
        languages = dict(zip(rows["language"], rows["macro_f1"], strict=True))
        scores[task] = {"macro_f1": rows["macro_f1"].mean(), "languages": languages}
        labelled = truth["language"][truth[tasks[str(task)].columns].notna().any(axis="columns")]
        if skipped := sorted(set(labelled) - set(languages)):
            print(
                f"{task}: not predicted, so not in the mean: {' '.join(skipped)}", file=sys.stderr
            )
    print(json.dumps(scores, indent=2))
