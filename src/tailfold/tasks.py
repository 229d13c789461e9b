"""What is to be predicted: tasks, their labels and their gates.

Every table of labels or probabilities has one float column per label, named `task:label`.
NaN means unknown. A multi-class task is one-hot.
"""

from collections import Counter
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from tailfold.params import Name, Params, Positive, Settings

if TYPE_CHECKING:
    import pandas as pd

Kind = Literal["binary", "multilabel", "multiclass"]


MAX_LABELS = 200  # in all tasks together
Words = list[Annotated[str, Field(min_length=1)]]


class TaskSettings(Settings):
    kind: Kind
    labels: Words = Field(min_length=1)
    column: str | None = None
    gate: str | None = None
    positive: Words = Field(default_factory=list)
    negative: Words = Field(default_factory=list)
    cutoff: Positive | None = None
    separator: str | None = Field(None, min_length=1)
    empty_is_negative: bool = False
    unknown: Words = Field(default_factory=list)
    votes: Words = Field(default_factory=list)

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for words in (self.labels, self.positive + self.negative):
            if len({word.casefold() for word in words}) < len(words):
                raise ValueError("a label is listed twice")
        if self.kind == "binary" and len(self.labels) != 1:
            raise ValueError("a binary task has one label, the name of its 0/1 column")
        if self.kind == "multiclass" and (self.column is None or len(self.labels) < 2):
            raise ValueError("a multiclass task needs `column`, and two or more labels")
        in_one_column = self.kind == "multilabel" and self.column is not None
        if bool(self.separator) != in_one_column and not (self.kind == "binary" and self.positive):
            raise ValueError("`separator` goes with a multilabel task's `column`, or `positive`")
        if self.votes and self.kind == "multilabel" and not in_one_column:
            raise ValueError("a multilabel task with `votes` needs a `column` and a `separator`")
        if bool(self.positive) != bool(self.negative or (self.positive and self.empty_is_negative)):
            raise ValueError("`positive` and `negative` go together, so that a typo is neither")
        if self.empty_is_negative and self.kind == "multiclass":
            raise ValueError("a multiclass task has no negative, so leave out empty_is_negative")
        by_name = self.kind == "multiclass" or (in_one_column and not self.cutoff)
        if sum(map(bool, [by_name, self.positive, self.cutoff])) > 1:
            raise ValueError("cells hold the labels' names, or `positive` classes, or numbers")
        return self


def _gates_are_sound(tasks: dict[str, TaskSettings]) -> dict[str, TaskSettings]:
    if (count := sum(len(task.labels) for task in tasks.values())) > MAX_LABELS:
        raise ValueError(f"there are {count:,} labels and classes, and the limit is {MAX_LABELS}")
    binary_above = set()
    for name, task in tasks.items():
        if task.gate is not None and task.gate not in binary_above:
            raise ValueError(f"{name}.gate is {task.gate!r}, which is not a binary task above it")
        if task.kind == "binary":
            binary_above.add(name)
    return tasks


TasksSettings = Annotated[
    dict[Name, TaskSettings], Field(min_length=1), AfterValidator(_gates_are_sound)
]


@dataclass(frozen=True)
class Task:
    name: str
    kind: Kind
    labels: tuple[str, ...]
    headers: tuple[str, ...]  # its columns in the user's files
    gate: str | None  # the gate's column
    # How its cells are read, as in TaskSettings.
    positive: tuple[str, ...]
    negative: tuple[str, ...]
    cutoff: float | None
    separator: str | None
    empty_is_negative: bool
    unknown: tuple[str, ...]
    votes: tuple[str, ...]

    @property
    def answers(self) -> tuple[str, ...]:
        """The names of its columns in a submission."""
        return self.headers if self.kind == "multiclass" else self.labels

    @property
    def columns(self) -> list[str]:
        return [f"{self.name}:{label}" for label in self.labels]


class Tasks:
    """The tasks in order: a gate comes before the tasks under it."""

    def __init__(self, settings: dict[str, TaskSettings]) -> None:
        self._by_name: dict[str, Task] = {}
        for name, task in settings.items():
            headers = (task.column,) if task.column else tuple(task.labels)
            gate = self[task.gate].columns[0] if task.gate else None
            cells = tuple(task.positive), tuple(task.negative), task.cutoff, task.separator
            gaps = task.empty_is_negative, tuple(task.unknown)
            self._by_name[name] = Task(
                name, task.kind, tuple(task.labels), headers, gate, *cells, *gaps, tuple(task.votes)
            )
        self.columns = [column for task in self for column in task.columns]
        # For users to read: the label alone, unless two tasks share it.
        labels = [label for task in self for label in task.labels]
        uses = Counter(label.casefold() for label in labels)
        pairs = zip(labels, self.columns, strict=True)
        self.names = [label if uses[label.casefold()] == 1 else column for label, column in pairs]

    @classmethod
    def of(cls, params: Params) -> Self:
        return cls(params.get("tasks", TasksSettings))

    def __iter__(self) -> Iterator[Task]:
        return iter(self._by_name.values())

    def __getitem__(self, name: str) -> Task:
        return self._by_name[name]

    def shared_with(self, other: "Tasks") -> Self:
        """Those that `other` has too, with the same labels."""
        shared = copy(self)
        shared._by_name = {t.name: t for t in self if t.columns in [o.columns for o in other]}
        shared.columns = [column for task in shared for column in task.columns]
        return shared

    def span(self, task: Task) -> slice:
        """Where the task's labels stand in an array with one column per label."""
        start = self.columns.index(f"{task.name}:{task.labels[0]}")
        return slice(start, start + len(task.labels))

    def with_labels(self, posts: "pd.DataFrame", labels: np.ndarray) -> "pd.DataFrame":
        """`posts` with these as their label columns, in one block: pandas is slow with many."""
        table = type(posts)(labels, posts.index, self.columns)
        return posts.drop(columns=self.columns, errors="ignore").join(table)

    def targets(self, posts: "pd.DataFrame") -> np.ndarray:
        """What there is to learn. A gated label is NaN unless its gate is positive."""
        targets: np.ndarray = posts[self.columns].to_numpy(np.float32, copy=True)
        for task in self:
            if task.gate:
                targets[posts[task.gate] != 1, self.span(task)] = np.nan
        return targets

    def unconditional(self, probabilities: np.ndarray) -> np.ndarray:
        """Each gated label's probability times its gate's, through any chain of gates."""
        result = probabilities.copy()
        for task in self:
            if task.gate:
                result[:, self.span(task)] *= result[:, [self.columns.index(task.gate)]]
        return result

    def normalised(self, probabilities: np.ndarray) -> np.ndarray:
        """Makes a multi-class task's classes sum to 1, where each was fitted against the rest."""
        result = probabilities.copy()
        for task in self:
            if task.kind == "multiclass":
                result[:, self.span(task)] /= result[:, self.span(task)].sum(axis=1, keepdims=True)
        return result
