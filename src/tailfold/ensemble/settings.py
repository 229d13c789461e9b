"""The `ensemble` and `pseudo_label` sections of params.yaml."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tailfold.params import Positive, Settings, Share

Target = Annotated[float, Field(gt=0, lt=1)]


class Ensemble(Settings):
    combine: Literal["stack", "vote"] = "stack"
    gate: Literal["hard", "soft"] = "hard"
    tuning: Literal["expected_f1", "per_label", "per_language"] = "expected_f1"
    thresholds: dict[str, Share | None] = Field(default_factory=dict)
    precision: dict[str, Target] = Field(default_factory=dict)
    recall: dict[str, Target] = Field(default_factory=dict)
    forced_argmax: bool = False
    whole_post: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _one_target_each(self) -> Self:
        if both := sorted(self.precision.keys() & self.recall.keys()):
            raise ValueError(
                f"{both[0]} has a precision and a recall target, but one threshold; keep one"
            )
        return self


class PseudoLabel(Settings):
    enabled: bool = False
    source: Literal["unlabeled", "test"] = "unlabeled"
    confidence: Share = 0.9
    balanced: bool = True
    max_growth: Positive = 1.0
