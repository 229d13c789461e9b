"""What is to be predicted: tasks, their labels and their gates.

Every table of labels or probabilities has one float column per label, named `task:label`.
NaN means unknown. A multi-class task is one-hot.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from tailfold.params import Name, Params, Settings

if TYPE_CHECKING:
    import pandas as pd

Kind = Literal["binary", "multilabel", "multiclass"]


class TaskSettings(Settings):
    kind: Kind
    labels: list[Annotated[str, Field(min_length=1)]] = Field(min_length=1)
    column: str | None = None
    gate: str | None = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if len({label.casefold() for label in self.labels}) < len(self.labels):
            raise ValueError("a label is listed twice")
        if self.kind == "binary" and len(self.labels) != 1:
            raise ValueError("a binary task has one label, the name of its 0/1 column")
        if self.kind == "multiclass" and (self.column is None or len(self.labels) < 2):
            raise ValueError("a multiclass task needs `column`, and two or more labels")
        if self.kind != "multiclass" and self.column is not None:
            raise ValueError("only a multiclass task has `column`; here each label names its own")
        return self


def _gates_are_sound(tasks: dict[str, TaskSettings]) -> dict[str, TaskSettings]:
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
            self._by_name[name] = Task(name, task.kind, tuple(task.labels), headers, gate)
        self.columns = [column for task in self for column in task.columns]

    @classmethod
    def of(cls, params: Params) -> Self:
        return cls(params.get("tasks", TasksSettings))

    def __iter__(self) -> Iterator[Task]:
        return iter(self._by_name.values())

    def __getitem__(self, name: str) -> Task:
        return self._by_name[name]

    def span(self, task: Task) -> slice:
        """Where the task's labels stand in an array with one column per label."""
        start = self.columns.index(task.columns[0])
        return slice(start, start + len(task.labels))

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
