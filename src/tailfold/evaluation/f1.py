"""F1 as POLAR defines it. Unknown gold labels (NaN) are left out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailfold.tasks import Kind


@dataclass(frozen=True)
class Confusion:
    """Counts with one entry per label."""

    hits: np.ndarray
    predicted: np.ndarray
    positives: np.ndarray
    known: np.ndarray

    @classmethod
    def of(cls, gold: np.ndarray, predicted: np.ndarray) -> Self:
        known, positive, flagged = np.isfinite(gold), gold == 1, predicted == 1
        return cls(
            *(each.sum(axis=0) for each in (positive & flagged, known & flagged, positive, known))
        )

    @property
    def precision(self) -> np.ndarray:
        return np.asarray(self.hits / self.predicted.clip(min=1))

    @property
    def recall(self) -> np.ndarray:
        return np.asarray(self.hits / self.positives.clip(min=1))

    @property
    def f1(self) -> np.ndarray:
        """0 for a label that neither occurs nor is predicted, as in the official scorer."""
        return np.asarray(2 * self.hits / (self.predicted + self.positives).clip(min=1))

    @property
    def micro_f1(self) -> float:
        return float(2 * self.hits.sum() / max(self.predicted.sum() + self.positives.sum(), 1))


def macro_f1(kind: Kind, gold: np.ndarray, predicted: np.ndarray) -> float:
    classes = as_classes(kind, gold, predicted)
    return float(Confusion.of(*classes).f1[scored_classes(kind, *classes)].mean())


def as_classes(
    kind: Kind, gold: np.ndarray, predicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A binary task is scored on both of its classes."""
    if kind == "binary":
        return np.hstack([gold, 1 - gold]), np.hstack([predicted == 1, predicted != 1])
    return gold, predicted


def scored_classes(kind: Kind, gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """A mask: a multi-label task's known labels, or the classes that occur or are predicted."""
    counts = Confusion.of(gold, predicted)
    return (counts.known if kind == "multilabel" else counts.positives + counts.predicted) > 0
