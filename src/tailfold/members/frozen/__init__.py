"""Small networks per fold, on the states of an encoder that is run once."""

from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from tailfold.members.embeddings import Embeddings, EmbeddingStore
from tailfold.members.encoder.settings import FromPretrained
from tailfold.members.manifest import Manifest
from tailfold.members.protocol import Inputs, Scored, Scorer
from tailfold.members.trained import Trained
from tailfold.members.training_set import TrainingSet
from tailfold.params import Count, Positive
from tailfold.tasks import Tasks


class Encoder(FromPretrained):
    """What a frozen member's embeddings depend on."""

    layers: Annotated[list[Count], Field(min_length=1)] | None = None
    tokens: bool = False  # keep each token's state too, for a second head
    int8: bool = True

    def embed(self, texts: list[str], revision: str | None, store: EmbeddingStore) -> Embeddings:
        # Transformers takes seconds to import, which the stages that only read states are spared.
        from tailfold.members.frozen.embedding import embed

        return embed(self, texts, revision, store)


class Frozen(Encoder, Trained):
    kind: Literal["frozen"]
    epochs: Count = 8
    hidden: int = Field(512, ge=1, le=16384)
    dropout: float = Field(0.6, ge=0, lt=1)
    learning_rate: Positive = 1e-3
    token_epochs: Count = 4
    token_hidden: int = Field(256, ge=16, le=4096, multiple_of=16)

    @property
    def encoder(self) -> Encoder:
        return Encoder(**self.model_dump(include=set(Encoder.model_fields)))

    def modelled_languages(self, posts: pd.DataFrame) -> list[str]:
        return sorted(set(posts["language"][posts["real"]]))

    def fit(self, data: TrainingSet, folder: Path, manifest: Manifest, inputs: Inputs) -> Scored:
        from tailfold.members.frozen.member import fit

        return fit(self, data, folder, manifest.languages, inputs)

    def load(self, folder: Path, manifest: Manifest, tasks: Tasks, inputs: Inputs) -> Scorer:
        from tailfold.members.frozen.member import load

        return load(self, folder, manifest.languages, tasks, inputs)
