"""The student's results beside the ensemble's, for its card and the report."""

import time
from collections.abc import Callable
from typing import Any

import pandas as pd

from tailfold.evaluation.bootstrap import by_task, interval, resampled
from tailfold.evaluation.model_card import Subject, table
from tailfold.evaluation.scores import predicted_in
from tailfold.tasks import Tasks

HEADER = ["posts", "task", "student", "ensemble", "difference", "same labels"]
_SPLITS = {"oof": "train, held out", "dev": "dev", "test": "test"}
_INTRODUCTION = """One text classifier, distilled from a tailfold ensemble. It reads raw text, and \
needs only Transformers:

```python
from transformers import pipeline

classify = pipeline("text-classification", "student", top_k=None, truncation=True)
classify(["Some post"])
```

A label holds where its score is 0.5 or more. For exactly one class of a multi-class task, take \
the highest. The thresholds and gates are folded into the scores, so these are not probabilities."""


def beside_ensemble(
    student: pd.DataFrame, ensemble: pd.DataFrame, tasks: Tasks, marks: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """By split and task. The tables have the same scored posts; `marks` is scores.json."""
    scores: dict[str, dict[str, Any]] = {}
    for split, rows in student.groupby("split", sort=False).indices.items():
        systems = [predicted_in(each.iloc[rows], tasks) for each in (student, ensemble)]
        same = systems[0] == systems[1]
        for task, draws in by_task(resampled(student.iloc[rows], systems, tasks), tasks).items():
            difference, _, high = interval(draws[0] - draws[1])
            figures = {
                "student": draws[0, 0],
                "ensemble": draws[1, 0],
                "margin": high - difference,
                "same_labels": same[tasks[task].columns].all(axis="columns").mean(),
            }
            entry = {name: round(float(value), 4) for name, value in figures.items()}
            if marks[split][task].get("transductive"):
                entry["transductive"] = True
            scores.setdefault(split, {})[task] = entry
    return scores


def posts_per_second(label: Callable[[pd.DataFrame], object], posts: pd.DataFrame) -> int:
    label(posts.groupby("language").head(2))  # a first call loads weights and compiles
    start = time.perf_counter()
    label(posts)
    return round(len(posts) / (time.perf_counter() - start))


def score_rows(results: dict[str, Any]) -> list[list[str]]:
    """Under `HEADER`."""
    return [
        [
            _SPLITS[split] + " (transductive)" * ("transductive" in each),
            *(task, f"{each['student']:.3f}", f"{each['ensemble']:.3f}"),
            f"{each['student'] - each['ensemble']:+.3f} ±{each['margin']:.3f}",
            f"{each['same_labels']:.1%}",
        ]
        for split, tasks in results["scores"].items()
        for task, each in tasks.items()
    ]


def sentences(results: dict[str, Any]) -> list[str]:
    """Its speed, and what to know about its scores."""
    speeds = results["posts_per_second"]
    said = [
        f"In a Transformers pipeline on the {results['device'].upper()} that trained it, the "
        f"student labels {speeds['student']:,} posts a second, and the ensemble "
        f"{speeds['ensemble']:,}."
    ]
    if "oof" in results["scores"]:
        said.append(
            "Its score on held-out training posts is optimistic, since the ensemble that taught "
            "it has learnt from them."
        )
    if not results["scores"]:
        said.append("It has no scores, since dev and test have no labels; set distill.holdout.")
    return said


def card_subject(
    results: dict[str, Any], scored: pd.DataFrame, tasks: Tasks, base_models: list[str]
) -> Subject:
    rows = score_rows(results)
    method = "Macro-F1 on the same posts, with the 95% margin of the difference."
    comparison = [method, table(HEADER, rows)] if rows else []
    counts = [
        (source, what, f"{count:,}")
        for source, each in results["rows"].items()
        for what, count in each.items()
    ]
    return Subject(
        name="tailfold student",
        library="transformers",
        introduction=_INTRODUCTION,
        base_models=base_models,
        scored=scored,
        thresholds=dict.fromkeys(tasks.columns, "0.5"),
        sections={
            "Beside the ensemble": "\n\n".join([*comparison, " ".join(sentences(results))]),
            "Posts": table(["source", "what", "posts"], counts),
        },
    )
