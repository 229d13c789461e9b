"""Judging the decision on posts that it was not fitted on, and what each member adds to it."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailfold.data.folds import assign_folds
from tailfold.ensemble.decision import Decision
from tailfold.ensemble.settings import Ensemble
from tailfold.ensemble.voting import Votes, soft_vote
from tailfold.errors import UserError
from tailfold.evaluation.bootstrap import by_task, interval, resampled
from tailfold.evaluation.scores import by_language
from tailfold.tasks import Tasks


class Fitted(NamedTuple):
    decision: Decision  # from all of train
    probabilities: np.ndarray  # cross-fitted, as are the labels; NaN where no member votes
    labels: np.ndarray


def fit_and_judge(
    settings: Ensemble, oof: Votes, train: pd.DataFrame, tasks: Tasks, folds: int, seed: int
) -> Fitted:
    voted = oof.voted()
    votes, posts = oof.posts(voted), train[voted]
    probabilities = np.full(oof.probabilities.shape[1:], np.nan, np.float32)
    labels = np.zeros(probabilities.shape, np.int8)
    probabilities[voted], labels[voted] = cross_fitted(settings, votes, posts, tasks, folds, seed)
    decision = Decision.fit(settings, votes, posts, tasks, probabilities[voted])
    return Fitted(decision, probabilities, labels)


def cross_fitted(
    settings: Ensemble, oof: Votes, train: pd.DataFrame, tasks: Tasks, folds: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and labels for train, each from a decision that was fitted without the post."""
    if (folds := min(folds, train["group"].nunique())) < 2:
        raise UserError("the members hold out too few posts to fit the thresholds on")
    fold_of = assign_folds(train.assign(real=True), tasks, folds, seed)
    probabilities = np.empty(oof.probabilities.shape[1:], np.float32)
    labels = np.empty(probabilities.shape, np.int8)
    for fold in np.unique(fold_of):
        rows = fold_of == fold
        decision = Decision.fit(settings, oof.posts(~rows), train[~rows], tasks)
        probabilities[rows] = decision.probabilities(oof.posts(rows), tasks)
        labels[rows] = decision.labels(probabilities[rows], oof.languages[rows], tasks)
    return probabilities, labels


def contributions(
    settings: Ensemble, oof: Votes, train: pd.DataFrame, tasks: Tasks, folds: int, seed: int
) -> pd.DataFrame:
    """For each member and task that it votes on: its macro-F1 alone, and what it adds.

    Where that is negative, `margin` is half the width of its 95% interval.
    """
    everyone = [voter.name for voter in oof.voters]

    @cache
    def labels(*names: str) -> pd.DataFrame:
        """Of the posts that these members cover."""
        votes = _with_gates(oof.only(names), oof, tasks)
        voted = oof.only(names).voted()
        flags = cross_fitted(settings, votes.posts(voted), train[voted], tasks, folds, seed)[1]
        return pd.DataFrame(flags, train.index[voted], tasks.columns)

    @cache
    def score(*names: str) -> pd.Series:
        table = by_language(train.loc[labels(*names).index], labels(*names), tasks)
        return table.set_index(["task", "language"])["macro_f1"]

    @cache
    def margins(name: str, *others: str) -> dict[str, float]:
        both = labels(name).index.intersection(labels(*others).index)
        systems = [labels(*names).loc[both] for names in (everyone, others)]
        draws = by_task(resampled(train.loc[both], systems, tasks, seed), tasks)
        gains = {task: interval(each[0] - each[1]) for task, each in draws.items()}
        return {task: high - gain for task, (gain, _, high) in gains.items()}

    rows = []
    for place, name in enumerate(everyone if len(everyone) > 1 else []):
        alone, others = score(name), [other for other in everyone if other != name]
        adds = (score(*everyone) - score(*others)).reindex(alone.index)
        for task in alone.index.unique("task"):
            if np.isfinite(oof.probabilities[place][:, tasks.span(tasks[task])]).any():
                gain = adds[task].mean()
                margin = margins(name, *others).get(task, np.nan) if gain < 0 else np.nan
                rows.append((name, task, alone[task].mean(), gain, margin))
    return pd.DataFrame(rows, columns=["member", "task", "alone", "adds", "margin"])


def _with_gates(some: Votes, everyone: Votes, tasks: Tasks) -> Votes:
    """Members that leave out a gate borrow the others', or nothing under it could be flagged."""
    gates = np.isin(tasks.columns, [task.gate for task in tasks if task.gate])
    lacking = gates & np.isnan(some.probabilities).all(axis=(0, 1))
    borrowed = np.where(lacking, soft_vote(everyone, tasks), some.probabilities)
    return replace(some, probabilities=borrowed)
