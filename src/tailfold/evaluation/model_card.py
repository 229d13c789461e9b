"""A model's README.md, in the Hugging Face Hub's format: counts and scores, but no post."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import yaml

from tailfold.data.languages import UNDETERMINED, iso_code
from tailfold.evaluation.bootstrap import by_task, interval, resampled
from tailfold.evaluation.f1 import Confusion
from tailfold.evaluation.scores import predicted_in
from tailfold.tasks import Tasks

_LIBRARIES = ("tailfold", "torch", "transformers", "scikit-learn")
_SPLITS = {"oof": "train, out of fold", "dev": "dev", "test": "test"}


@dataclass(frozen=True)
class Subject:
    """The model that a card is about."""

    name: str
    library: str  # that opens it
    introduction: str  # in Markdown: what it is, and how to call it
    base_models: list[str]  # names on the Hub
    scored: pd.DataFrame  # its own labels beside the true ones, as in build/scored.parquet
    thresholds: dict[str, str]  # by label's column, in words
    sections: dict[str, str]  # more Markdown, by heading


def model_card(model: Subject, tasks: Tasks, train: pd.DataFrame, checksum: str) -> str:
    splits = dict(list(model.scored.groupby("split", sort=False)))
    scores = {
        (task, split): np.clip(interval(draws[0]), 0, 1).round(4).tolist()
        for split, posts in splits.items()
        for task, draws in by_task(
            resampled(posts, [predicted_in(posts, tasks)], tasks), tasks
        ).items()
    }
    sizes = train.groupby("language").size()
    sections = {
        "Labels": _labels(tasks, train),
        "Languages": table(["language", "training posts"], sizes.map("{:,}".format).items()),
        "Scores": _scores(scores, splits),
        "Operating points": _operating_points(model, tasks),
        **model.sections,
        "Provenance": (
            f"Made with {', '.join(f'{name} {version(name)}' for name in _LIBRARIES)}.\n\n"
            f"The {len(train):,} training posts have the MD5 checksum `{checksum}`, "
            "which dvc.lock gives for build/posts/train.parquet."
        ),
    }
    metadata = yaml.safe_dump(_metadata(model, sizes.index, scores), sort_keys=False)
    parts = [f"## {heading}\n\n{text}" for heading, text in sections.items() if text]
    return (
        "\n\n".join([f"---\n{metadata}---", f"# {model.name}", model.introduction, *parts]) + "\n"
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [map(escaped, header), ["---"] * len(header), *(map(escaped, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def escaped(value: object) -> str:
    """Labels are the user's words, and must not become Markdown or HTML."""
    return re.sub(r"[\\`*<>\[\]|&~]|\b_|_\b", r"\\\g<0>", " ".join(str(value).split()))


def _metadata(
    model: Subject, languages: Iterable[str], scores: dict[tuple[str, str], list[float]]
) -> dict[str, Any]:
    results = [
        {
            "task": {"type": "text-classification", "name": task},
            "dataset": {"type": "local", "name": _SPLITS[split], "split": split},
            "metrics": [{"type": "f1", "name": "Macro-F1", "value": score}],
        }
        for (task, split), (score, _, _) in scores.items()
    ]
    metadata = {
        "language": sorted({*filter(None, map(iso_code, languages))} - {UNDETERMINED}),
        "library_name": model.library,
        "pipeline_tag": "text-classification",
        "tags": ["tailfold"],
        "base_model": model.base_models,
        "model-index": results and [{"name": model.name, "results": results}],
    }
    return {name: value for name, value in metadata.items() if value}


def _labels(tasks: Tasks, train: pd.DataFrame) -> str:
    names = dict(zip(tasks.columns, tasks.names, strict=True))
    rows = [
        (
            *(names[column], task.name, task.kind, names.get(task.gate or "", "")),
            *(f"{(train[column] == 1).sum():,}", f"{train[column].count():,}"),
        )
        for task in tasks
        for column in task.columns
    ]
    return table(["label", "task", "kind", "gate", "positive in train", "labelled"], rows)


def _scores(scores: dict[tuple[str, str], list[float]], splits: dict[str, pd.DataFrame]) -> str:
    rows = [
        (task, _SPLITS[split], f"{len(splits[split]):,}", "{:.3f} ({:.3f} to {:.3f})".format(*each))
        for (task, split), each in scores.items()
    ]
    method = "Macro-F1 in each language, then averaged, with its 95% bootstrap interval."
    return f"{method}\n\n{table(['task', 'split', 'posts', 'macro-F1'], rows)}" if rows else ""


def _operating_points(model: Subject, tasks: Tasks) -> str:
    split = max(model.scored["split"].unique(), key=list(_SPLITS).index, default=None)
    posts = model.scored[model.scored["split"] == split]
    counts = Confusion.of(
        posts[tasks.columns].to_numpy(float), predicted_in(posts, tasks).to_numpy(float)
    )
    rows = [
        (
            *(name, model.thresholds[column], f"{counts.positives[n]:,}"),
            f"{counts.precision[n]:.3f}" if counts.predicted[n] else "",
            f"{counts.recall[n]:.3f}" if counts.positives[n] else "",
        )
        for n, (name, column) in enumerate(zip(tasks.names, tasks.columns, strict=True))
    ]
    method = f"On {_SPLITS[split]}, with all languages together.\n\n" if split else ""
    return method + table(["label", "threshold", "positive posts", "precision", "recall"], rows)
