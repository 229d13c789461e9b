"""The `ensemble` and `pseudo_label` sections of params.yaml."""

from typing import Literal

from pydantic import Field

from tailfold.params import Settings, Share


class Ensemble(Settings):
    gate: Literal["hard", "soft"] = "hard"
    thresholds: dict[str, Share] = Field(default_factory=dict)
    forced_argmax: bool = True


class PseudoLabel(Settings):
    enabled: bool = False
    source: Literal["unlabeled", "test"] = "unlabeled"
    confidence: Share = 0.9
