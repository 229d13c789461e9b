"""Calibrated probabilities from the members' out-of-fold scores.

Each label has a logistic regression that all languages share, and for each language a correction
that is shrunk toward zero. With little to learn from, it stays near the members' mean log-odds.
"""

from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import expit, logit

from tailfold.ensemble.voting import Votes
from tailfold.tasks import Tasks

# L2 penalties on standardised scores, as (shared, per language).
_INTERCEPT = (0.1, 0.5)
_OWN = (5.0, 5.0)  # each member's score for the label
_GATE = (20.0, 100.0)  # each member's score for the label's gate
_OTHERS = (100.0, 500.0)  # the members' mean score for each other label
_MOST_OTHERS = 11  # which keeps the time linear in the labels
_HELD_AT_ZERO = 1e9  # a penalty


class Stacker(BaseModel):
    languages: list[str]
    centre: list[list[float]]  # (members, labels), in log-odds
    spread: list[list[float]]
    weights: list[list[list[float]]]  # (labels, shared and then each language's, features)
    related: list[list[int]] | None = None  # the other labels that each one reads, if not all

    @classmethod
    def fit(cls, votes: Votes, targets: np.ndarray, post_weights: np.ndarray, tasks: Tasks) -> Self:
        """`targets` are NaN under a gate that is not positive."""
        log_odds = np.ma.masked_invalid(np.where(np.isnan(targets), np.nan, votes.log_odds()))
        centre, spread = log_odds.mean(axis=1).filled(0), log_odds.std(axis=1).filled(1).clip(0.1)
        inputs = _Inputs(votes, centre, spread, tasks)
        related = _related(inputs.means, targets)
        languages, language_of = np.unique(votes.languages, return_inverse=True)
        members, weights = slice(1, 1 + len(spread)), []
        for label in range(len(tasks.columns)):
            known = np.isfinite(targets[:, label])
            rows = np.flatnonzero(known)[np.argsort(language_of[known], kind="stable")]
            features, penalties = inputs.features(label, related)
            prior = np.zeros(features.shape[1])
            prior[members] = spread[:, label] / len(spread)
            ends = np.searchsorted(language_of[rows], np.arange(len(languages) + 1))
            data = features[rows], targets[rows, label], post_weights[rows], ends
            fitted = _logistic(*data, prior, penalties)
            # No member is so bad that its opposite holds: that is a trace of its folds.
            if (opposed := fitted[0, members] < 0).any():
                prior[members][opposed], penalties[members][opposed] = 0, _HELD_AT_ZERO
                fitted = _logistic(*data, prior, penalties)
                fitted[:, members][:, opposed] = 0
            weights.append(fitted.tolist())
        return cls(
            languages=languages.tolist(),
            centre=centre.tolist(),
            spread=spread.tolist(),
            weights=weights,
            related=related,
        )

    def probabilities(self, votes: Votes, tasks: Tasks) -> np.ndarray:
        """Conditional on the gate. A language that train lacks gets the languages' mean weights."""
        inputs = _Inputs(votes, np.array(self.centre), np.array(self.spread), tasks)
        places = {language: place for place, language in enumerate(self.languages)}
        place_of = np.array([places.get(language, -1) for language in votes.languages], int)
        result = np.empty(votes.probabilities.shape[1:], np.float32)
        for label in range(len(tasks.columns)):
            features, _ = inputs.features(label, self.related)
            # Not the shared weights, which with few languages are on another scale than theirs.
            by_language = np.array(self.weights[label][1:])
            weights = np.vstack([by_language, by_language.mean(axis=0)])[place_of]
            result[:, label] = expit(np.einsum("pf,pf->p", features, weights))
        result = tasks.normalised(result)
        result[np.isnan(votes.probabilities).all(axis=0)] = np.nan
        return result


