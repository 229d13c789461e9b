"""The `ensemble` and `pseudo_label` sections of params.yaml."""

from typing import Annotated, Literal

from pydantic import Field

from tailfold.params import Positive, Settings, Share


class Ensemble(Settings):
    combine: Literal["stack", "vote"] = "stack"
    gate: Literal["hard", "soft"] = "hard"
    tuning: Literal["expected_f1", "per_label", "per_language"] = "expected_f1"
    thresholds: dict[str, Share | None] = Field(default_factory=dict)
    precision: dict[str, Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=dict)
    forced_argmax: bool = False


class PseudoLabel(Settings):
    enabled: bool = False
    source: Literal["unlabeled", "test"] = "unlabeled"
    confidence: Share = 0.9
    balanced: bool = True
    max_growth: Positive = 1.0
