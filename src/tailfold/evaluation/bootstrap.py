"""How far a score would move with other posts: a bootstrap within each language."""

import numpy as np
import pandas as pd

from tailfold.evaluation.f1 import as_classes, scored_classes
from tailfold.tasks import Tasks

DRAWS = 500
_Z = 1.96  # for 95%
_WEIGHTS_AT_ONCE = 2**22


def resampled(
    gold: pd.DataFrame, systems: list[pd.DataFrame], tasks: Tasks, seed: int = 0
) -> dict[tuple[str, str], np.ndarray]:
    """Macro-F1 by task and language, as systems x (the real score, then each draw's).

    All systems and tasks get the same draws. A group is drawn as a whole.
    """
    rng = np.random.default_rng(seed)
    scores: dict[tuple[str, str], np.ndarray] = {}
    truth = gold[tasks.columns].to_numpy(np.float32)
    predicted = [system[tasks.columns].to_numpy() for system in systems]
    for language, rows in gold.groupby("language").indices.items():
        terms = {}
        for task in tasks:
            task_truth = truth[rows, tasks.span(task)]
            for number, labels in enumerate(predicted if np.isfinite(task_truth).any() else []):
                classes, chosen = as_classes(task.kind, task_truth, labels[rows, tasks.span(task)])
                scored = scored_classes(task.kind, classes, chosen)
                yes, flagged = classes[:, scored] == 1, (chosen == 1) & np.isfinite(classes)
                # F1 is the sum of the first half of these, over the sum of the second.
                terms[task.name, number] = np.hstack(
                    [2 * (yes & flagged[:, scored]), 1 * yes + flagged[:, scored]]
                ).astype(np.float32)
        if not terms:
            continue
        sums = _sums(np.hstack(list(terms.values())), gold["group"].iloc[rows], rng)
        ends = np.cumsum([each.shape[1] for each in terms.values()])[:-1]
        for (name, number), totals in zip(terms, np.split(sums, ends, axis=1), strict=True):
            hits, cases = np.split(totals, 2, axis=1)
            table = scores.setdefault((name, str(language)), np.empty((len(systems), DRAWS + 1)))
            table[number] = (hits / cases.clip(min=1)).mean(axis=1)
    return scores


def _sums(terms: np.ndarray, groups: pd.Series, rng: np.random.Generator) -> np.ndarray:
    units = pd.DataFrame(terms).groupby(groups.to_numpy(), sort=False).sum().to_numpy()
    sums, size = [units.sum(axis=0, keepdims=True)], len(units)
    for draws in np.array_split(np.arange(DRAWS), min(DRAWS, DRAWS * size // _WEIGHTS_AT_ONCE + 1)):
        times = [np.bincount(rng.integers(size, size=size), minlength=size) for _ in draws]
        sums.append(np.array(times, np.float32) @ units)
    return np.vstack(sums)


def by_task(scores: dict[tuple[str, str], np.ndarray], tasks: Tasks) -> dict[str, np.ndarray]:
    """The mean over languages."""
    by_language = {
        task.name: [v for (name, _), v in scores.items() if name == task.name] for task in tasks
    }
    return {name: np.mean(tables, axis=0) for name, tables in by_language.items() if tables}


def interval(values: np.ndarray) -> tuple[float, float, float]:
    """The real value, and the ends of its 95% interval.

    From the draws' spread, since draws that miss a rare label would drag percentiles down.
    """
    margin = _Z * values[1:].std()
    return float(values[0]), float(values[0] - margin), float(values[0] + margin)


def share_interval(share: float, trials: float) -> tuple[float, float]:
    """Wilson's 95% interval."""
    centre = share * trials + _Z**2 / 2
    margin = _Z * np.sqrt(share * (1 - share) * trials + _Z**2 / 4)
    low, high = np.clip(np.array([centre - margin, centre + margin]) / (trials + _Z**2), 0, 1)
    return float(low), float(high)
