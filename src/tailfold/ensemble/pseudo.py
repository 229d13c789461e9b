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
        task_labels = kept[:, tasks.span(task)]
        if task.kind == "multiclass":
            chosen = labels[:, tasks.span(task)]
            task_labels[:] = np.where((task_labels == 1).any(axis=1, keepdims=True), chosen, np.nan)
        if task.gate:
            gate = kept[:, tasks.columns.index(task.gate)]
            task_labels[gate == 0] = 0
            task_labels[np.isnan(gate)] = np.nan
    return kept


def keep_unknown(posts: pd.DataFrame, train: pd.DataFrame, tasks: Tasks) -> pd.DataFrame:
    """A label that one of train's languages does not have stays unknown in that language."""
    lacking = train.groupby("language")[tasks.columns].count() == 0
    lacks = lacking.reindex(posts["language"], fill_value=False).to_numpy()
    return tasks.with_labels(posts, posts[tasks.columns].mask(lacks).to_numpy())


def balanced(
    posts: pd.DataFrame,
    probabilities: np.ndarray,
    train: pd.DataFrame,
    tasks: Tasks,
    max_growth: float,
) -> pd.DataFrame:
    """Keep the surest labels, in the mix that train has in that language.

    Confident predictions are mostly of the majority, which they would feed. Each label of each
    language grows by one factor for all its classes: as far as the scarcest class allows.
    """
    known, rows_of = tasks.targets(train), train.groupby("language").indices
    for task in tasks:
        span = tasks.span(task)
        units = [span] if task.kind == "multiclass" else range(span.start, span.stop)
        predicted, labels = tasks.targets(posts), posts[tasks.columns].to_numpy(copy=True)
        for language, rows in posts.groupby("language").indices.items():
            # A language that train lacks follows the mix of all languages.
            real = known[rows_of[language]] if language in rows_of else known
            for unit in units:
                mix = (_classes(real[:, unit]) == 1).sum(axis=0)
                offered = _classes(predicted[rows, unit]) == 1
                kept = _surest(offered, _classes(probabilities[rows, unit]), mix, max_growth)
                labels[rows[offered.any(axis=1) & ~kept], unit] = np.nan
        if task.gate:
            labels[posts[task.gate].isna(), span] = np.nan
        posts = tasks.with_labels(posts, labels)
    return posts


def _classes(values: np.ndarray) -> np.ndarray:
    return np.column_stack([values, 1 - values]) if values.ndim == 1 else values


def _surest(
    offered: np.ndarray, probabilities: np.ndarray, mix: np.ndarray, most: float
) -> np.ndarray:
    kept = np.zeros(len(offered), bool)
    if (mix > 0).sum() > 1:
        growth = min(most, (offered.sum(axis=0)[mix > 0] / mix[mix > 0]).min())
        for in_class, probability, count in zip(offered.T, probabilities.T, mix, strict=True):
            rows = np.flatnonzero(in_class)
            kept[rows[np.argsort(-probability[rows], kind="stable")[: round(growth * count)]]] = (
                True
            )
    return kept
