"""A head on one vector for each post."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import gelu

from tailfold.members.embeddings import Rows
from tailfold.members.frozen import Frozen
from tailfold.members.frozen.head import (
    AT_ONCE,
    Batch,
    Features,
    Head,
    Hyperparameters,
    Masks,
    Scaling,
)


class _Vectors:
    """Scales them in place."""

    def __init__(self, embedded: Rows, language: np.ndarray, scaling: Scaling) -> None:
        self.language, self.lengths = language, np.ones(len(language), int)
        self._vectors = embedded.vectors
        parts = (
            torch.from_numpy(self._vectors).split(AT_ONCE),
            torch.tensor(language).split(AT_ONCE),
        )
        for vectors, codes in zip(*parts, strict=True):
            scaled = (vectors - scaling.centres[codes]) / scaling.spread
            vectors.copy_(scaled / scaled.square().mean(1, keepdim=True).sqrt().clamp(min=1e-6))

    def batch(self, rows: np.ndarray) -> list[np.ndarray]:
        return [self._vectors[rows]]


class PooledHead(Head):
    SUFFIX = None

    @staticmethod
    def hyperparameters_in(settings: Frozen) -> Hyperparameters:
        return Hyperparameters(
            settings.hidden,
            settings.epochs,
            settings.learning_rate,
            batch_size=256,
            weight_decay=1.0,
            dropout=settings.dropout,
            hidden_dropout=0.3,
        )

    @staticmethod
    def fit_scaling(embedded: Rows, language: np.ndarray, rows: np.ndarray) -> Scaling:
        vectors = torch.from_numpy(embedded.vectors)
        return Scaling.fit(vectors, torch.tensor(language), torch.tensor(rows))

    @staticmethod
    def features(embedded: Rows, language: np.ndarray, scaling: Scaling) -> Features:
        return _Vectors(embedded, language, scaling)

    def inputs(
        self, features: Features, rows: np.ndarray, dtype: torch.dtype, masks: Masks | None = None
    ) -> Batch:
        language, vectors = self.on_device(features, rows)
        vectors = vectors.to(dtype)  # (posts, width)
        vectors = masks.dropped(vectors, self.hyperparameters.dropout) if masks else vectors
        return Batch(language, vectors[:, None])

    def units(self, batch: Batch) -> Tensor:
        return gelu(self.preactivation(batch))[:, 0]
