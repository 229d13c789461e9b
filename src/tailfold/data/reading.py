"""The user's files as posts: id, language, text and labels."""

from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from tailfold.data.languages import language_in
from tailfold.data.tables import read_table
from tailfold.errors import UserError
from tailfold.tasks import Task, Tasks

SPLITS = ("train", "dev", "test", "unlabeled")
UNDETERMINED = "und"  # ISO 639's code for a language that is not known
_OTHER_NAMES = {"unlabelled": "unlabeled", "validation": "dev", "valid": "dev", "val": "dev"}
_ZERO_ONE = {"0": 0, "1": 1, "false": 0, "true": 1}


def is_table(path: PurePath) -> bool:
    return path.suffix.lower() in (".csv", ".tsv") and not _is_hidden(path)


def _is_hidden(path: PurePath) -> bool:
    """Editors, Excel and macOS leave such companions beside the real files."""
    return path.name.startswith((".", "~$"))


def split_named(name: str) -> str:
    return _OTHER_NAMES.get(name.lower(), name.lower())


def _split_of(entry: Path) -> str:
    return split_named(entry.name if entry.is_dir() else entry.stem)


def unread(folder: Path) -> list[str]:
    """Tables and folders that belong to no split."""
    others = [e for e in sorted(folder.iterdir()) if _split_of(e) not in SPLITS]
    return [e.name for e in others if is_table(e) or (e.is_dir() and not _is_hidden(e))]


def read_split(folder: Path, split: str, tasks: Tasks) -> pd.DataFrame:
    """The posts in `SPLIT.csv` or `SPLIT/LANGUAGE.csv`. A split without files has none."""
    parts = []
    for entry in sorted(folder.iterdir()):
        if _split_of(entry) != split:
            continue
        for path in sorted(entry.rglob("*")) if entry.is_dir() else [entry]:
            if is_table(path):
                language = language_in(path.stem) if entry.is_dir() else UNDETERMINED
                parts.append(read_posts(str(path), path.read_bytes(), language, tasks, "text"))
            elif path.is_file() and not _is_hidden(path) and path.suffix not in (".md", ".dvc"):
                raise UserError(f'{path} is not a .csv or .tsv file; save it as "CSV UTF-8"')
    if not parts:
        empty = pd.DataFrame(columns=["id", "language", "text"], dtype="str")
        return empty.assign(**{column: np.float32() for column in tasks.columns})
    posts = pd.concat(parts, ignore_index=True)
    _refuse_repeated_ids(posts, f"{folder / split}")
    return posts


def read_posts(
    name: str, content: bytes, language: str | None, tasks: Tasks, needs: str
) -> pd.DataFrame:
    """One file that has the column `needs`. A `language` column overrules the given language."""
    table = read_table(name, content, [needs])
    if "id" in table:
        ids = table["id"].str.strip()
        refuse_cells(name, ids, ids == "", "is empty; give every post an id")
    else:
        numbers = range(1, len(table) + 1)
        ids = pd.Series([f"{PurePath(name).stem}_{n}" for n in numbers], table.index, dtype="str")
    if "language" in table:
        languages = read_codes(name, table["language"])
    elif language:
        languages = pd.Series(language, table.index, dtype="str")
    else:
        raise UserError(
            f'{name}: name it after its language, as in en.csv, or add a "language" column'
        )
    posts = pd.DataFrame({"id": ids, "language": languages, "text": table.get("text", "")})
    for task in tasks:
        posts[task.columns] = read_labels(name, table, task)
    _refuse_repeated_ids(posts, name)
    return posts


def read_codes(name: str, cells: pd.Series) -> pd.Series:
    codes = cells.str.strip().str.lower()
    refuse_cells(name, codes, ~codes.str.fullmatch("[a-z][a-z0-9_-]*"), "is not a code")
    return codes


def _refuse_repeated_ids(posts: pd.DataFrame, name: str) -> None:
    repeated = posts["id"][posts.duplicated(["language", "id"])]
    if len(repeated):
        raise UserError(f'{name}: the id "{repeated.iloc[0]}" stands twice; ids must be unique')


def read_labels(name: str, table: pd.DataFrame, task: Task) -> np.ndarray:
    headers = [header.casefold() for header in task.headers]
    missing = [header for header in headers if header not in table]
    if missing == headers:
        return np.full((len(table), len(task.labels)), np.nan, np.float32)
    if missing:
        raise UserError(
            f'{name}: no column "{missing[0]}", though the other labels of {task.name} are there; '
            "add it, with empty cells for unknown"
        )
    if task.kind == "multiclass":
        classes = {label.casefold(): place for place, label in enumerate(task.labels)}
        chosen = _decode(name, table[headers[0]], classes, ", ".join(task.labels))[:, None]
        one_hot = chosen == np.arange(len(classes))
        return np.where(np.isnan(chosen), np.nan, one_hot).astype(np.float32)
    return np.column_stack([_decode(name, table[header], _ZERO_ONE, "0/1") for header in headers])


def _decode(name: str, cells: pd.Series, values: dict[str, int], allowed: str) -> np.ndarray:
    typed = cells.str.strip().str.casefold()
    # Spreadsheets write whole numbers as 1.0, 1,00 or 1.00E+00.
    whole = typed.str.replace(r"^(\d+)(?:[.,]0{1,2})?(?:e\+?0+)?$", r"\1", regex=True)
    decoded = typed.map(values).fillna(whole.map(values))
    advice = f"is not a label; use {allowed}, or leave it empty for unknown"
    refuse_cells(name, cells, decoded.isna() & (typed != ""), advice)
    return np.asarray(decoded, np.float32)


def refuse_cells(name: str, cells: pd.Series, wrong: pd.Series, why: str) -> None:
    if wrong.any():
        row = wrong.idxmax()
        raise UserError(f'{name}, row {row}: "{cells[row][:60]}" in column "{cells.name}" {why}')
