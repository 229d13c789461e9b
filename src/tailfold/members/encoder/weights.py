"""A fold's trained weights on disk."""

from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor

from tailfold.errors import UserError
from tailfold.files import atomic


def weights_path(folder: Path, fold: int) -> Path:
    return folder / f"fold{fold}.safetensors"


def save_weights(weights: dict[str, Tensor], path: Path) -> None:
    """A file that exists counts as a finished fold, so it is never broken or half-written."""
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise UserError("the weights are not finite; lower the member's learning_rate")
    with atomic(path) as unfinished:
        save_file(weights, unfinished)
