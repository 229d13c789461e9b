"""From a user's files to a repo."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tailfold.cli.options import (
    Default,
    Encoding,
    Header,
    Language,
    Sheet,
    column_names,
    files_from,
    optional,
)
from tailfold.errors import UserError

app = Typer()


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    train: Annotated[str, optional("A file, a folder, or hf:NAME[:CONFIG][@SPLIT].", "FILE")],
    text: Annotated[str, optional("The column of posts.", "COL")],
    labels: Annotated[list[str], optional("Repeat it for each further task.", "COL,…")],
    dev: Annotated[str | None, optional("Labelled posts to choose settings on.", "FILE")] = None,
    test: Annotated[str | None, optional("Posts for the final score.", "FILE")] = None,
    test_labels: Annotated[str | None, optional("Their labels by id, if apart.", "FILE")] = None,
    unlabeled: Annotated[str | None, optional("Posts to predict.", "FILE")] = None,
    id: Annotated[str | None, optional("The column of ids; '' numbers the rows.", "COL")] = None,
    group: Annotated[str | None, optional("A thread or author, kept in one fold.", "COL")] = None,
    language: Language = None,
    default_language: Default = None,
    positive: Annotated[list[str] | None, optional("A class to look for.", "CLASS")] = None,
    gate: Annotated[str | None, optional("The other labels need this one.", "COL")] = None,
    cutoff: Annotated[float | None, optional("The least positive share or count.", "N")] = None,
    separator: Annotated[str | None, optional("Between the labels in a cell.", "CHAR")] = None,
    classes: Annotated[bool, Option("--classes", help="Each value is a class.")] = False,
    empty_is_negative: Annotated[
        bool, Option("--empty-is-negative", help="Else it is unknown.")
    ] = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    header: Header = None,
    preset: Annotated[str | None, optional("By default cpu, or gpu with one.", "RECIPE")] = None,
    remote: Annotated[str | None, optional("The team's folder or bucket.", "URL")] = None,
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
    files = files_from(PLAIN, header, **columns, group=group, sheet=sheet, encoding=encoding)
    groups = [column_names(each) for each in labels]
    init(
        folder,
        sources,
        files,
        Labels(groups, gate, positive or [], cutoff, separator, classes, empty_is_negative),
        preset,
        remote,
    )
