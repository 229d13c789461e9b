"""From a user's file to a repo, and from its model to labels."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from tailfold.errors import UserError

if TYPE_CHECKING:
    from tailfold.data.settings import Files

app = Typer()


def _optional(help_text: str, metavar: str) -> Any:
    return Option(help=help_text, metavar=metavar, show_default=False)


Language = Annotated[str | None, _optional("The column of ISO codes or names.", "COL")]
Default = Annotated[str | None, _optional("The language of posts that name none.", "CODE")]
Sheet = Annotated[str | None, _optional("The sheet of a workbook that has several.", "NAME")]
Encoding = Annotated[str | None, _optional("If not UTF-8, such as cp1252.", "NAME")]
Header = Annotated[str | None, _optional("The columns of files without a header.", "COL,…")]


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    train: Annotated[str, _optional("A file, a folder, or hf:NAME[:CONFIG][@SPLIT].", "FILE")],
    text: Annotated[str, _optional("The column of posts.", "COL")],
    labels: Annotated[list[str], _optional("Repeat it for each further task.", "COL,…")],
    dev: Annotated[str | None, _optional("Labelled posts to choose settings on.", "FILE")] = None,
    test: Annotated[str | None, _optional("Posts for the final score.", "FILE")] = None,
    test_labels: Annotated[str | None, _optional("Their labels by id, if apart.", "FILE")] = None,
    unlabeled: Annotated[str | None, _optional("Posts to predict.", "FILE")] = None,
    id: Annotated[str | None, _optional("The column of ids; '' numbers the rows.", "COL")] = None,
    group: Annotated[str | None, _optional("A thread or author, kept in one fold.", "COL")] = None,
    language: Language = None,
    default_language: Default = None,
    positive: Annotated[list[str] | None, _optional("A class to look for.", "CLASS")] = None,
    gate: Annotated[str | None, _optional("The other labels need this one.", "COL")] = None,
    cutoff: Annotated[float | None, _optional("The least positive share or count.", "N")] = None,
    separator: Annotated[str | None, _optional("Between the labels in a cell.", "CHAR")] = None,
    classes: Annotated[bool, Option("--classes", help="Each value is a class.")] = False,
    empty_is_negative: Annotated[
        bool, Option("--empty-is-negative", help="Else it is unknown.")
    ] = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    header: Header = None,
    preset: Annotated[str | None, _optional("By default cpu, or gpu with one.", "RECIPE")] = None,
    remote: Annotated[str | None, _optional("The team's folder or bucket.", "URL")] = None,
) -> None:
    """Make a git and DVC repo for your own posts, ready for `dvc repro`."""
    from tailfold.data.settings import PLAIN
    from tailfold.project.inferring import Labels
    from tailfold.project.init import init

    if cutoff is not None and not 0 < cutoff < float("inf"):
        raise UserError("--cutoff must be above 0, since a post is positive from it upwards")
    splits = {"train": train, "dev": dev, "test": test, "test_labels": test_labels}
    sources = {split: path for split, path in (splits | {"unlabeled": unlabeled}).items() if path}
    columns = {"text": text, "id": id, "language": language, "default_language": default_language}
    files = _files(PLAIN, header, **columns, group=group, sheet=sheet, encoding=encoding)
    groups = [_names(each) for each in labels]
    init(
        folder,
        sources,
        files,
        Labels(groups, gate, positive or [], cutoff, separator, classes, empty_is_negative),
        preset,
        remote,
    )


@app.command()
def predict(
    file: Path,
    output: Annotated[Path, Option("--output", "-o", help="A .csv, .tsv, .parquet or .xlsx file.")],
    model: Annotated[Path, Option(metavar="DIR", help="The exported model.")] = Path("model"),
    text: Annotated[str | None, _optional("The column of posts, if not train's.", "COL")] = None,
    language: Language = None,
    default_language: Default = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    header: Header = None,
) -> None:
    """Label new posts: every row and column of FILE, plus pred_LABEL and prob_LABEL."""
    from tailfold.model.classifier import Model
    from tailfold.model.labelling import label_file
    from tailfold.project.git import keep_out_of_git

    keep_out_of_git([file] if file.is_file() else [])
    loaded = Model(model)
    columns = {"text": text, "language": language, "default_language": default_language}
    files = _files(loaded.card.files, header, **columns, sheet=sheet, encoding=encoding)
    if loaded.card.left_out:
        print(f"without {', '.join(loaded.card.left_out)}: imported members cannot score new text")
    counts = label_file(loaded, file, output, files, language)
    keep_out_of_git([output])
    shown = [f"{n:,} {what}" for what, n in counts.items() if n or what == "labelled"]
    print(f"{output}: {'; '.join(shown)}")


def _files(usual: "Files", header: str | None, **flags: str | None) -> "Files":
    from pydantic import ValidationError

    given = {name: value or None for name, value in flags.items() if value is not None}
    try:
        return usual.model_validate(
            usual.model_dump() | given | ({"header": _names(header)} if header else {})
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(
            f"--{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}"
        ) from None


def _names(columns: str) -> list[str]:
    if names := [
        name.strip() for name in next(csv.reader([columns], skipinitialspace=True)) if name.strip()
    ]:
        return names
    raise UserError("--labels and --header take one or more column names")
