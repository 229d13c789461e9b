"""All of params.yaml, put together from each folder's own section."""

from collections.abc import Iterable
from typing import Self

from pydantic import model_validator

from tailfold.augment.settings import Augment
from tailfold.data.settings import Cleaning, Data
from tailfold.ensemble.settings import Ensemble, PseudoLabel
from tailfold.evaluation.settings import Submission
from tailfold.members.settings import Members
from tailfold.params import Params, Seed, Settings
from tailfold.tasks import TasksSettings


class Schema(Settings):
    seed: Seed
    data: Data
    tasks: TasksSettings
    definitions: dict[str, str]
    preprocess: Cleaning
    augment: Augment
    members: Members
    ensemble: Ensemble
    pseudo_label: PseudoLabel
    submission: Submission

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        labels = [label for task in self.tasks.values() for label in task.labels]
        references: list[tuple[str, Iterable[str], list[str], str]] = [
            ("ensemble.thresholds", self.ensemble.thresholds, list(self.tasks), "task"),
            ("ensemble.precision", self.ensemble.precision, labels, "label"),
            ("definitions", self.definitions, labels, "label"),
            ("submission", self.submission, list(self.tasks), "task"),
        ]
        for section, used, allowed, what in references:
            for name in used:
                if name not in allowed:
                    raise ValueError(f"{section}.{name} names no {what}; use one of {allowed}")
        zips = {self.submission.get(task, task).lower() for task in self.tasks}
        if len(zips) < len(self.tasks):
            raise ValueError("submission gives two tasks the same name")
        return self


def validate(params: Params) -> Schema:
    return params.get("", Schema)
