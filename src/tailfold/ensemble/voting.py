"""The members' probabilities, and their soft vote."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel
from scipy.special import expit, logit

from tailfold.tasks import Tasks

_SUREST = 1e-5


class Voter(BaseModel):
    name: str
    models: int  # its weight in the soft vote
    conditional: bool = True  # whether gated labels' probabilities assume a positive gate


class Parts(NamedTuple):
    post: np.ndarray  # (parts,) of positions, in rising order
    kind: np.ndarray  # (parts,) of `Part`
    shifts: np.ndarray  # (members, parts, labels): a part's log-odds less its post's


@dataclass(frozen=True)
class Votes:
    voters: list[Voter]
    probabilities: np.ndarray  # members x posts x labels; NaN where a member has no vote
    languages: np.ndarray
    parts: Parts | None = None
    blank: np.ndarray | None = None  # a mask of the posts with nothing to read

    def with_parts(self, by_member: Sequence[tuple[np.ndarray, ...] | None]) -> Self:
        """From each member's `ScoredParts`, with all the parts of the posts that it covers."""
        counts = np.zeros(len(self.languages), int)
        for post, *_ in filter(None, by_member):
            counts = np.maximum(counts, np.bincount(post, minlength=len(counts)))
        everyone = np.repeat(np.arange(len(counts)), counts)
        shifts = np.zeros((len(by_member), len(everyone), self.probabilities.shape[2]), np.float32)
        kinds = np.zeros(len(everyone), np.int8)
        for member, (post, kind, parts) in ((n, each) for n, each in enumerate(by_member) if each):
            places = np.isin(everyone, post)
            shifts[member, places] = _log_odds(parts) - _log_odds(self.probabilities[member, post])
            kinds[places] = kind
        return replace(self, parts=Parts(everyone, kinds, shifts))

    def on_parts(self) -> "Votes":
        """The votes on each part, as if it were a post."""
        assert self.parts
        log_odds = _log_odds(self.probabilities[:, self.parts.post]) + self.parts.shifts
        return Votes(self.voters, expit(log_odds), self.languages[self.parts.post])

    def voted(self) -> np.ndarray:
        """A mask of the posts that some member has scored."""
        return np.asarray(np.isfinite(self.probabilities).any(axis=(0, 2)))

    def log_odds(self) -> np.ndarray:
        return _log_odds(self.probabilities)

    def posts(self, rows: np.ndarray) -> Self:
        """`rows` are a mask, or positions in rising order."""
        parts, place = self.parts, np.full(len(self.languages), -1)
        place[rows] = np.arange(len(place[rows]))
        if parts:
            kept = place[parts.post] >= 0
            parts = Parts(place[parts.post[kept]], parts.kind[kept], parts.shifts[:, kept])
        blank = None if self.blank is None else self.blank[rows]
        probabilities, languages = self.probabilities[:, rows], self.languages[rows]
        return replace(
            self, probabilities=probabilities, languages=languages, parts=parts, blank=blank
        )

    def only(self, names: Sequence[str]) -> Self:
        places = [[voter.name for voter in self.voters].index(name) for name in names]
        voters = [self.voters[place] for place in places]
        parts = self.parts and self.parts._replace(shifts=self.parts.shifts[places])
        return replace(self, voters=voters, probabilities=self.probabilities[places], parts=parts)


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return np.asarray(logit(probabilities.astype(float).clip(_SUREST, 1 - _SUREST)))


def soft_vote(votes: Votes, tasks: Tasks) -> np.ndarray:
    """The mean over all fold models, conditional on the gate. NaN where no member votes."""
    stacked = votes.probabilities.copy()
    joint = [not voter.conditional for voter in votes.voters]
    for task in tasks:
        if task.gate and any(joint):
            gates = votes.probabilities[:, :, [tasks.columns.index(task.gate)]]
            # A member that leaves out the gate is divided by the others' vote on it.
            gates = np.where(np.isnan(gates), _mean(gates, votes.voters), gates)
            stacked[joint, :, tasks.span(task)] /= gates[joint]
    return _mean(stacked.clip(max=1), votes.voters)


def _mean(probabilities: np.ndarray, voters: list[Voter]) -> np.ndarray:
    models = np.array([voter.models for voter in voters])
    weights = np.isfinite(probabilities) * models[:, None, None]
    with np.errstate(invalid="ignore"):
        total = np.nansum(probabilities * weights, axis=0)
        return np.asarray(total / weights.sum(axis=0), np.float32)
