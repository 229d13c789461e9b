"""Whether two systems differ by more than the luck of which posts were scored."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailfold.data.languages import identity
from tailfold.evaluation.bootstrap import by_task, interval, resampled
from tailfold.evaluation.scores import MEAN, predicted_in
from tailfold.tasks import Tasks

ALL_TASKS = "(all tasks)"


@dataclass(frozen=True)
class Comparison:
    table: pd.DataFrame  # a row per task and language, the means, and last the mean of the tasks
    posts: int
    unmatched: tuple[int, int]  # posts that only the first, or only the second, has scored
    relabelled: int  # posts whose true labels differ between the two; the second's count

    @property
    def sign(self) -> int:
        """1 if the second system is better, -1 if it is worse, and 0 if it may be noise."""
        overall = self.table.iloc[-1]
        return int(overall["low"] > 0) - int(overall["high"] < 0)


def compare(a: pd.DataFrame, b: pd.DataFrame, tasks: Tasks) -> Comparison | None:
    """On the scored posts that both have."""
    first, second = _matched(a, b)
    unmatched = len(a) - len(first), len(b) - len(second)
    a, b = a.iloc[first].reset_index(drop=True), b.iloc[second].reset_index(drop=True)
    scores = resampled(b, [predicted_in(a, tasks), predicted_in(b, tasks)], tasks)
    if not scores:
        return None
    means = {(task, MEAN): mean for task, mean in by_task(scores, tasks).items()}
    rows = {place: scores[place] for task in tasks for place in scores if place[0] == task.name}
    rows |= means
    rows[ALL_TASKS, MEAN] = np.mean(list(means.values()), axis=0)
    table = pd.DataFrame(
        [
            (*name, first[0], then[0], *interval(then - first))
            for name, (first, then) in rows.items()
        ],
        columns=["task", "language", "A", "B", "difference", "low", "high"],
    )
    differ = a[tasks.columns].fillna(-1) != b[tasks.columns].fillna(-1)
    return Comparison(table, len(b), unmatched, int(differ.any(axis="columns").sum()))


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
