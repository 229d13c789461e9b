"""Folds that spread every language and label evenly, and never part a group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailfold.errors import UserError
from tailfold.tasks import Tasks

NO_FOLD = -1  # trained on by every fold's model


def assign_folds(
    posts: pd.DataFrame, tasks: Tasks, folds: int, seed: int, sizes: Sequence[float] = ()
) -> np.ndarray:
    """Each post's fold, whatever the order of the rows. Folds are equal, or of relative `sizes`.

    Only real posts shape the folds. Any other post follows its group, or has `NO_FOLD`.
    """
    real = posts[posts["real"]].groupby("group")
    if real.ngroups < folds:
        raise UserError(
            f"{folds} folds need {folds} distinct posts or values of data.group, "
            f"and there are {real.ngroups}"
        )
    labels = real[tasks.columns].max()
    # Negatives of a binary task count as a label of their own, since they can be the rare class.
    binary = [task.columns[0] for task in tasks if task.kind == "binary"]
    strata = np.hstack([labels == 1, labels[binary] == 0, np.ones((len(labels), 1), bool)])
    rng = np.random.default_rng(seed)
    fold_of = np.empty(len(labels), int)
    totals = [0] * folds
    languages = real["language"].min()
    for rows in languages.groupby(languages).indices.values():
        shuffled = rng.permutation(rows)
        fold_of[shuffled] = _deal(strata[shuffled], totals, sizes or [1] * folds)
    return np.asarray(posts["group"].map(pd.Series(fold_of, labels.index)).fillna(NO_FOLD), int)


def _deal(strata: np.ndarray, totals: list[int], sizes: Sequence[float]) -> np.ndarray:
    """Iterative stratification, rarest labels first.

    A post goes to the fold that so far has the smallest share of the post's labels, for its size.
    """
    strata = strata[:, np.argsort(strata.sum(axis=0), kind="stable")]
    one_post = (
        2**40 // strata.sum(axis=0).clip(min=1)
    ).tolist()  # integers, so that ties are exact
    shares = [[0] * strata.shape[1] for _ in totals]
    dealt = np.empty(len(strata), int)
    for row in np.lexsort((-strata.sum(axis=1), strata.argmax(axis=1))):
        labels = np.flatnonzero(strata[row]).tolist()
        half = sum(one_post[label] for label in labels) / 2  # which rounds to the nearest share
        _, _, fold = min(
            (
                (sum(share[label] for label in labels) + half) / size,
                (totals[fold] + 0.5) / size,
                fold,
            )
            for fold, (share, size) in enumerate(zip(shares, sizes, strict=True))
        )
        for label in labels:
            shares[fold][label] += one_post[label]
        totals[fold] += 1
        dealt[row] = fold
    return dealt
