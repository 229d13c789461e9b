"""Score tables. Every figure is computed per language, then averaged without weights."""

from collections.abc import Callable, Iterator
from dataclasses import astuple
from typing import Any

import numpy as np
import pandas as pd

from tailfold.evaluation.f1 import Confusion, macro_f1
from tailfold.tasks import Task, Tasks

MEAN = "(mean)"
FIGURES = ["macro_f1", "micro_f1", "accuracy", "precision", "recall", "exact_match"]
PREDICTED = "said "  # before a predicted label's column, in the stored tables of scored posts


def predicted_in(scored: pd.DataFrame, tasks: Tasks) -> pd.DataFrame:
    return scored[[PREDICTED + column for column in tasks.columns]].set_axis(tasks.columns, axis=1)


def by_language(gold: pd.DataFrame, predicted: pd.DataFrame, tasks: Tasks) -> pd.DataFrame:
    """The columns of PolaFusion's Table 1. The two frames hold the same posts in the same order."""
    rows = []
    for task, language, truth, flags in _scorable(gold, predicted, tasks):
        counts = Confusion.of(truth, flags)
        all_right = ((truth == flags) | np.isnan(truth)).all(axis=1).mean()
        row = {"task": task.name, "language": language, "posts": len(truth)}
        row["macro_f1"] = macro_f1(task.kind, truth, flags)
        if task.kind == "multilabel":
            row |= {"micro_f1": counts.micro_f1, "exact_match": all_right}
        else:
            row["accuracy"] = all_right
        if task.kind == "binary":
            row |= {"precision": counts.precision[0], "recall": counts.recall[0]}
        rows.append(row)
    return pd.DataFrame(rows, columns=["task", "language", "posts", *FIGURES])


def by_split(
    table: Callable[[pd.DataFrame, pd.DataFrame, Tasks], pd.DataFrame],
    scored: pd.DataFrame,
    tasks: Tasks,
) -> pd.DataFrame:
    splits = scored.groupby("split", sort=False)
    tables = {split: table(posts, predicted_in(posts, tasks), tasks) for split, posts in splits}
    return pd.concat(tables, names=["split"]).reset_index("split").reset_index(drop=True)


def with_means(table: pd.DataFrame) -> pd.DataFrame:
    """Adds a row for the mean over languages, for each split and task."""
    groups = table.drop(columns="language").groupby(["split", "task"], sort=False)
    means = groups.mean().assign(posts=groups["posts"].sum(), language=MEAN).reset_index()
    return pd.concat([table, means], ignore_index=True)


def by_label(gold: pd.DataFrame, predicted: pd.DataFrame, tasks: Tasks) -> pd.DataFrame:
    """`f1` is the positive class's. A binary task also has `macro_f1`, the mean of both classes."""
    rows = []
    for task, language, truth, flags in _scorable(gold, predicted, tasks):
        counts = Confusion.of(truth, flags)
        both = macro_f1(task.kind, truth, flags) if task.kind == "binary" else np.nan
        negatives = counts.known - counts.positives
        figures = counts.positives, counts.precision, counts.recall, counts.f1, negatives
        rows += [
            (task.name, label, language, *rest, both)
            for label, known, *rest in zip(task.labels, counts.known, *figures, strict=True)
            if known
        ]
    figure_names = ["positives", "precision", "recall", "f1", "negatives", "macro_f1"]
    return pd.DataFrame(rows, columns=["task", "label", "language", *figure_names])


def task_scores(gold: pd.DataFrame, predicted: pd.DataFrame, tasks: Tasks) -> dict[str, Any]:
    """By task: macro-F1 by language, and each label's figures over all posts together."""
    scores = {}
    for name, rows in by_language(gold, predicted, tasks).groupby("task", sort=False):
        task = tasks[str(name)]
        counts = Confusion.of(*(each[task.columns].to_numpy(float) for each in (gold, predicted)))
        labels = zip(task.labels, *(each.tolist() for each in astuple(counts)), strict=True)
        scores[task.name] = {
            "macro_f1": rows["macro_f1"].mean(),
            "languages": dict(zip(rows["language"], rows["macro_f1"], strict=True)),
            "labels": {label: _label_figures(*rest) for label, *rest in labels},
        }
    return scores


def _label_figures(hits: int, flags: int, positives: int, posts: int) -> dict[str, float | None]:
    """A share of nothing is None, such as recall on a slice of harmless posts."""
    shares = {
        "precision": (hits, flags),
        "recall": (hits, positives),
        "f1": (2 * hits, flags + positives),
        "flag_rate": (flags, posts),
        "accuracy": (posts - flags - positives + 2 * hits, posts),
    }
    figures = {name: part / whole if whole else None for name, (part, whole) in shares.items()}
    return {"posts": posts, "positives": positives, **figures}


def _scorable(
    gold: pd.DataFrame, predicted: pd.DataFrame, tasks: Tasks
) -> Iterator[tuple[Task, str, np.ndarray, np.ndarray]]:
    rows_of = gold.groupby("language").indices
    for task in tasks:
        truth, flags = gold[task.columns].to_numpy(float), predicted[task.columns].to_numpy(float)
        for language, rows in rows_of.items():
            known = np.asarray(rows)[np.isfinite(truth[rows]).any(axis=1)]
            if len(known):
                yield task, str(language), truth[known], flags[known]
