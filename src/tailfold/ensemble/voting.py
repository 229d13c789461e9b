"""The soft vote."""

import numpy as np


def soft_vote(probabilities: list[np.ndarray], models: list[int]) -> np.ndarray:
    """The mean over all fold models: each member's mean counts once for each of its models.

    A member has no vote where it gives NaN. Where none votes, the result is NaN.
    """
    stacked = np.stack(probabilities)
    votes = np.isfinite(stacked) * np.array(models)[:, None, None]
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(stacked * votes, axis=0) / votes.sum(axis=0), np.float32)
