"""Which predictions are sure enough to be trained on."""

import numpy as np
import pandas as pd

from tailfold.tasks import Tasks


def pseudo_labels(
    probabilities: np.ndarray, labels: np.ndarray, tasks: Tasks, confidence: float
) -> np.ndarray:
    """The labels whose own probability reaches `confidence`; the others become unknown."""
    sure = np.where(labels == 1, probabilities, 1 - probabilities) >= confidence
    kept = np.where(sure, labels, np.nan).astype(np.float32)
    for task in tasks:
        own = kept[:, tasks.span(task)]
        if task.kind == "multiclass":
            chosen = labels[:, tasks.span(task)]
            own[:] = np.where((own == 1).any(axis=1, keepdims=True), chosen, np.nan)
        if task.gate:
            gate = kept[:, tasks.columns.index(task.gate)]
            own[gate == 0] = 0
            own[np.isnan(gate)] = np.nan
    return kept


def keep_unknown(posts: pd.DataFrame, train: pd.DataFrame, tasks: Tasks) -> pd.DataFrame:
    """A label that one of train's languages does not have stays unknown in that language."""
    lacking = train.groupby("language")[tasks.columns].count() == 0
    lacks = lacking.reindex(posts["language"], fill_value=False).to_numpy()
    return posts.assign(**posts[tasks.columns].mask(lacks))
