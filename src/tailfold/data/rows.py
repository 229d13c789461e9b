"""One file's rows: who they are, and what each says of the labels. Several may be one post."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailfold.data.cells import nested_column
from tailfold.data.exports import annotators, unpacked
from tailfold.data.formats.table import key
from tailfold.data.labels import plain, read_votes
from tailfold.data.languages import as_code
from tailfold.data.layout import split_in
from tailfold.data.settings import GIVEN_GROUP, Files
from tailfold.data.tables import refuse_cells, texts_in
from tailfold.data.votes import Votes
from tailfold.errors import UserError
from tailfold.tasks import Tasks

MAX_LANGUAGES = 200
_NO_GROUP = ("-", "na", "n/a", "nan", "none", "null", "[deleted]")
_ESCAPE = r"\\[nrt]|\\x[0-9a-fA-F]{2}|\\[uU][0-9a-fA-F]{4}|\|LBR\||NEWLINE_TOKEN|<U\+[0-9A-F]{4}"


class Rows(NamedTuple):
    name: str
    posts: pd.DataFrame  # id, language, text and perhaps the group, by row number
    votes: Votes
    annotators: pd.Series | None  # where rows may be votes on one post; empty if not known
    is_numbered: bool  # its ids are made up

    def of(self, chosen: np.ndarray) -> "Rows":
        who = None if self.annotators is None else self.annotators[chosen]
        return self._replace(posts=self.posts[chosen], votes=self.votes.of(chosen), annotators=who)


def with_columns(
    name: str, table: pd.DataFrame, wanted: Sequence[str | None], counts: Counter[str]
) -> pd.DataFrame:
    """With the answers in a tool's export as columns, and so the `wanted` nested fields."""
    table = unpacked(name, table, counts)
    for column in {key(each) for each in wanted if each} - set(table):
        cells = nested_column(name, table, column)
        if cells is not None and cells.str.replace(r"[][, ]|null", "", regex=True).any():
            table = table.assign(**{column: cells})
    return table


def columns_named(tasks: Tasks, files: Files) -> list[str | None]:
    labels = [column for task in tasks for column in (*task.headers, *task.votes)]
    return [files.id, files.language, files.group, files.split, *labels]


def rows_of(
    name: str,
    table: pd.DataFrame,
    stem: str,
    named: str | None,
    tasks: Tasks,
    files: Files,
    counts: Counter[str],
) -> Rows:
    """`named` is the language of rows that name none, and `stem` begins made-up ids."""
    if is_numbered := not (files.id and key(files.id) in table):
        ids = numbered(stem, table.index)
    else:
        ids = table[key(files.id)].str.strip()
        refuse_cells(name, ids, ids == "", "is empty; give every post an id")
    posts = pd.DataFrame({"id": ids, "language": _languages_in(name, table, named, files)})
    posts["text"] = texts_in(name, table, files) if key(files.text) in table else ""
    escaped = posts["text"].str.contains(_ESCAPE)
    counts[r"with typed-out escapes such as \n or |LBR|, left as they are"] += int(escaped.sum())
    if files.group and key(files.group) in table:
        groups = table[key(files.group)].map(plain).astype("str")
        posts[GIVEN_GROUP] = groups.mask(groups.isin(_NO_GROUP), "")
    votes = Votes(*np.zeros((2, len(table), len(tasks.columns)), np.uint16))
    for task in tasks:
        span = tasks.span(task)
        votes.positive[:, span], votes.cast[:, span] = read_votes(name, table, task, counts)
    who = pd.Series("", table.index, "str") if files.rows_are_votes else annotators(table)
    return Rows(name, posts, votes, who, is_numbered)


def numbered(stem: str, index: pd.Index) -> pd.Series:
    return pd.Series([f"{stem}_{n + 1}" for n in range(len(index))], index, dtype="str")


def splits_in(table: pd.DataFrame, files: Files, counts: Counter[str]) -> pd.Series | None:
    """Each row's split, if the table has a column that says so."""
    if not files.split or key(files.split) not in table:
        return None
    cells = table[key(files.split)]
    splits = cells.map({cell: split_in(cell) for cell in cells.unique()})
    if splits.isna().all():
        return None
    what = f'with no train, dev or test in "{files.split}", kept in train'
    counts[what] += int(splits.isna().sum())
    return splits.fillna("train")


def _languages_in(name: str, table: pd.DataFrame, named: str | None, files: Files) -> pd.Series:
    """From the language column, or else `default_language`, or else the file's name."""
    usual = files.default_language or named
    if files.language and key(files.language) in table:
        cells = table[key(files.language)]
        return read_codes(name, cells.mask(cells.str.strip() == "", usual) if usual else cells)
    if code := as_code(usual or ""):
        return pd.Series(code, table.index, dtype="str")
    raise UserError(
        f"{name} is not clearly named after a language; name it after its language, as in "
        f'en.csv, add a "{files.language}" column, '
        "or set data.default_language (--default-language) to an ISO code"
    )


def read_codes(name: str, cells: pd.Series) -> pd.Series:
    distinct = cells.unique()
    if len(distinct) > 5 * MAX_LANGUAGES:
        raise UserError(f'{name}: "{cells.name}" has {len(distinct):,} values, so no languages')
    codes = cells.map({cell: as_code(cell) for cell in distinct})
    advice = (
        "is not a language; use an ISO code or English name, "
        "or for empty cells set data.default_language (--default-language)"
    )
    refuse_cells(name, cells, codes.isna(), advice)
    return codes.astype("str")
