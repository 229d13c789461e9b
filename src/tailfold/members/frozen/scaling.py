"""Embeddings say more about the language than about the labels, so each language is centred."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

_PULL = 10  # posts' worth of the overall mean, for languages with few posts of their own
_AT_ONCE = 4096  # rows in fp32


@dataclass(frozen=True)
class Scaling:
    centres: Tensor  # languages x dimensions
    spread: Tensor

    @classmethod
    def fit(cls, vectors: Tensor, language: Tensor, rows: Tensor) -> Self:
        counts = language[rows].bincount()[:, None]
        sums = torch.zeros(len(counts), vectors.shape[1])
        for part in rows.split(_AT_ONCE):
            sums.index_add_(0, language[part], vectors[part].float())
        centres = (sums + _PULL * sums.sum(0) / len(rows)) / (counts + _PULL)
        squares = torch.zeros(vectors.shape[1])
        for part in rows.split(_AT_ONCE):
            squares += (vectors[part] - centres[language[part]]).square().sum(0)
        spread = (squares / len(rows)).sqrt()
        return cls(centres, spread + 0.1 * spread.median() + 1e-6)

    def apply(self, vectors: Tensor, language: Tensor) -> tuple[Tensor, Tensor]:
        """Scales `vectors` in place. A post of language -1 takes the language nearest to it."""
        language = language.clone()
        for own, codes in zip(vectors.split(_AT_ONCE), language.split(_AT_ONCE), strict=True):
            distances = torch.cdist(own[codes < 0] / self.spread, self.centres / self.spread)
            codes[codes < 0] = distances.argmin(1)
            scaled = (own - self.centres[codes]) / self.spread
            own.copy_(scaled / scaled.square().mean(1, keepdim=True).sqrt().clamp(min=1e-6))
        return vectors, language
