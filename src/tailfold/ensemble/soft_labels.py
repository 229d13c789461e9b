"""The ensemble's probabilities with its thresholds and gates folded in, for a student to learn."""

import numpy as np
import pandas as pd

from tailfold.ensemble.decision import Decision
from tailfold.tasks import Tasks

_TINY = 1e-6


def soft_labels(
    decision: Decision, probabilities: np.ndarray, languages: pd.Series, tasks: Tasks
) -> np.ndarray:
    """Over 0.5 where the decision gives the label, and under it elsewhere: (posts, labels).

    `probabilities` are conditional on the gate. NaN stays NaN.
    """
    cuts = decision.cuts(tasks.columns, languages.to_numpy(str)).clip(_TINY, 1 - _TINY)
    scores = decision.scores(probabilities, tasks).clip(_TINY, 1 - 10 * _TINY)
    labels = decision.labels(probabilities, languages.to_numpy(str), tasks) == 1
    soft = np.empty(scores.shape)
    for task in tasks:
        span = tasks.span(task)
        ratio = scores[:, span] / cuts[:, span]
        if task.kind == "multiclass":  # each class against the strongest of the others
            second, first = np.split(np.sort(ratio)[:, -2:], 2, axis=1)
            rival = np.where(ratio == first, second, first)
        else:
            rival = (1 - scores[:, span]) / (1 - cuts[:, span])
        share = ratio / (ratio + rival)
        if task.gate and (decision.gate == "hard" or task.kind == "multiclass"):
            share = np.minimum(share, soft[:, [tasks.columns.index(task.gate)]])
        # Forced argmax, targets and ties can put a label on the other side.
        margin = np.abs(share - 0.5).clip(min=_TINY)
        soft[:, span] = np.where(labels[:, span], 0.5 + margin, 0.5 - margin)
    return np.where(np.isnan(probabilities), np.nan, soft).astype(np.float32)


def conditional(joint: np.ndarray, tasks: Tasks) -> np.ndarray:
    """The inverse of `Tasks.unconditional`."""
    result = joint.copy()
    for task in tasks:
        if task.gate:
            result[:, tasks.span(task)] /= joint[:, [tasks.columns.index(task.gate)]].clip(1e-30)
    return result
