"""All of params.yaml, put together from each folder's own section."""

from collections.abc import Iterable
from typing import Self

from pydantic import model_validator

from tailfold.augment.settings import Augment
from tailfold.data.settings import Cleaning, Data
from tailfold.ensemble.settings import Ensemble, PseudoLabel
from tailfold.evaluation.settings import Submission, SubmissionFiles
from tailfold.members.kinds import Members
from tailfold.members.student import Distill
from tailfold.params import Params, Seed, Settings
from tailfold.tasks import Tasks, TasksSettings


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
    distill: Distill = Distill()
    submission: Submission
    submission_files: SubmissionFiles = SubmissionFiles()

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        labels = [label for task in self.tasks.values() for label in task.labels]
        references: list[tuple[str, Iterable[str], list[str], str]] = [
            ("ensemble.thresholds", self.ensemble.thresholds, list(self.tasks), "task"),
            ("ensemble.precision", self.ensemble.precision, labels, "label"),
            ("ensemble.recall", self.ensemble.recall, labels, "label"),
            (
                "ensemble.whole_post",
                self.ensemble.whole_post,
                [*dict.fromkeys(["*", *self.tasks, *labels])],
                "task or label",
            ),
            ("definitions", self.definitions, labels, "label"),
            ("submission", self.submission, list(self.tasks), "task"),
        ]
        for section, used, allowed, what in references:
            for name in used:
                if name not in allowed:
                    raise ValueError(f"{section}.{name} names no {what}; use one of {allowed}")
        return self

    @model_validator(mode="after")
    def _classes_do_not_compete(self) -> Self:
        for name, task in self.tasks.items():
            if task.kind == "multiclass" and len(self.ensemble.recall.keys() & task.labels) > 1:
                raise ValueError(
                    f"ensemble.recall names two classes of {name}, but a post gets one; keep one"
                )
        return self

    @model_validator(mode="after")
    def _submitted_columns_differ(self) -> Self:
        form = self.submission_files
        places = [
            (form.file(self.submission.get(task.name, task.name), "").lower(), header.lower())
            for task in Tasks(self.tasks)
            for header in map(form.header, task.answers)
        ]
        if len({self.submission.get(task, task).lower() for task in self.tasks}) < len(self.tasks):
            raise ValueError("submission gives two tasks the same name")
        if len(set(places)) < len(places) or form.id.lower() in (header for _, header in places):
            raise ValueError(
                "submission_files gives two columns of one file the same name; "
                "put {label} in its `label`, "
                "or {name} in its `path`"
            )
        return self

    @model_validator(mode="after")
    def _holdouts_are_voted(self) -> Self:
        for name, member in self.members.items():
            if not member.role.stackable and self.ensemble.combine != "vote":
                raise ValueError(
                    f"members.{name}.holdout leaves the stacker without out-of-fold scores; "
                    "set ensemble.combine to vote"
                )
        return self


def validate(params: Params) -> Schema:
    return params.get("", Schema)
