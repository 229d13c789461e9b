"""Each label's operating point: what its threshold catches, and at what cost."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from tailfold.evaluation.bootstrap import share_interval
from tailfold.evaluation.scores import PREDICTED

PROBABILITY = "probability of "  # before a label's column, beside PREDICTED
_CURVE_POINTS = 100


class Share(NamedTuple):
    """With its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, outcomes: np.ndarray, groups: np.ndarray) -> "Share | None":
        """None without posts. `groups` are numbers, and a group's posts are not independent."""
        if not len(outcomes):
            return None
        trials = len(outcomes) ** 2 / np.square(np.bincount(groups)).sum()  # Kish's effective size
        return cls(float(outcomes.mean()), *share_interval(outcomes.mean(), trials))


@dataclass(frozen=True)
class OperatingPoint:
    caught: int
    missed: int
    false_alarms: int
    passed: int
    precision: Share | None
    recall: Share | None

    @classmethod
    def of(cls, scored: pd.DataFrame, column: str) -> Self:
        """Of the posts whose true label is known."""
        known = scored[column].notna().to_numpy()
        true, flagged = (
            scored[each].to_numpy()[known] == 1 for each in (column, PREDICTED + column)
        )
        groups = pd.factorize(scored["group"])[0][known]
        cells = true & flagged, true & ~flagged, ~true & flagged, ~true & ~flagged
        caught, missed, false_alarms, passed = (int(each.sum()) for each in cells)
        precision, recall = (
            Share.of(true[flagged], groups[flagged]),
            Share.of(flagged[true], groups[true]),
        )
        return cls(caught, missed, false_alarms, passed, precision, recall)

    @property
    def posts(self) -> int:
        return self.caught + self.missed + self.false_alarms + self.passed

    @property
    def flag_rate(self) -> float:
        return (self.caught + self.false_alarms) / max(self.posts, 1)

    @property
    def base_rate(self) -> float:
        return (self.caught + self.missed) / max(self.posts, 1)

    def precision_at(self, base_rate: float) -> float:
        """What precision would be, were that share of the posts positive."""
        right = self.caught * base_rate / self.base_rate
        return right / (right + self.false_alarms * (1 - base_rate) / (1 - self.base_rate))


def precision_recall_curve(scored: pd.DataFrame, column: str) -> pd.DataFrame:
    """`recall`, `precision` and `flag_rate` as one threshold falls, in steps of 1% of recall."""
    known = scored[[column, PROBABILITY + column]].dropna()
    by_score = known.groupby(PROBABILITY + column)[column].agg(["sum", "size"])[::-1]
    hits, flags = by_score.to_numpy(float).cumsum(axis=0).T
    positives = known[column].sum()
    wanted = positives * np.arange(1, _CURVE_POINTS + 1) / _CURVE_POINTS
    steps = np.unique(np.searchsorted(hits, wanted[wanted > 0] - 1e-6))
    hits, flags = hits[steps], flags[steps]
    return pd.DataFrame(
        {"recall": hits / positives, "precision": hits / flags, "flag_rate": flags / len(known)}
    )
