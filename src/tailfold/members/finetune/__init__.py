"""A Hugging Face model, fine-tuned per fold."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from tailfold.members.encoder.settings import FromPretrained, Loss
from tailfold.members.manifest import Manifest
from tailfold.members.protocol import Inputs, Scored, Scorer
from tailfold.members.trained import Trained
from tailfold.members.training_set import TrainingSet
from tailfold.params import Count, Positive
from tailfold.tasks import Tasks

Pooling = Literal["cls", "mean", "concat", "last"]


class Finetune(FromPretrained, Trained):
    kind: Literal["finetune"]
    epochs: Count = 3
    patience: Count | None = 3
    batch_size: Count = 16
    accumulate: Count = 1
    learning_rate: Positive = 2e-5
    head_learning_rate: Positive = 1e-3
    embedding_learning_rate: Positive | None = None
    schedule: Literal["linear", "constant"] = "linear"
    pooling: Pooling = "mean"
    dropout: float = Field(0.1, ge=0, lt=1)
    loss: Loss = "bce"
    focal_gamma: float = Field(2.0, ge=0, le=10)
    top_layers: Count | None = None
    train_embeddings: bool = False
    lora: Count | None = None
    per_task: bool = False
    int8: bool = False
    predict_int8: bool = True

    @model_validator(mode="after")
    def _int8_has_layers(self) -> Self:
        if self.int8 and (self.top_layers is None or self.train_embeddings):
            raise ValueError(
                "int8 is for frozen layers: it needs top_layers, and no train_embeddings"
            )
        if self.lora and (self.top_layers or self.train_embeddings):
            raise ValueError(
                "lora trains adapters alone; leave out top_layers and train_embeddings"
            )
        return self

    def fit(self, data: TrainingSet, folder: Path, manifest: Manifest, inputs: Inputs) -> Scored:
        from tailfold.members.finetune.member import fit

        return fit(self, data, folder, manifest.revision)

    def load(self, folder: Path, manifest: Manifest, tasks: Tasks, inputs: Inputs) -> Scorer:
        from tailfold.members.finetune.member import FoldMean

        return FoldMean(self, folder, manifest.revision, tasks)
