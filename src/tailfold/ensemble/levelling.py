"""Taking out of out-of-fold scores what only tells the fold.

A label with two positives has them in two folds. Those folds' models learn from one positive and
the others from two, so they score every post lower, and a stacker would learn that low means yes.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from tailfold.ensemble.voting import Votes
from tailfold.tasks import Tasks

_FEW = 10  # groups of the rarer class in a language; with more, the folds get about equal shares
_FEWEST_POSTS = 4  # in a fold, for its mean to say more about the model than about the posts


def levelled(oof: Votes, folds: np.ndarray, train: pd.DataFrame, tasks: Tasks) -> Votes:
    """Where a label is rare in a language, each fold's mean log-odds become the language's.

    `folds` are (members, posts).
    """
    rare = _rare(train, tasks)
    labels, weights = np.flatnonzero(rare.any(axis=0)), copy_weights(train)
    probabilities, language = oof.probabilities.copy(), pd.factorize(oof.languages)[0]
    for member, log_odds in enumerate(oof.log_odds()[:, :, labels]):
        in_fold, posts = _means(log_odds, weights, [language, folds[member]])
        shifted = expit(log_odds - in_fold + _means(log_odds, weights, [language])[0])
        unchanged = probabilities[member][:, labels]
        wanted = rare[:, labels] & (posts >= _FEWEST_POSTS)
        probabilities[member][:, labels] = np.where(wanted, shifted, unchanged)
    return replace(oof, probabilities=probabilities)


def copy_weights(train: pd.DataFrame) -> np.ndarray:
    """A weight per post, so that its copies together count once."""
    keys = pd.factorize(train["key"])[0]
    return np.asarray(1 / np.bincount(keys)[keys])


def _rare(train: pd.DataFrame, tasks: Tasks) -> np.ndarray:
    """(posts, labels): whether the post's language has few groups in one class of the label."""
    targets, places = tasks.targets(train), [train[by].to_numpy() for by in ("language", "group")]
    yes, no = (
        pd.DataFrame(targets == value).groupby(places).any().groupby(level=0).sum()
        for value in (1, 0)
    )
    fewest = np.minimum(yes, no).loc[train["language"]].to_numpy()
    return np.asarray((fewest > 0) & (fewest < _FEW))


def _means(
    values: np.ndarray, weights: np.ndarray, by: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the weighted mean of the known values in its part, and their weight."""
    total, count = (
        pd.DataFrame(each * weights[:, None]).groupby(by).transform("sum").to_numpy()
        for each in (values, np.isfinite(values))
    )
    return total / count.clip(min=1e-9), count
