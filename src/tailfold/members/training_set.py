"""What a member learns from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from tailfold.data.folds import assign_folds
from tailfold.members.parts import with_parts
from tailfold.tasks import Task, Tasks


@dataclass(frozen=True)
class TrainingSet:
    posts: pd.DataFrame
    tasks: Tasks
    seed: int
    fold: np.ndarray
    targets: np.ndarray  # posts x labels; NaN where there is nothing to learn
    unseen: list[int]  # the fold that each model holds out

    @classmethod
    def of(
        cls, posts: pd.DataFrame, tasks: Tasks, seed: int, folds: int, holdout: float | None = None
    ) -> Self:
        """With a holdout, the models share one split and differ in their seeds alone.

        With fewer groups than folds, each group is a fold, and some models share theirs.
        """
        parts = min(folds, max(2, posts["group"][posts["real"]].nunique()))
        if holdout:
            fold_of = assign_folds(posts, tasks, 2, seed, [holdout, 1 - holdout])
        else:
            fold_of = assign_folds(posts, tasks, parts, seed)
        unseen = [0] * folds if holdout else [model % parts for model in range(folds)]
        return cls(posts.assign(part=False), tasks, seed, fold_of, tasks.targets(posts), unseen)

    def take(self, rows: np.ndarray) -> Self:
        posts = self.posts.iloc[rows].reset_index(drop=True)
        return replace(self, posts=posts, fold=self.fold[rows], targets=self.targets[rows])

    def with_parts(self) -> Self:
        """With each real post's parts, which are held out with it and never learnt from."""
        rows = with_parts(self.posts)
        rows = rows[rows["real"] | ~rows["part"]].reset_index(drop=True)
        post, part = rows["post"].to_numpy(), rows["part"].to_numpy()
        rows["real"] &= ~part
        targets = np.where(part[:, None], np.nan, self.targets[post])
        return replace(self, posts=rows, fold=self.fold[post], targets=targets)

    def without_parts(self) -> Self:
        return self.take(np.flatnonzero(~self.posts["part"]))

    def only(self, task: Task) -> Self:
        """With nothing to learn about the other tasks."""
        in_task = np.isin(self.tasks.columns, task.columns)
        return replace(self, targets=np.where(in_task, self.targets, np.nan))

    def training_rows(self, model: int) -> np.ndarray:
        """The posts of other folds that have a label to learn."""
        learnable = np.isfinite(self.targets).any(axis=1)
        return np.flatnonzero((self.fold != self.unseen[model]) & learnable)

    def held_out(self, model: int) -> np.ndarray:
        """The rows that this model is judged on: real posts, and their parts."""
        judged = (self.posts["real"] | self.posts["part"]).to_numpy()
        return np.flatnonzero((self.fold == self.unseen[model]) & judged)

    def out_of_fold(self, by_model: list[np.ndarray]) -> np.ndarray:
        """From each model's probabilities for its `held_out` rows. NaN for any other post."""
        total, models = np.zeros((2, *self.targets.shape), np.float32)
        for model, probabilities in enumerate(by_model):
            rows = self.held_out(model)
            total[rows] += probabilities
            models[rows] += 1
        return np.asarray(total / np.where(models > 0, models, np.nan))
