"""Multilingual text classifiers for rare labels, as a DVC pipeline."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tailfold.model.classifier import Model


def load(folder: str | PathLike[str] = "model") -> "Model":
    """Open a trained model. It needs neither the repo nor DVC.

    Args:
        folder: The `model/` that `dvc repro` wrote, or a folder from `tailfold export`.

    Returns:
        A model with `labels`, `predict`, `predict_proba` and `explain`.

    Example:
        >>> model = tailfold.load("model")
        >>> model.predict(["Some post"])
    """
    from tailfold.model.classifier import Model  # here, so that `tailfold --help` stays instant

    return Model(Path(folder))
