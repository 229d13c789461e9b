"""Labels in the ways that people write them. An empty cell is unknown."""

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from tailfold.data.cells import parsed, text_of
from tailfold.data.exports import VOTES, choice, skipped
from tailfold.data.formats.table import key
from tailfold.data.tables import refuse_cells
from tailfold.data.votes import Votes, majority
from tailfold.errors import UserError
from tailfold.tasks import Task

ZERO_ONE = {"0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1, "n": 0, "y": 1}
# What R, pandas, SQL and spreadsheets write for a missing value.
MISSING = ("na", "n/a", "#n/a", "<na>", "nan", "null", "\\n")
# Spreadsheets write whole numbers as 1.0, 1,00 or 1.00E+00.
_WHOLE = re.compile(r"^(-?\d+)(?:[.,]0{1,2}|\.0{4,}|\.)?(?:e\+?0+)?$")
_BETWEEN_VOTES = re.compile(r"[,;|#]|(?<=\d) +(?=\d)")
_NAN = float("nan")


def plain(cell: str) -> str:
    """One spelling for the cells that mean the same."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
        cell = re.sub(r"\d", lambda digit: str(int(digit[0])), cell)
    return _WHOLE.sub(r"\1", cell.strip().casefold())


def number(cell: str) -> float:
    """A count, a share or a score, or NaN."""
    typed = plain(cell).replace(",", ".")
    if not re.fullmatch(r"-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)? ?%?", typed):
        return float(ZERO_ONE.get(typed, _NAN))
    return float(typed.rstrip("% ")) / (100 if typed.endswith("%") else 1)


def items(cell: str, separator: str) -> list[str]:
    return [item.strip() for item in cell.split(separator) if item.strip()]


def answers(cell: str, voters: int) -> list[Any]:
    """Each annotator's answer in a cell: a text, a list or an object.

    `voters` is the number of columns of votes, if this is one. A sole one lists them all.
    """
    value, are_votes = choice(parsed(cell)), voters == 1
    if isinstance(value, str) and are_votes:
        value = _BETWEEN_VOTES.split(value)
    if isinstance(value, dict) and isinstance(value.get(VOTES), list):
        value, are_votes = value[VOTES], True
    given = value if are_votes and isinstance(value, list) else [value]
    return [each if isinstance(each, list | dict) else text_of(each) for each in given]


def read_labels(name: str, table: pd.DataFrame, task: Task) -> np.ndarray:
    """(rows, labels), with NaN for unknown."""
    return majority(read_votes(name, table, task, Counter()), task)


def read_votes(name: str, table: pd.DataFrame, task: Task, counts: Counter[str]) -> Votes:
    headers = list(map(key, task.headers))
    own = [header for header in headers if header in table]
    if own and own != headers:
        raise UserError(
            f'{name}: no column "{min(set(headers) - set(own))}", though the other labels of '
            f"{task.name} are there; add it, with empty cells for unknown"
        )
    voters = [header for header in map(key, task.votes) if header in table]
    own, unanswered = [header for header in own if header not in voters], skipped(table)

    def tally(columns: list[str], is_negative: bool) -> list[np.ndarray]:
        # A file with no mark at all has not been labelled.
        empty = 0 if is_negative and any(table[c].str.strip().any() for c in columns) else _NAN
        cells = (table[c].mask(unanswered, "") if unanswered.any() else table[c] for c in columns)
        return [_Column(each, task, empty).tally(name, counts) for each in cells]

    votes = np.zeros((2, len(table), len(task.labels)), np.uint16)
    for each in tally(voters, task.empty_is_negative):
        votes += each
    if own:  # a label in the task's own column overrules the annotators' columns
        final = np.concatenate(tally(own, task.empty_is_negative and not voters), axis=2)
        votes = np.where(final[1] > 0, final, votes) if voters else final
    votes[:, unanswered.to_numpy()] = 0
    return Votes(*votes)


class _Column:
    """Reads each distinct cell once. An answer becomes a 1, 0 or NaN for each of its labels."""

    def __init__(self, cells: pd.Series, task: Task, empty: float) -> None:
        self._cells, self._task, self._empty = cells, task, empty
        self._voters = len(task.votes) if cells.name in map(key, task.votes) else 0
        self._width = len(task.labels) // len(task.headers)
        self._by_name = task.kind == "multiclass" or bool(task.separator and not task.positive)
        self._names = [plain(label) for label in task.labels]
        classes = (*task.negative, *task.positive)
        self._classes = {plain(each): int(each in task.positive) for each in classes}
        listed = self._names if self._by_name else self._classes
        self._unknown = {*map(plain, task.unknown), *(set(MISSING) - set(listed))}

    def tally(self, name: str, counts: Counter[str]) -> np.ndarray:
        """(2, rows, labels): the positive votes, and all votes."""
        places, distinct = pd.factorize(self._cells)
        cells: list[str] = distinct.tolist()
        # Among counts and shares, a lone -1 marks a post that nobody labelled.
        below_zero = [cell for cell in cells if "-" in cell and number(cell) < 0]
        is_lone = self._task.cutoff and list(map(number, below_zero)) == [-1]
        owners, votes = [], []
        for place, cell in enumerate(cells):
            if plain(cell) in self._unknown:
                what = f'with "{cell.strip()}" for {self._cells.name}, taken as unknown'
                counts[what] += int((places == place).sum())
                continue
            given = self._votes(cell)
            if None in given or (is_lone and cell in below_zero):
                refuse_cells(name, self._cells, self._cells == cell, self._advice(cell))
            owners += [place] * len(given)
            votes += given
        flags = np.array(votes, np.float32).reshape(-1, self._width)
        tallies = np.zeros((2, len(cells), self._width), np.uint16)
        for tally, counted in zip(tallies, (flags == 1, np.isfinite(flags)), strict=True):
            np.add.at(tally, np.array(owners, int), counted)
        return np.asarray(np.take(tallies, places, axis=1))

    def _votes(self, cell: str) -> list[list[float] | None]:
        # A class may look like a list, but among votes 1,0 is two of them.
        whole = None if self._voters == 1 and re.match(r"\d+,\d", cell) else self._vote(cell)
        if whole is not None:
            return [whole]
        # Where each answer is a list of labels, a list without lists in it is one answer.
        is_one = self._task.separator and cell.count("[") == 1
        return list(map(self._vote, answers(cell, 0 if is_one else self._voters)))

    def _vote(self, answer: Any) -> list[float] | None:
        """None if the answer is not valid."""
        if isinstance(answer, dict):
            return self._from_object({plain(str(k)): text_of(v) for k, v in answer.items()})
        separator = self._task.separator
        # Where a cell lists labels, [] says that none holds.
        if (isinstance(answer, str) and not answer.strip()) or (answer == [] and not separator):
            return [self._empty] * self._width
        if isinstance(answer, str):
            answer = items(answer, separator) if separator else [answer]
        given = list(map(text_of, answer))
        names = set(map(plain, given))
        if names and names <= self._unknown:
            return [_NAN] * self._width
        if len(names) > 1 and not separator:
            return None
        if not self._by_name:
            flags = list(map(self._flag, given))
            return None if None in flags else [float(1 in flags)]
        if names <= set(self._names):
            chosen = set(map(self._names.index, names))
            return [float(place in chosen) for place in range(self._width)]
        vector = list(map(self._flag, given))
        is_vector = separator and len(vector) == self._width and None not in vector
        return [flag for flag in vector if flag is not None] if is_vector else None

    def _from_object(self, given: dict[str, str]) -> list[float] | None:
        """From such as {"rude": 1, "spam": 0}. What it leaves out is like an empty cell."""
        flags = {name: self._flag(value, {}) for name, value in given.items()}
        known = {*self._names, *self._classes}
        if None in flags.values() or not set(flags) <= known:
            return None
        if self._task.kind == "multiclass":
            return self._vote([name for name, flag in flags.items() if flag == 1])
        sought = [[name] for name in self._names]
        if self._task.positive:
            sought = [list(map(plain, self._task.positive))]
        found = [
            [flag for name in names if (flag := flags.get(name)) is not None] for names in sought
        ]
        return [max(each, default=self._empty) for each in found]

    def _flag(self, value: str, classes: dict[str, int] | None = None) -> float | None:
        if not value.strip() or plain(value) in self._unknown:
            return _NAN
        if self._task.cutoff is not None:
            return None if np.isnan(found := number(value)) else float(found >= self._task.cutoff)
        meaning = (self._classes if classes is None else classes).get(plain(value))
        return ZERO_ONE.get(plain(value)) if meaning is None else meaning

    def _advice(self, cell: str) -> str:
        task = self._task
        allowed = ", ".join(task.labels if self._by_name else [*task.positive, *task.negative])
        allowed = allowed or ("a share or a count" if task.cutoff else "0/1")
        if isinstance(parsed(cell), list) and not (task.separator or self._voters):
            return (
                f"is not one of {allowed}; if it lists annotators' votes, name the column in "
                f"tasks.{task.name}.votes (--votes), and if it lists labels, make the task "
                "multilabel, with a separator"
            )
        return (
            f"is not a label; use {allowed}, or leave it empty for unknown. If it means unknown, "
            f"list it in tasks.{task.name}.unknown (init --unknown '{cell.strip()[:60]}')"
        )
