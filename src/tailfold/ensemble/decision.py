"""From the members' probabilities to labels: combining, thresholds, the gate and forced argmax."""

from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from tailfold.ensemble.settings import Ensemble
from tailfold.ensemble.stacking import Stacker
from tailfold.ensemble.thresholds import NEVER, Precision, best_f1, for_precision
from tailfold.ensemble.voting import Voter, Votes, soft_vote
from tailfold.tasks import Task, Tasks

NEARLY_ALWAYS = 0.95
ANY_LANGUAGE = "*"
_FEWEST_POSTS = 30  # a language with fewer takes the threshold of all languages


class Decision(BaseModel):
    """decision.json: all that was learnt from the out-of-fold probabilities."""

    format: Literal[1] = 1
    voters: list[Voter]
    stacker: Stacker | None  # without one, the soft vote
    gate: Literal["hard", "soft"]
    forced: list[str]
    thresholds: dict[str, dict[str, float]] = {}  # by label's column, then by language
    precision: dict[str, Precision] = {}

    @classmethod
    def fit(cls, settings: Ensemble, oof: Votes, train: pd.DataFrame, tasks: Tasks) -> Self:
        stacked = settings.combine == "stack"
        decision = cls(
            voters=oof.voters,
            stacker=Stacker.fit(oof, tasks.targets(train), tasks) if stacked else None,
            gate=settings.gate,
            forced=[t.name for t in tasks if settings.forced_argmax and _needs_a_label(t, train)],
        )
        probabilities = decision.probabilities(oof, tasks)
        chances = tasks.unconditional(np.nan_to_num(probabilities))
        labels = np.zeros(probabilities.shape, bool)
        languages = pd.Series(oof.languages).groupby(oof.languages).indices
        # Task by task, since a gate's labels decide which posts the tasks under it can flag.
        for task in tasks:
            scores = decision._scores(task, probabilities, labels, tasks)
            for column, own in zip(task.columns, scores.T, strict=True):
                chance, truth = chances[:, tasks.columns.index(column)], train[column].to_numpy()
                decision._fit_label(settings, task, column, own, chance, truth, languages)
            labels[:, tasks.span(task)] = decision._choose(task, scores, oof.languages)
        return decision

    def probabilities(self, votes: Votes, tasks: Tasks) -> np.ndarray:
        """Conditional on the gate."""
        votes = votes.only(self.voters)
        return self.stacker.probabilities(votes, tasks) if self.stacker else soft_vote(votes, tasks)

    def labels(self, probabilities: np.ndarray, languages: np.ndarray, tasks: Tasks) -> np.ndarray:
        """0/1 per post and label."""
        labels = np.zeros(probabilities.shape, bool)
        for task in tasks:
            scores = self._scores(task, probabilities, labels, tasks)
            chosen = self._choose(task, scores, languages)
            if task.name in self.forced:
                # A label with a precision target is never given for want of a better one.
                scores[:, [column in self.precision for column in task.columns]] = -1
                bare = _is_open(task, labels, tasks) & ~chosen.any(axis=1, keepdims=True)
                chosen |= bare & _largest(scores)
            labels[:, tasks.span(task)] = chosen
        return labels.astype(np.int8)

    def _scores(
        self, task: Task, probabilities: np.ndarray, labels: np.ndarray, tasks: Tasks
    ) -> np.ndarray:
        """What meets the task's thresholds: -1 where the gate is shut or no member voted."""
        if self.gate == "soft" and task.kind != "multiclass":
            scores = tasks.unconditional(probabilities)[:, tasks.span(task)]
        else:
            scores = np.where(_is_open(task, labels, tasks), probabilities[:, tasks.span(task)], -1)
        return np.asarray(np.nan_to_num(scores, nan=-1), float)

    def _choose(self, task: Task, scores: np.ndarray, languages: np.ndarray) -> np.ndarray:
        place_of, names = pd.factorize(languages)
        tables = [self.thresholds[column] for column in task.columns]
        cuts = np.array([[each.get(name, each[ANY_LANGUAGE]) for each in tables] for name in names])
        cuts = cuts.reshape(len(names), len(tables))[place_of]
        if task.kind != "multiclass":
            return np.asarray(scores >= cuts)
        # The class that is furthest past its threshold, which gives rare classes their chance.
        strict = np.array([column in self.precision for column in task.columns]) | (cuts == NEVER)
        return _largest(np.where(strict & (scores < cuts), -1, scores / cuts.clip(min=1e-6)))

    def _fit_label(
        self,
        settings: Ensemble,
        task: Task,
        column: str,
        scores: np.ndarray,
        chances: np.ndarray,
        truth: np.ndarray,
        languages: dict[str, np.ndarray],
    ) -> None:
        known, label = np.isfinite(truth), task.labels[task.columns.index(column)]
        if label in settings.precision:
            found = for_precision(scores[known], truth[known], settings.precision[label])
            self.precision[column] = found
            cuts = {ANY_LANGUAGE: found.threshold}
        elif (fixed := settings.thresholds.get(task.name)) is not None:
            cuts = {ANY_LANGUAGE: fixed}
        elif not (truth == 1).any():
            cuts = {ANY_LANGUAGE: NEVER}
        else:
            aim = chances if settings.tuning == "expected_f1" else truth
            groups = {ANY_LANGUAGE: np.flatnonzero(known)}
            if settings.tuning != "per_label":
                own = {name: rows[known[rows]] for name, rows in languages.items()}
                groups |= {name: rows for name, rows in own.items() if len(rows) >= _FEWEST_POSTS}
            binary = task.kind == "binary"
            cuts = {name: best_f1(scores[rows], aim[rows], binary) for name, rows in groups.items()}
        self.thresholds[column] = cuts


def cross_fitted(
    settings: Ensemble, oof: Votes, train: pd.DataFrame, tasks: Tasks, fold_of: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and labels for train, each from a decision that was fitted without the post."""
    probabilities = np.empty(oof.probabilities.shape[1:], np.float32)
    labels = np.empty(probabilities.shape, np.int8)
    for fold in np.unique(fold_of):
        own = fold_of == fold
        decision = Decision.fit(settings, oof.posts(~own), train[~own], tasks)
        probabilities[own] = decision.probabilities(oof.posts(own), tasks)
        labels[own] = decision.labels(probabilities[own], oof.languages[own], tasks)
    return probabilities, labels


def _is_open(task: Task, labels: np.ndarray, tasks: Tasks) -> np.ndarray:
    if task.gate is None:
        return np.ones((len(labels), 1), bool)
    return labels[:, [tasks.columns.index(task.gate)]]


def _largest(scores: np.ndarray) -> np.ndarray:
    first = np.arange(scores.shape[1]) == scores.argmax(axis=1, keepdims=True)
    return np.asarray(first & (scores >= 0))


def _needs_a_label(task: Task, train: pd.DataFrame) -> bool:
    if task.kind != "multilabel":
        return False
    labels = (train[train[task.gate] == 1] if task.gate else train)[task.columns]
    has_one = (labels == 1).any(axis="columns")
    telling = has_one | labels.notna().all(axis="columns")
    return bool(has_one[telling].mean() >= NEARLY_ALWAYS)
