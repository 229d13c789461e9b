"""The `members` section of params.yaml."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tailfold.params import Count, FileName, Name, Positive, Settings

Folds = Annotated[int, Field(ge=2, le=100)]
Loss = Literal["bce", "focal", "cross_entropy"]
Pooling = Literal["cls", "mean", "concat"]


class Ngram(Settings):
    kind: Literal["ngram"]
    folds: Folds = 5
    longest: int = Field(5, ge=1, le=8)
    c: Positive = 3.0


class Finetune(Settings):
    kind: Literal["finetune"]
    model: str
    folds: Folds = 5
    epochs: Count = 3
    patience: Count | None = 3
    batch_size: Count = 16
    learning_rate: Positive = 2e-5
    head_learning_rate: Positive = 1e-3
    schedule: Literal["linear", "constant"] = "linear"
    max_length: int = Field(128, ge=8)
    pooling: Pooling = "mean"
    dropout: float = Field(0.1, ge=0, lt=1)
    loss: Loss = "bce"
    focal_gamma: float = Field(2.0, ge=0, le=10)
    top_layers: Count | None = None
    train_embeddings: bool = False
    int8: bool = False

    @model_validator(mode="after")
    def _int8_has_layers(self) -> Self:
        if self.int8 and (self.top_layers is None or self.train_embeddings):
            raise ValueError(
                "int8 is for frozen layers: it needs top_layers, and no train_embeddings"
            )
        return self


class Encoder(Settings):
    """What a frozen member's embeddings depend on."""

    model: str
    layers: Annotated[list[Count], Field(min_length=1)] | None = None
    max_length: int = Field(128, ge=8)
    int8: bool = True


class Frozen(Encoder):
    kind: Literal["frozen"]
    folds: Folds = 5
    epochs: Count = 8
    hidden: int = Field(512, ge=1, le=16384)
    dropout: float = Field(0.6, ge=0, lt=1)
    learning_rate: Positive = 1e-3


class Imported(Settings):
    kind: Literal["imported"]
    file: FileName
    conditional: bool = False
    folds: Count = 5
    trusted: bool = False


Member = Annotated[Ngram | Finetune | Frozen | Imported, Field(discriminator="kind")]
Members = Annotated[dict[Name, Member], Field(min_length=1)]
