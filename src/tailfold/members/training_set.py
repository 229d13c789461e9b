"""What a member learns from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tailfold.data.folds import assign_folds
from tailfold.tasks import Tasks


@dataclass(frozen=True)
class TrainingSet:
    posts: pd.DataFrame
    tasks: Tasks
    seed: int
    fold: np.ndarray
    targets: np.ndarray  # posts x labels; NaN where there is nothing to learn

    @classmethod
    def of(cls, posts: pd.DataFrame, tasks: Tasks, folds: int, seed: int) -> Self:
        fold_of = assign_folds(posts, tasks, folds, seed)
        return cls(posts, tasks, seed, fold_of, tasks.targets(posts))

    def training_rows(self, fold: int) -> np.ndarray:
        """The posts of other folds that have a label to learn."""
        return np.flatnonzero((self.fold != fold) & np.isfinite(self.targets).any(axis=1))

    def held_out(self, fold: int) -> np.ndarray:
        """A mask of the posts that this fold's model is judged on: real ones only."""
        mask: np.ndarray = (self.fold == fold) & self.posts["real"].to_numpy()
        return mask
