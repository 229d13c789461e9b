"""From probabilities to labels: thresholds, the gate and forced argmax."""

from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from tailfold.ensemble.settings import Ensemble
from tailfold.tasks import Task, Tasks

DEFAULT_THRESHOLD = 0.5
NEARLY_ALWAYS = 0.95


class Decision(BaseModel):
    """decision.json: the settings, and what was learnt from the training posts."""

    format: Literal[1] = 1
    gate: Literal["hard", "soft"]
    thresholds: dict[str, float]
    forced: list[str]

    @classmethod
    def fit(cls, settings: Ensemble, train: pd.DataFrame, tasks: Tasks) -> Self:
        return cls(
            gate=settings.gate,
            thresholds={
                task.name: settings.thresholds.get(task.name, DEFAULT_THRESHOLD)
                for task in tasks
                if task.kind != "multiclass"
            },
            forced=[t.name for t in tasks if settings.forced_argmax and _needs_a_label(t, train)],
        )

    def labels(self, probabilities: np.ndarray, tasks: Tasks) -> np.ndarray:
        """0/1 per post and label, from probabilities that are conditional on the gate."""
        labels = np.zeros(probabilities.shape, bool)
        chances = np.nan_to_num(probabilities, nan=0)
        for task in tasks:
            span = tasks.span(task)
            own, covered = chances[:, span], np.isfinite(probabilities[:, span])
            likeliest = np.arange(own.shape[1]) == own.argmax(axis=1, keepdims=True)
            is_open = np.ones((len(own), 1), bool)
            if task.gate:
                gate = [tasks.columns.index(task.gate)]
                is_open = labels[:, gate]
                if self.gate == "soft":
                    own *= chances[:, gate]  # in place, so that a chain of gates multiplies through
            if task.kind == "multiclass":
                chosen = likeliest & is_open
            else:
                chosen = own >= self.thresholds[task.name]
                if self.gate == "hard":
                    chosen &= is_open
            if task.name in self.forced:
                chosen |= likeliest & is_open & ~chosen.any(axis=1, keepdims=True)
            labels[:, span] = chosen & covered
        return labels.astype(np.int8)


def _needs_a_label(task: Task, train: pd.DataFrame) -> bool:
    if task.kind != "multilabel":
        return False
    labels = (train[train[task.gate] == 1] if task.gate else train)[task.columns]
    has_one = (labels == 1).any(axis="columns")
    telling = has_one | labels.notna().all(axis="columns")
    return bool(has_one[telling].mean() >= NEARLY_ALWAYS)
