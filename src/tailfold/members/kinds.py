"""The one door to every kind of member."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd

from tailfold.members.embeddings import Embeddings
from tailfold.members.settings import Member
from tailfold.members.stored import Manifest, Scored
from tailfold.members.training_set import TrainingSet
from tailfold.tasks import Tasks


def train(
    settings: Member, data: TrainingSet, folder: Path, embeddings: Embeddings | None = None
) -> Scored:
    """Store the fold models in `folder`, and return out-of-fold probabilities."""
    kind, extra = _kind(settings, embeddings)
    scored: Scored = kind.train(settings, data, folder, *extra)
    return scored


def predict(
    folder: Path,
    tasks: Tasks,
    splits: dict[str, pd.DataFrame],
    embeddings: Embeddings | None = None,
) -> dict[str, Scored]:
    """Each split is scored apart, so that a change to one leaves the others' bytes alone."""
    kind, extra = _kind(Manifest.read(folder).settings, embeddings)
    nothing = Scored(np.empty((0, len(tasks.columns)), np.float32), {})
    filled = {name: posts for name, posts in splits.items() if len(posts)}
    scored = kind.predict(folder, tasks, list(filled.values()), *extra) if filled else []
    return dict.fromkeys(splits, nothing) | dict(zip(filled, scored, strict=True))


def _kind(settings: Member, embeddings: Embeddings | None) -> tuple[ModuleType, list[object]]:
    """Imported by name, so that an n-gram member never waits for torch."""
    extra: list[object] = [embeddings] if settings.kind == "frozen" else []
    return import_module(f"tailfold.members.{settings.kind}"), extra
