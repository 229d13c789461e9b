"""The members' probabilities, and their soft vote."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import logit

from tailfold.tasks import Tasks

_SUREST = 1e-5


class Voter(BaseModel):
    name: str
    models: int  # its weight in the soft vote
    conditional: bool = True  # whether gated labels' probabilities assume a positive gate


@dataclass(frozen=True)
class Votes:
    voters: list[Voter]
    probabilities: np.ndarray  # members x posts x labels; NaN where a member has no vote
    languages: np.ndarray

    def voted(self) -> np.ndarray:
        """A mask of the posts that some member has scored."""
        return np.asarray(np.isfinite(self.probabilities).any(axis=(0, 2)))

    def log_odds(self) -> np.ndarray:
        return np.asarray(logit(self.probabilities.astype(float).clip(_SUREST, 1 - _SUREST)))

    def posts(self, rows: np.ndarray) -> Self:
        return replace(
            self, probabilities=self.probabilities[:, rows], languages=self.languages[rows]
        )

    def only(self, names: Sequence[str]) -> Self:
        places = [[voter.name for voter in self.voters].index(name) for name in names]
        voters = [self.voters[place] for place in places]
        return replace(self, voters=voters, probabilities=self.probabilities[places])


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