class _Inputs:
    """The members' standardised log-odds. One without a vote is taken to agree with the others."""

    def __init__(self, votes: Votes, centre: np.ndarray, spread: np.ndarray, tasks: Tasks) -> None:
        scores = (votes.log_odds() - centre[:, None]) / spread[:, None]
        voted = np.isfinite(scores)
        others = np.where(voted, scores, 0).sum(axis=0) / voted.sum(axis=0).clip(min=1)
        # (labels, members, posts) and (labels, posts), so that a label's scores lie together.
        self._scores = np.where(voted, scores, others).transpose(2, 0, 1).copy()
        self.means = self._scores.mean(axis=1)
        self._gates = [
            [tasks.columns.index(task.gate)] if task.gate else []
            for task in tasks
            for _ in task.labels
        ]

    def features(
        self, label: int, related: list[list[int]] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(posts, features), and each feature's two penalties."""
        gate, others = self._gates[label], related[label] if related else range(len(self.means))
        groups = [
            (np.ones((1, self.means.shape[1])), _INTERCEPT),
            (self._scores[label], _OWN),
            *((self._scores[place], _GATE) for place in gate),
            (self.means[[other for other in others if other not in (label, *gate)]], _OTHERS),
        ]
        penalties = [penalty for rows, penalty in groups for _ in rows]
        return np.vstack([rows for rows, _ in groups]).T, np.array(penalties)


def _related(means: np.ndarray, targets: np.ndarray) -> list[list[int]] | None:
    """For each label, those whose scores covary with it the most. None where all are few enough."""
    if len(means) <= _MOST_OTHERS + 1:
        return None
    centred = np.ma.masked_invalid(targets).anom(axis=0).filled(0)
    strength = np.abs(means @ centred).T
    np.fill_diagonal(strength, -1)
    return list(np.sort(np.argsort(-strength, kind="stable")[:, :_MOST_OTHERS]).tolist())


def _logistic(
    features: np.ndarray,
    target: np.ndarray,
    post_weights: np.ndarray,
    ends: np.ndarray,
    prior: np.ndarray,
    penalties: np.ndarray,
) -> np.ndarray:
    """Newton's method. Returns the shared weights, then each language's with its correction.

    Language n has the rows from `ends[n]` to `ends[n + 1]`. Corrections touch only the shared
    weights, so a step costs one small solve per language.
    """
    shared_penalty, own_penalty = penalties.T
    blocks = np.split(features, ends[1:-1])
    prior = prior.copy()
    prior[0] = logit((post_weights @ target + 0.5) / (post_weights.sum() + 1))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        z = np.concatenate([x @ (weights[0] + w) for x, w in zip(blocks, weights[1:], strict=True)])
        cost = shared_penalty @ (weights[0] - prior) ** 2 + (weights[1:] ** 2 @ own_penalty).sum()
        return float(post_weights @ (np.logaddexp(0, z) - target * z) + cost / 2), z

    weights = np.vstack([prior, np.zeros((len(blocks), len(prior)))])
    value, z = loss(weights)
    for _ in range(50):
        probability = expit(z)
        errors = np.split(post_weights * (probability - target), ends[1:-1])
        variances = np.split(post_weights * probability * (1 - probability), ends[1:-1])
        slopes = np.stack([x.T @ error for x, error in zip(blocks, errors, strict=True)])
        curves = np.stack([(x.T * v) @ x for x, v in zip(blocks, variances, strict=True)])
        own_slopes = (slopes + own_penalty * weights[1:])[..., None]
        inverses = np.linalg.inv(curves + np.diag(own_penalty))
        shared_step = np.linalg.solve(
            np.diag(shared_penalty) + (curves - curves @ inverses @ curves).sum(axis=0),
            shared_penalty * (weights[0] - prior)
            + (slopes - (curves @ inverses @ own_slopes)[..., 0]).sum(axis=0),
        )
        own_steps = inverses @ (own_slopes - curves @ shared_step[:, None])
        step = np.vstack([shared_step, own_steps[..., 0]])
        while (tried := loss(weights - step))[0] > value + 1e-6:
            step /= 2
        weights, gain, (value, z) = weights - step, value - tried[0], tried
        if gain < 1e-2:
            break
    return np.vstack([weights[0], weights[0] + weights[1:]])
