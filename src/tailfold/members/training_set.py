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
        targets = posts[tasks.columns].to_numpy(np.float32, copy=True)
        for task in tasks:
            # Specialists see gate-positive posts only, so their output is conditional on the gate.
            if task.gate:
                targets[posts[task.gate] != 1, tasks.span(task)] = np.nan
        return cls(posts, tasks, seed, assign_folds(posts, tasks, folds, seed), targets)

    def held_out(self, fold: int) -> np.ndarray:
        """A mask of the posts that this fold's model is judged on: real ones only."""
        mask: np.ndarray = (self.fold == fold) & self.posts["real"].to_numpy()
        return mask
