"""Whether two systems differ by more than the luck of the scored posts and of the seeds."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from tailfold.data.languages import identity
from tailfold.evaluation.bootstrap import by_task, resampled
from tailfold.evaluation.scores import MEAN, predicted_in
from tailfold.tasks import Tasks

ALL_TASKS = "(all tasks)"


@dataclass(frozen=True)
class Comparison:
    table: pd.DataFrame  # a row per task and language, the means, and last the mean of the tasks
    posts: int
    unmatched: tuple[int, int]  # the most posts that a run of either side has, and some run lacks
    relabelled: int  # posts whose true labels differ between the runs; the last run's count

    @property
    def sign(self) -> int:
        """1 if the second system is better, -1 if it is worse, and 0 if it may be noise."""
        overall = self.table.iloc[-1]
        return int(overall["low"] > 0) - int(overall["high"] < 0)


def compare(
    a: list[pd.DataFrame], b: list[pd.DataFrame], tasks: Tasks, paired: bool = False
) -> Comparison | None:
    """On the scored posts that all runs have. `paired` sides have the same seeds, in order."""
    runs = _aligned([*a, *b])
    gold = runs[-1]
    scores = resampled(gold, [predicted_in(run, tasks) for run in runs], tasks)
    if not scores:
        return None
    means = {(task, MEAN): mean for task, mean in by_task(scores, tasks).items()}
    rows = {place: scores[place] for task in tasks for place in scores if place[0] == task.name}
    rows |= means
    rows[ALL_TASKS, MEAN] = np.mean(list(means.values()), axis=0)
    table = pd.DataFrame(
        {"task": task, "language": language, **_figures(draws[: len(a)], draws[len(a) :], paired)}
        for (task, language), draws in rows.items()
    )
    truth = np.array([run[tasks.columns].fillna(-1) for run in runs])
    unmatched = max(map(len, a)) - len(gold), max(map(len, b)) - len(gold)
    return Comparison(table, len(gold), unmatched, int((truth != truth[-1]).any((0, 2)).sum()))


def _figures(a: np.ndarray, b: np.ndarray, paired: bool) -> dict[str, float]:
    """From scores of (runs, the real score and then each draw's)."""
    difference = b[:, 0].mean() - a[:, 0].mean()
    margin = _margin(a, b, paired)
    figures: dict[str, float] = {}
    for side, scores in {"A": a[:, 0], "B": b[:, 0]}.items():
        figures |= {side: scores.mean(), f"{side} sd": pd.Series(scores).std()}
    ends = {"low": difference - margin, "high": difference + margin}
    return figures | {"difference": difference} | ends


def _margin(a: np.ndarray, b: np.ndarray, paired: bool) -> float:
    """Half the 95% interval of the difference, with posts and seeds as crossed random effects.

    A run's luck on single posts is in the bootstrap and in the spread between runs alike, so it
    is taken out of the first. Welch's degrees of freedom allow for the few runs.
    """
    posts = (b.mean(axis=0) - a.mean(axis=0))[1:].var()
    sides = [b - a] if paired else [a, b]
    repeated = [runs for runs in sides if len(runs) > 1]
    lone = len(sides) - len(repeated)  # such a run is taken to vary as the other side's do
    seeds, uncertainty = 0.0, 0.0
    for runs in repeated:
        weight = 1 / len(runs) + lone
        in_both = weight * (runs[:, 1:] - runs[:, :1]).var(axis=0, ddof=1).mean()
        spread = weight * runs[:, 0].var(ddof=1)
        posts, seeds = posts - in_both, seeds + spread
        uncertainty += max(spread, in_both / 2) ** 2 / (len(runs) - 1)  # few runs agree by chance
    variance = max(posts, 0) + seeds
    freedom = max(variance**2 / uncertainty, 1) if uncertainty else np.inf
    return float(stdtrit(freedom, 0.975) * np.sqrt(variance))


def _aligned(runs: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """The posts that all have, in the last one's order."""
    rows = [pd.Series(*_matched(run, runs[-1])) for run in runs]  # by the last one's row
    shared = reduce(np.intersect1d, (each.index for each in rows))
    return [
        run.iloc[own[shared]].reset_index(drop=True) for run, own in zip(runs, rows, strict=True)
    ]


def _matched(a: pd.DataFrame, b: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each pair of posts with the same language and id.

    Ids that are row numbers shift when a row is added, so a text that has moved is followed.
    """
    left = [
        posts[["id", "key"]].assign(language=posts["language"].map(identity), row=range(len(posts)))
        for posts in (a, b)
    ]
    found = []
    for by in (["language", "id", "key"], ["language", "key"], ["language", "id"]):
        first, second = (posts.assign(nth=posts.groupby(by).cumcount()) for posts in left)
        found.append(first.merge(second, on=[*by, "nth"])[["row_x", "row_y"]].to_numpy())
        left = [posts[~posts["row"].isin(found[-1][:, n])] for n, posts in enumerate(left)]
    pairs = np.concatenate(found)
    pairs = pairs[np.argsort(pairs[:, 1])]
    return pairs[:, 0], pairs[:, 1]
