"""An imported member's file, matched with the posts by split and id."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailfold.data.languages import respelled
from tailfold.data.layout import SPLITS, split_named
from tailfold.data.settings import GIVEN_LANGUAGE
from tailfold.data.tables import read_table, refuse_cells
from tailfold.errors import UserError
from tailfold.members.protocol import Scored
from tailfold.tasks import Tasks

_NOT_LABELS = ("split", "id", "language", "text", "fold", "__index_level_0__")


class Found(NamedTuple):
    scored: Scored
    fold: np.ndarray  # all alike, unless the file has a `fold` column


class ProbabilityFile:
    def __init__(self, path: Path, tasks: Tasks) -> None:
        self._path, self._table = path, read_table(path, ["split", "id"])
        self._split = self._table["split"].str.strip().map(split_named)
        wrong = ~self._split.isin(SPLITS)
        refuse_cells(str(path), self._table["split"], wrong, f"is not one of {SPLITS}")
        self._values = _unrounded(_values(path, self._table, tasks))

    def of(self, posts: pd.DataFrame, split: str) -> Found:
        """For all of a split's posts. It is covered wholly or not at all, and train must be."""
        path, in_split = self._path, (self._split == split).to_numpy()
        if not in_split.any() and split != "train":
            nothing = np.full((len(posts), self._values.shape[1]), np.nan, np.float32)
            counts = {"not in the file, decided without it": len(posts)}
            return Found(Scored(nothing, counts), np.zeros(len(posts), int))
        table = self._table[in_split]
        # The file has the languages that the posts came with, and not those that were guessed.
        posts = posts.assign(language=posts.get(GIVEN_LANGUAGE, posts["language"]))
        keys = table[["id"]].apply(lambda cells: cells.str.strip())
        if "language" in table:
            spelt = table["language"].str.strip().str.lower()
            keys["language"] = respelled(spelt, posts["language"].unique())
        advice = 'stands twice in its split; if languages share ids, add a "language" column'
        refuse_cells(str(path), table["id"], keys.duplicated(), advice)
        wanted = pd.MultiIndex.from_frame(posts[keys.columns])
        if wanted.has_duplicates:
            raise UserError(f'{path}: languages share ids in {split}, so add a "language" column')
        rows = pd.MultiIndex.from_frame(keys).get_indexer(wanted)
        if (rows < 0).any():
            raise UserError(
                f"{path} lacks {(rows < 0).sum():,} of the {len(posts):,} {split} posts, such as "
                f'"{posts["id"][rows < 0].iloc[0]}"; give each a row, with empty cells for no vote'
            )
        scored = Scored(self._values[in_split][rows], {"rows for no post": len(table) - len(rows)})
        return Found(scored, pd.factorize(table.get("fold", self._split[in_split]))[0][rows])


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
