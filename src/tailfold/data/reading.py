"""The user's files as posts: id, language, text and labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from tailfold.data.formats.table import key
from tailfold.data.labels import plain, read_labels
from tailfold.data.languages import UNDETERMINED, as_code, respelled
from tailfold.data.layout import LABELS, SPLITS, parts, tables_of
from tailfold.data.naming import languages_named, refuse_classes_as_languages
from tailfold.data.settings import GIVEN_GROUP, PLAIN, Files
from tailfold.data.tables import read_table, refuse_cells, refuse_too_many, texts_in
from tailfold.errors import UserError
from tailfold.tasks import Tasks

MAX_LANGUAGES = 200
KEY = ["language", "id"]
_NO_GROUP = ("-", "na", "n/a", "nan", "none", "null", "[deleted]")


def read_split(folder: Path, split: str, tasks: Tasks, files: Files = PLAIN) -> pd.DataFrame:
    """A split without files has no posts."""
    by_part = []
    for part in parts(folder):
        by_file, paths = [], tables_of(part, split)
        names, from_names = languages_of_files(part), {}
        for path in paths:
            table = read_table(path, [files.text], files)
            if split == "train":
                _refuse_misnamed(path, table, files)
            named = names.get(path, UNDETERMINED)
            if names.get(path) and not (
                files.default_language or key(files.language or "") in table
            ):
                from_names[str(named)] = str(path)
            by_file.append(as_posts(str(path), table, path.stem, named, tasks, files))
            refuse_too_many(str(part / split), sum(map(len, by_file)))
        if by_file:
            posts = pd.concat(by_file, keys=map(str, paths))
            posts["language"] = respelled(posts["language"])
            _refuse_repeated_ids(posts)
            posts = posts.reset_index(drop=True)
            for path in tables_of(part, split + LABELS):
                posts = _with_labels(posts, path, tasks, files)
            if split == "train":
                refuse_classes_as_languages(posts, from_names, tasks)
            by_part.append(posts)
    if not by_part:
        empty = pd.DataFrame(columns=["id", "language", "text"], dtype="str")
        return tasks.with_labels(empty, np.empty((0, len(tasks.columns)), np.float32))
    posts = by_part[0] if len(by_part) == 1 else _merged(by_part, f"{folder}/*/{split}")
    if (count := posts["language"].nunique()) > MAX_LANGUAGES:
        raise UserError(f"{split} has {count:,} languages, and the limit is {MAX_LANGUAGES}")
    return posts


def languages_of_files(part: Path) -> dict[Path, str | None]:
    """What the names in the splits' folders say. They are judged together, as one set of names."""
    paths = [path for split in SPLITS for path in tables_of(part, split) if path.parent != part]
    named = languages_named(path.relative_to(part) for path in paths)
    return {part / path: code for path, code in named.items()}


def as_posts(
    name: str, table: pd.DataFrame, stem: str, named: str | None, tasks: Tasks, files: Files
) -> pd.DataFrame:
    """One file's. `named` is the language that its name gives, if any."""
    if files.id and key(files.id) in table:
        ids = table[key(files.id)].str.strip()
        refuse_cells(name, ids, ids == "", "is empty; give every post an id")
    else:
        ids = pd.Series([f"{stem}_{n + 1}" for n in range(len(table))], table.index, dtype="str")
    posts = pd.DataFrame({"id": ids, "language": languages_in(name, table, named, files)})
    posts["text"] = texts_in(name, table, files) if key(files.text) in table else ""
    if files.group and key(files.group) in table:
        groups = table[key(files.group)].map(plain).astype("str")
        posts[GIVEN_GROUP] = groups.mask(groups.isin(_NO_GROUP), "")
    labels = np.empty((len(table), len(tasks.columns)), np.float32)
    for task in tasks:
        labels[:, tasks.span(task)] = read_labels(name, table, task)
    posts = tasks.with_labels(posts, labels)
    _refuse_repeated_ids(pd.concat({name: posts[KEY]}))
    return posts


def languages_in(name: str, table: pd.DataFrame, named: str | None, files: Files) -> pd.Series:
    """From the language column, or else `default_language`, or else the file's name."""
    if files.language and key(files.language) in table:
        cells = table[key(files.language)]
        if files.default_language:
            cells = cells.mask(cells.str.strip() == "", files.default_language)
        return read_codes(name, cells)
    if code := as_code(files.default_language or named or ""):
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
    refuse_cells(name, cells, codes.isna(), "is not a language; use an ISO code or English name")
    return codes.astype("str")


def _refuse_misnamed(path: Path, table: pd.DataFrame, files: Files) -> None:
    """A misspelt setting would otherwise pass for a column that the files do not have."""
    for setting in ["id", "group"] if files.default_language else ["id", "group", "language"]:
        column = getattr(files, setting)
        if column not in (None, getattr(PLAIN, setting)) and key(column) not in table:
            raise UserError(
                f'{path} has no column "{column}", which data.{setting} (--{setting}) names'
            )


def _refuse_repeated_ids(posts: pd.DataFrame) -> None:
    """`posts` are indexed by file and row."""
    repeated = posts[KEY][posts.duplicated(KEY)]
    if len(repeated):
        first, second = posts.index[(posts[KEY] == repeated.iloc[0]).all(axis="columns")][:2]
        raise UserError(
            f'{second[0]}, row {second[1]}: the id "{repeated["id"].iloc[0]}" stands twice, '
            f"here and in {first[0]}, row {first[1]}; make the ids unique, "
            "or set data.id to null (--id '') to have the rows numbered"
        )


def _with_labels(posts: pd.DataFrame, path: Path, tasks: Tasks, files: Files) -> pd.DataFrame:
    """Labels from a file of their own, matched by id."""
    header = files.header and [name for name in files.header if key(name) != key(files.text)]
    table = read_table(path, [files.id or "id"], files.model_copy(update={"header": header}))
    labels = as_posts(str(path), table, "", UNDETERMINED, tasks, Files(id=files.id or "id"))
    if not posts["id"].is_unique:
        raise UserError(f"{path}: languages share ids, so put the labels beside the texts")
    ids = table[key(files.id or "id")]
    refuse_cells(str(path), ids, ~labels["id"].isin(posts["id"]), "is the id of no post")
    given = labels[["id", *tasks.columns]].merge(posts[[*KEY, "text"]], on="id")
    return _merged([posts, given], str(path))


def _merged(tables: list[pd.DataFrame], name: str) -> pd.DataFrame:
    """One row for each post, with the labels that any of the tables gives it."""
    posts = pd.concat(tables, ignore_index=True)
    posts["language"] = respelled(posts["language"])
    rows = posts.groupby(KEY, sort=False)
    if len(clashes := (rows.nunique() > 1).stack().loc[lambda clash: clash]):
        _, post, column = clashes.index[0]
        raise UserError(f'{name}: the files differ on {column} for the id "{post}"')
    return rows.first().reset_index()[tables[0].columns]
