"""Several annotators' votes: the majority's label, and how far they agree."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tailfold.tasks import Task, Tasks


class Votes(NamedTuple):
    """Both are (posts, labels)."""

    positive: np.ndarray
    cast: np.ndarray

    def of(self, rows: Any) -> "Votes":
        return Votes(self.positive[rows], self.cast[rows])


def majority(votes: Votes, task: Task) -> np.ndarray:
    """NaN for a tie, or without a vote. Of classes, the one with the most votes wins."""
    if task.kind == "multiclass":
        ahead = votes.positive == votes.positive.max(axis=1, keepdims=True)
        tied = np.broadcast_to(ahead.sum(axis=1, keepdims=True) > 1, ahead.shape)
    else:
        negative = votes.cast - votes.positive
        ahead, tied = votes.positive > negative, votes.positive == negative
    return np.where(tied, np.float32("nan"), ahead)


def by_post(votes: Votes, posts: np.ndarray, annotators: np.ndarray) -> Votes:
    """Sums the rows of each post. Of one annotator's answers on a label, the last counts."""

    def summed(counts: np.ndarray) -> np.ndarray:
        given = pd.DataFrame(np.where(votes.cast > 0, counts, np.float32("nan")))
        return np.asarray(given.groupby([posts, annotators]).last().groupby(level=0).sum(), int)

    return Votes(summed(votes.positive), summed(votes.cast))


@dataclass
class Agreement:
    """Krippendorff's alpha for nominal data, over the posts that have two votes or more."""

    # For each task: posts, then for each label its votes, positive votes and disagreeing pairs.
    _sums: dict[str, tuple[int, np.ndarray]] = field(default_factory=dict)

    def add(self, votes: Votes, task: Task) -> None:
        if not (several := (votes.cast > 1).any(axis=1)).any():
            return
        positive, cast = (np.where(votes.cast[several] > 1, each[several], 0.0) for each in votes)
        pairs = positive * (cast - positive) / np.maximum(cast - 1, 1)
        posts, sums = self._sums.get(task.name, (0, np.zeros(1)))
        sums = sums + np.stack([cast, positive, pairs]).sum(axis=1)
        self._sums[task.name] = posts + int(several.sum()), sums

    def alphas(self, tasks: Tasks) -> dict[str, dict[str, Any]]:
        """By task. A multi-label task's alpha pools the disagreements on all its labels."""
        found = {}
        for name, (posts, (cast, positive, observed)) in self._sums.items():
            expected = positive * (cast - positive) / np.maximum(cast - 1, 1)
            labels = zip(tasks[name].labels, observed, expected, strict=True)
            if expected.any():  # else all votes are the same, and alpha is undefined
                found[name] = {
                    "alpha": round(float(1 - observed.sum() / expected.sum()), 4),
                    "posts": posts,
                    "labels": {label: round(float(1 - o / e), 4) for label, o, e in labels if e},
                }
        return found
