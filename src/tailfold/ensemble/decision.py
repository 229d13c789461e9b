"""From the members' probabilities to labels: combining, thresholds, the gate and forced argmax."""

from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from tailfold.ensemble.levelling import copy_weights
from tailfold.ensemble.parts import strongest
from tailfold.ensemble.settings import Ensemble
from tailfold.ensemble.stacking import Stacker
from tailfold.ensemble.thresholds import (
    NEVER,
    Precision,
    Recall,
    best_f1,
    for_precision,
    for_recall,
)
from tailfold.ensemble.voting import Voter, Votes, soft_vote
from tailfold.tasks import Task, Tasks

NEARLY_ALWAYS = 0.95
ANY_LANGUAGE = "*"
_OPENED = NEVER  # the score of a gate that a label under it opens, which passes any threshold
_FEWEST_POSTS = 30  # a language with fewer takes the threshold of all languages


class Decision(BaseModel):
    """decision.json: all that was learnt from the out-of-fold probabilities."""

    format: Literal[1, 2] = 2  # docs/development.md says what 1 lacks
    voters: list[Voter]
    stacker: Stacker | None  # without one, the soft vote
    gate: Literal["hard", "soft"]
    joint: list[str] = []  # tasks whose thresholds under a hard gate are for the joint probability
    forced: list[str]
    by_part: list[str] = []  # the columns of labels that hold if any part of a post has them
    thresholds: dict[str, dict[str, float]] = {}  # by label's column, then by language
    precision: dict[str, Precision] = {}
    recall: dict[str, Recall] = {}

    @classmethod
    def fit(
        cls,
        settings: Ensemble,
        oof: Votes,
        train: pd.DataFrame,
        tasks: Tasks,
        held_out: np.ndarray | None = None,
    ) -> Self:
        """Targets are met on `held_out`, from stackers that did not see each post."""
        stacker = None
        if settings.combine == "stack":
            stacker = Stacker.fit(oof, tasks.targets(train), copy_weights(train), tasks)
        decision = cls(
            voters=oof.voters,
            stacker=stacker,
            gate=settings.gate,
            # A fixed threshold is for the conditional probability, as in PolaFusion.
            joint=[t.name for t in tasks if t.gate and settings.thresholds.get(t.name) is None],
            forced=[t.name for t in tasks if settings.forced_argmax and _needs_a_label(t, train)],
            by_part=[
                column
                for task in tasks
                for label, column in zip(task.labels, task.columns, strict=True)
                if task.kind != "multiclass"
                and not {"*", task.name, label} & {*settings.whole_post}
            ],
        )
        fitted = decision.probabilities(oof, tasks)
        held_out = fitted if held_out is None else held_out
        decision._fit_recall(settings, held_out, train, tasks)
        # The highest of several probabilities is too high, so the posts' own stand in for labels.
        expected = tasks.unconditional(np.nan_to_num(decision._combined(oof, tasks)))
        decision._fit_thresholds(settings, fitted, held_out, expected, train, tasks)
        return decision

    def probabilities(self, votes: Votes, tasks: Tasks) -> np.ndarray:
        """Conditional on the gate."""
        votes = votes.only([voter.name for voter in self.voters])
        result = self._combined(votes, tasks)
        if self.by_part and votes.parts and len(votes.parts.post):
            parts = self._combined(votes.on_parts(), tasks)
            result = strongest(
                result, parts, votes.parts.post, votes.parts.kind, tasks, self.by_part
            )
        if votes.blank is not None:
            result[votes.blank & votes.voted()] = 0
        return result

    def _combined(self, votes: Votes, tasks: Tasks) -> np.ndarray:
        return self.stacker.probabilities(votes, tasks) if self.stacker else soft_vote(votes, tasks)

    def labels(self, probabilities: np.ndarray, languages: np.ndarray, tasks: Tasks) -> np.ndarray:
        """0/1 per post and label."""
        labels, all_scores = np.zeros(probabilities.shape, bool), self.scores(probabilities, tasks)
        for task in tasks:
            scores = self._gated(task, all_scores, labels, tasks)
            chosen = self._choose(task, scores, languages)
            if task.name in self.forced:
                # A label with a precision target is never given for want of a better one.
                scores[:, [column in self.precision for column in task.columns]] = -1
                bare = _is_open(task, labels, tasks) & ~chosen.any(axis=1, keepdims=True)
                chosen |= bare & _largest(scores)
            labels[:, tasks.span(task)] = chosen
        labels[~probabilities.any(axis=1)] = False  # a blank post has no class either
        return labels.astype(np.int8)

    def scores(self, probabilities: np.ndarray, tasks: Tasks) -> np.ndarray:
        """Per-label scores to compare with the thresholds; -1 where no member voted.

        A flag that a recall target asks for beats its rival classes, and opens the gates above it.
        """
        joint = [
            column in self.recall
            or (task.kind != "multiclass" and (self.gate == "soft" or task.name in self.joint))
            for task in tasks
            for column in task.columns
        ]
        scores = np.where(joint, tasks.unconditional(probabilities), probabilities)
        scores = np.asarray(np.nan_to_num(scores, nan=-1), float)
        for task in reversed(list(tasks)) if self.recall else []:
            cuts = [self.recall[c].threshold if c in self.recall else _OPENED for c in task.columns]
            asked = scores[:, tasks.span(task)] >= cuts
            if task.kind == "multiclass":
                scores[:, tasks.span(task)][asked.any(axis=1, keepdims=True) & ~asked] = -1
            if task.gate and (self.gate == "hard" or task.kind == "multiclass"):
                scores[asked.any(axis=1), tasks.columns.index(task.gate)] = _OPENED
        return scores

    def _gated(
        self, task: Task, scores: np.ndarray, labels: np.ndarray, tasks: Tasks
    ) -> np.ndarray:
        """The task's scores, which are -1 where its gate's label rules it out."""
        passes = _is_open(task, labels, tasks) | (self.gate == "soft" and task.kind != "multiclass")
        return np.where(passes, scores[:, tasks.span(task)], -1)

    def cuts(self, columns: list[str], languages: np.ndarray) -> np.ndarray:
        """The thresholds for posts in these languages: (posts, columns)."""
        place_of, names = pd.factorize(languages)
        tables = [self.thresholds[column] for column in columns]
        cuts = np.array([[each.get(name, each[ANY_LANGUAGE]) for each in tables] for name in names])
        return np.asarray(cuts.reshape(len(names), len(tables))[place_of])

    def _choose(self, task: Task, scores: np.ndarray, languages: np.ndarray) -> np.ndarray:
        cuts = self.cuts(task.columns, languages)
        if task.kind != "multiclass":
            return np.asarray(scores >= cuts)
        # The class that is furthest past its threshold, which gives rare classes their chance.
        strict = np.array([column in self.precision for column in task.columns]) | (cuts == NEVER)
        return _largest(np.where(strict & (scores < cuts), -1, scores / cuts.clip(min=1e-6)))

    def _fit_recall(
        self, settings: Ensemble, held_out: np.ndarray, train: pd.DataFrame, tasks: Tasks
    ) -> None:
        """From the bottom up, since the labels under a gate add to its flags."""
        joint = np.nan_to_num(tasks.unconditional(held_out), nan=-1).astype(float)
        labels = [label for task in tasks for label in task.labels]
        for place, column in reversed(list(enumerate(tasks.columns))):
            if target := settings.recall.get(labels[place]):
                opened = self.scores(held_out, tasks)[:, place] == _OPENED
                scores, true = np.where(opened, _OPENED, joint[:, place]), train[column].to_numpy()
                known, groups = np.isfinite(true), pd.factorize(train["group"])[0]
                self.recall[column] = for_recall(scores[known], true[known], groups[known], target)

    def _fit_thresholds(
        self,
        settings: Ensemble,
        probabilities: np.ndarray,
        held_out: np.ndarray,
        expected: np.ndarray,
        train: pd.DataFrame,
        tasks: Tasks,
    ) -> None:
        truth, languages = train[tasks.columns].to_numpy(), train["language"].to_numpy(str)
        aims = expected if settings.tuning == "expected_f1" else truth
        rows_of = {} if settings.tuning == "per_label" else train.groupby("language").indices
        # Of both kinds of probability: (2, posts, labels).
        scores = [self.scores(each, tasks) for each in (probabilities, held_out)]
        labels, groups = np.zeros((2, *truth.shape), bool), pd.factorize(train["group"])[0]
        # Task by task, since a gate's labels decide which posts the tasks under it can flag.
        for task in tasks:
            span = tasks.span(task)
            tuning, checking = (self._gated(task, scores[n], labels[n], tasks) for n in (0, 1))
            for place, (label, column) in enumerate(zip(task.labels, task.columns, strict=True)):
                true, aim = truth[:, span][:, place], aims[:, span][:, place]
                known = np.isfinite(true)
                if column in self.recall:
                    cuts = {ANY_LANGUAGE: self.recall[column].threshold}
                elif target := settings.precision.get(label):
                    found = for_precision(
                        checking[known, place], true[known], groups[known], target
                    )
                    self.precision[column], cuts = found, {ANY_LANGUAGE: found.threshold}
                elif (fixed := settings.thresholds.get(task.name)) is not None:
                    cuts = {ANY_LANGUAGE: fixed}
                elif not (true == 1).any():
                    cuts = {ANY_LANGUAGE: NEVER}
                else:
                    cuts = {
                        name: best_f1(
                            tuning[rows, place].clip(max=1), aim[rows], task.kind == "binary"
                        )
                        for name, rows in _tuned_apart(known, rows_of).items()
                    }
                self.thresholds[column] = cuts
            labels[:, :, span] = [
                self._choose(task, each, languages) for each in (tuning, checking)
            ]


def _tuned_apart(known: np.ndarray, rows_of: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The rows that each threshold is tuned on: all known ones, and each large language's."""
    by_language = {name: rows[known[rows]] for name, rows in rows_of.items()}
    large = {name: rows for name, rows in by_language.items() if len(rows) >= _FEWEST_POSTS}
    return {ANY_LANGUAGE: np.flatnonzero(known), **large}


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
