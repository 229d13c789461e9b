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
    train: Annotated[str, optional("A file, folder or zip, or hf:NAME[:CONFIG][@SPLIT].", "FILE")],
    text: Annotated[str, optional("The column of posts.", "COL")],
    labels: Annotated[list[str] | None, optional("Repeat it for each task.", "COL,…")] = None,
    votes: Annotated[list[str] | None, optional("Annotators' votes on a label.", "COL,…")] = None,
    dev: Annotated[str | None, optional("Labelled posts to choose settings on.", "FILE")] = None,
    test: Annotated[str | None, optional("Posts for the final score.", "FILE")] = None,
    test_labels: Annotated[str | None, optional("Their labels by id, if apart.", "FILE")] = None,
    unlabeled: Annotated[str | None, optional("Posts to predict.", "FILE")] = None,
    id: Annotated[str | None, optional("The column of ids; '' numbers the rows.", "COL")] = None,
    group: Annotated[str | None, optional("A thread or author, kept in one fold.", "COL")] = None,
    split: Annotated[str | None, optional("The column of train, dev or test.", "COL")] = None,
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
    unknown: Annotated[list[str] | None, optional("It means no label, as -1 may.", "VALUE")] = None,
    rows_are_votes: Annotated[
        bool, Option("--rows-are-votes", help="A post has a row for each annotator.")
    ] = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    header: Header = None,
    preset: Annotated[str | None, optional("By default cpu, or gpu with one.", "RECIPE")] = None,
    remote: Annotated[str | None, optional("The team's folder or bucket.", "URL")] = None,
) -> None:
    """Make a git and DVC repo for your own posts, ready for `dvc repro`."""
    from tailfold.data.settings import PLAIN
    from tailfold.project.init import init
    from tailfold.project.questions import Labels

    if cutoff is not None and not 0 < cutoff < float("inf"):
        raise UserError("--cutoff must be above 0, since a post is positive from it upwards")
    if not (labels or votes):
        raise UserError("name the columns of labels with --labels, or of votes with --votes")
    splits = {"train": train, "dev": dev, "test": test, "test_labels": test_labels}
    sources = {split: path for split, path in (splits | {"unlabeled": unlabeled}).items() if path}
    columns = {"text": text, "id": id, "language": language, "default_language": default_language}
    usual = PLAIN.model_copy(update={"rows_are_votes": rows_are_votes})
    columns |= {"group": group, "split": split}
    files = files_from(usual, header, **columns, sheet=sheet, encoding=encoding)
    groups, voters = ([column_names(each) for each in flag or []] for flag in (labels, votes))
    cells = positive or [], cutoff, separator, classes, empty_is_negative, unknown or []
    init(folder, sources, files, Labels(groups, gate, *cells, voters), preset, remote)
