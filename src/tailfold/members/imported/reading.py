"""An imported member's file, matched with the posts by split and id."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailfold.data.languages import respelled
from tailfold.data.layout import SPLITS, split_named
from tailfold.data.tables import read_table, refuse_cells
from tailfold.errors import UserError
from tailfold.tasks import Tasks

_NOT_LABELS = ("split", "id", "language", "text", "fold", "__index_level_0__")


class Read(NamedTuple):
    probabilities: np.ndarray
    fold: np.ndarray  # all alike, unless the file has a `fold` column
    counts: dict[str, int]


def read_probabilities(
    path: Path, splits: dict[str, pd.DataFrame], tasks: Tasks
) -> dict[str, Read]:
    """A split is covered wholly or not at all, and train must be."""
    table = read_table(path, ["split", "id"])
    split_of = table["split"].str.strip().map(split_named)
    refuse_cells(str(path), table["split"], ~split_of.isin(SPLITS), f"is not one of {SPLITS}")
    values = _unrounded(_values(path, table, tasks))
    keys = table[["id"]].apply(lambda cells: cells.str.strip())
    if "language" in table:
        ours = pd.concat(splits.values())["language"].unique()
        keys["language"] = respelled(table["language"].str.strip().str.lower(), ours)
    twice = keys.assign(split=split_of).duplicated()
    advice = 'stands twice in its split; if languages share ids, add a "language" column'
    refuse_cells(str(path), table["id"], twice, advice)

    scored, fold = {}, pd.factorize(table.get("fold", split_of))[0]
    for split, posts in splits.items():
        own = (split_of == split).to_numpy()
        if not own.any() and split != "train":
            nothing = np.full((len(posts), len(tasks.columns)), np.nan, np.float32)
            counts = {"not in the file, decided without it": len(posts)}
            scored[split] = Read(nothing, np.zeros(len(posts), int), counts)
            continue
        wanted = pd.MultiIndex.from_frame(posts[keys.columns])
        if wanted.has_duplicates:
            raise UserError(f'{path}: languages share ids in {split}, so add a "language" column')
        rows = pd.MultiIndex.from_frame(keys[own]).get_indexer(wanted)
        if (rows < 0).any():
            raise UserError(
                f"{path} lacks {(rows < 0).sum():,} of the {len(posts):,} {split} posts, such as "
                f'"{posts["id"][rows < 0].iloc[0]}"; give each a row, with empty cells for no vote'
            )
        counts = {"rows for no post": int(own.sum()) - len(rows)}
        scored[split] = Read(values[own][rows], fold[own][rows], counts)
    return scored


def _values(path: Path, table: pd.DataFrame, tasks: Tasks) -> np.ndarray:
    labels = [label for task in tasks for label in task.labels]
    values = np.full((len(table), len(labels)), np.nan, np.float32)
    given: set[int] = set()
    for header in table.columns.difference(_NOT_LABELS):
        places = [
            place
            for place, (label, column) in enumerate(zip(labels, tasks.columns, strict=True))
            if header in (label.casefold(), column.casefold())
        ]
        if len(places) != 1 or places[0] in given:
            raise UserError(
                f'{path}: the column "{header}" is not exactly one label; '
                f"name it as one of {', '.join(tasks.columns)}, or by the part after the colon"
            )
        cells = table[header].str.strip()
        numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
        wrong = (cells != "") & ~numbers.between(0, 1)
        refuse_cells(str(path), cells, wrong, "is not a probability; use 0 to 1, or leave it empty")
        values[:, places[0]] = numbers
        given.add(places[0])
    if not np.isfinite(values).any():
        raise UserError(f"{path} holds no probabilities; give it a column for each label")
    for task in tasks:
        missing = [column for column in task.columns if tasks.columns.index(column) not in given]
        if 0 < len(missing) < len(task.columns):
            raise UserError(f'{path}: no column for "{missing[0]}", though its task is there')
    return values


def _unrounded(values: np.ndarray) -> np.ndarray:
    """A 0 or 1 among rounded figures is no certainty, only less than one step from it."""
    inside = values[(values > 0) & (values < 1)]
    margin = np.minimum(inside, 1 - inside).min(initial=0.1) / 4
    return np.asarray(values.clip(margin, 1 - margin))
