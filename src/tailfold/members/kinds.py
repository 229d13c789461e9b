"""The one door to every kind of member."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from tailfold.members.settings import Member
from tailfold.members.stored import Manifest, Scored
from tailfold.members.training_set import TrainingSet
from tailfold.tasks import Tasks


def train(settings: Member, data: TrainingSet, folder: Path) -> Scored:
    """Store the fold models in `folder`, and return out-of-fold probabilities."""
    # Imported by name, so that an n-gram member never waits for torch.
    scored: Scored = import_module(f"tailfold.members.{settings.kind}").train(
        settings, data, folder
    )
    return scored


def predict(folder: Path, tasks: Tasks, splits: dict[str, pd.DataFrame]) -> dict[str, Scored]:
    """Each split is scored apart, so that a change to one leaves the others' bytes alone."""
    kind = import_module(f"tailfold.members.{Manifest.read(folder).settings.kind}")
    nothing = Scored(np.empty((0, len(tasks.columns)), np.float32), {})
    filled = {name: posts for name, posts in splits.items() if len(posts)}
    scored = kind.predict(folder, tasks, list(filled.values())) if filled else []
    return dict.fromkeys(splits, nothing) | dict(zip(filled, scored, strict=True))
