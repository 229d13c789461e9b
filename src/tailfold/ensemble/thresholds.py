"""Where to cut one label's probabilities.

`scores` are what is compared with the threshold. They are -1 for posts that a hard gate has shut.
"""

from bisect import bisect_left

import numpy as np
from pydantic import BaseModel
from scipy.special import betaincinv

NEVER = 2.0
# Expected F1 would flag something even for a label that never occurs.
_LOWEST = 0.02
# That the truth is under one bound. Many thresholds are tried, and copies weigh unevenly, so the
# risk in all is nearer 5%.
_RISK = 0.01
_PRECISION_GRID = np.linspace(0.01, 0.99, 99)


def best_f1(scores: np.ndarray, truth: np.ndarray, both_classes: bool) -> float:
    """The threshold with the highest F1. With probabilities as `truth`, that is expected F1."""
    order = np.argsort(-scores, kind="stable")
    scores, hits = scores[order], np.cumsum(truth[order], dtype=float)
    flagged, positives, posts = np.arange(1, len(scores) + 1), truth.sum(), len(scores)
    f1 = 2 * hits / (flagged + positives)
    if both_classes:
        passed = posts - flagged
        f1 += 2 * (passed - positives + hits) / np.maximum(passed + posts - positives, 1e-9)
    below = np.append(scores[1:], 0).clip(min=0)
    f1[(scores < _LOWEST) | (scores == below)] = 0
    if not f1.any():
        return 0.5
    best = f1.argmax()
    return max(float(scores[best] + below[best]) / 2, _LOWEST)


class Precision(BaseModel):
    """What a precision target leaves, out of fold. An unreached target flags nothing."""

    target: float
    reached: bool
    threshold: float
    lower_bound: float  # if not reached, the best that any threshold has
    recall: float


def for_precision(
    scores: np.ndarray, truth: np.ndarray, groups: np.ndarray, target: float
) -> Precision:
    """The lowest threshold whose lower bound on precision reaches `target`."""
    bounds, hits = np.zeros((2, len(_PRECISION_GRID)))
    for place, threshold in enumerate(_PRECISION_GRID):
        flagged = scores >= threshold
        hits[place] = truth[flagged].sum()
        bounds[place] = _lower_bound(truth[flagged], groups[flagged])
    if bounds.max() < target:
        return Precision(
            target=target, reached=False, threshold=NEVER, lower_bound=bounds.max(), recall=0
        )
    place = int((bounds >= target).argmax())
    return Precision(
        target=target,
        reached=True,
        threshold=_PRECISION_GRID[place],
        lower_bound=bounds[place],
        recall=hits[place] / (truth == 1).sum(),
    )


class Recall(BaseModel):
    """What a recall target costs, out of fold. An unreached target catches every known positive."""

    target: float
    reached: bool
    threshold: float
    lower_bound: float
    precision: float
    flag_rate: float


def for_recall(scores: np.ndarray, truth: np.ndarray, groups: np.ndarray, target: float) -> Recall:
    """The highest threshold whose lower bound on recall reaches `target`."""
    positives, their_groups = scores[truth == 1], groups[truth == 1]

    def bound(threshold: float) -> float:
        return _lower_bound(positives >= threshold, their_groups)

    falling = np.unique(positives[positives >= 0].clip(max=1))[::-1].tolist() or [NEVER]
    threshold = falling[bisect_left(falling, target, hi=len(falling) - 1, key=bound)]
    flagged = scores >= threshold
    return Recall(
        target=target,
        reached=bound(threshold) >= target,
        threshold=threshold,
        lower_bound=bound(threshold),
        precision=truth[flagged].sum() / max(flagged.sum(), 1),
        flag_rate=flagged.sum() / max(len(flagged), 1),
    )


def _lower_bound(right: np.ndarray, groups: np.ndarray) -> float:
    """Clopper-Pearson's, on the share of posts that are `right`.

    Each of the `groups`, which are numbers, is one trial, and succeeds by its share.
    """
    if not right.any():
        return 0
    sizes = np.bincount(groups)
    shares = np.bincount(groups, right)[sizes > 0] / sizes[sizes > 0]
    # By post too, since a mistake may be the post that goes viral.
    successes = len(shares) * min(shares.mean(), right.mean(dtype=float))
    return float(betaincinv(successes, len(shares) - successes + 1, _RISK))
