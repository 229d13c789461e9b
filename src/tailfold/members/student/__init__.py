"""One small Transformers classifier that imitates the ensemble: the `distill` section."""

from typing import Annotated, Any

from pydantic import Field

from tailfold.members.protocol import Source
from tailfold.params import Count, Positive, Settings, Share

_LABSE = "sentence-transformers/LaBSE"


def _for_labse(value: object, otherwise: object = None) -> Any:
    """The default model is cut down. Any other is kept as it is."""
    return Field(default_factory=lambda given: value if given.get("model") == _LABSE else otherwise)


class Distill(Settings):
    enabled: bool = False
    model: str = _LABSE
    revision: str | None = Field(default=None, min_length=1)
    layers: Count | None = _for_labse(1)
    intermediate_size: Count | None = _for_labse(256)
    lowercase: bool = _for_labse(True, False)
    max_length: int = Field(default=128, ge=8)
    halves: bool = True
    label_weight: Share = 0.15
    holdout: Annotated[float, Field(ge=0, le=0.5)] | None = None
    epochs: Count | None = None
    batch_size: Count = 64
    learning_rate: Positive = 1e-4
    embedding_learning_rate: Positive = 1e-3

    @property
    def source(self) -> Source | None:
        return Source(self.model, self.revision) if self.enabled else None
