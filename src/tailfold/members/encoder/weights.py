"""A fold model's file."""

from pathlib import Path

from safetensors.torch import save
from torch import Tensor

from tailfold.members.encoder.hardware import require_finite


def weights_path(folder: Path, fold: int, task: str | None = None) -> Path:
    return folder / f"fold{fold}{f'_{task}' if task else ''}.safetensors"


def serialised(weights: dict[str, Tensor]) -> bytes:
    """A file that exists counts as a finished fold, so broken weights never become one."""
    for weight in weights.values():
        require_finite(weight, "the weights are not finite; lower the member's learning_rate")
    return save(weights)
