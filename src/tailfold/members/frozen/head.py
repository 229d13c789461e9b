"""What the two heads share: one hidden layer for all languages, with a correction for each."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, linear

from tailfold.members.embeddings import Rows
from tailfold.members.encoder.batching import to_device
from tailfold.members.frozen import Frozen

_SHIFT_GAIN = 5  # a language's shift has few weights, so it must move faster than the rest
BY_LANGUAGE = "shift", "correction", "prior"  # weights with a row for each language
AT_ONCE = 4096  # rows in fp32
_PULL = 10  # rows' worth of the overall mean, for languages with few of their own


class Hyperparameters(NamedTuple):
    hidden: int
    epochs: int
    learning_rate: float
    batch_size: int  # at most
    weight_decay: float
    dropout: float  # of the inputs' channels
    hidden_dropout: float


@dataclass(frozen=True)
class Scaling:
    """States say more about the language than about the labels, so each language is centred."""

    centres: Tensor  # (languages, width)
    spread: Tensor  # (width,)

    @classmethod
    def fit(cls, values: Tensor, language: Tensor, rows: Tensor) -> Self:
        counts = language[rows].bincount()[:, None]
        sums, squares = torch.zeros(len(counts), values.shape[1]), torch.zeros(values.shape[1])
        for part in rows.split(AT_ONCE):
            sums.index_add_(0, language[part], values[part].float())
        centres = (sums + _PULL * sums.sum(0) / len(rows)) / (counts + _PULL)
        for part in rows.split(AT_ONCE):
            squares += (values[part] - centres[language[part]]).square().sum(0)
        spread = (squares / len(rows)).sqrt()
        return cls(centres, spread + 0.1 * spread.median() + 1e-6)


class Features(Protocol):
    """The posts as one head reads them."""

    language: np.ndarray  # (posts,) of places among the member's languages
    lengths: np.ndarray  # (posts,) of rows of states

    def batch(self, rows: np.ndarray) -> list[np.ndarray]: ...


class Batch(NamedTuple):
    language: Tensor  # (posts,)
    values: Tensor  # (posts, rows, width), scaled
    padding: Tensor | None = None  # a mask of (posts, rows)


class Masks:
    """Dropout masks to draw from. On a CPU, new ones would cost as much as the layers do."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._tables = rng, dict[tuple[int, float, torch.dtype], Tensor]()

    def dropped(self, values: Tensor, dropout: float) -> Tensor:
        """For values of (posts, width)."""
        if (key := (values.shape[1], dropout, values.dtype)) not in self._tables:
            kept = self._rng.random((1024, values.shape[1]), np.float32) >= dropout
            self._tables[key] = (to_device(kept, values.device) / (1 - dropout)).to(values.dtype)
        drawn = to_device(self._rng.integers(1024, size=len(values)), values.device)
        return values * self._tables[key].index_select(0, drawn)


class Head(nn.Module):
    SUFFIX: ClassVar[str | None]  # of its files' names
    prior: Tensor

    def __init__(self, settings: Frozen, scaling: Scaling, labels: int) -> None:
        super().__init__()
        self.hyperparameters = self.hyperparameters_in(settings)
        (languages, width), hidden = scaling.centres.shape, self.hyperparameters.hidden
        self.hidden, self.output = nn.Linear(width, hidden), nn.Linear(hidden, labels)
        self.shift = nn.Parameter(torch.zeros(languages, hidden))
        self.correction = nn.Parameter(torch.zeros(languages, labels * hidden))
        self.register_buffer("prior", torch.zeros(languages, labels))

    @staticmethod
    def hyperparameters_in(settings: Frozen) -> Hyperparameters:
        raise NotImplementedError

    @staticmethod
    def fit_scaling(embedded: Rows, language: np.ndarray, rows: np.ndarray) -> Scaling:
        """On `rows`, which have every language."""
        raise NotImplementedError

    @staticmethod
    def features(embedded: Rows, language: np.ndarray, scaling: Scaling) -> Features:
        raise NotImplementedError

    def inputs(
        self, features: Features, rows: np.ndarray, dtype: torch.dtype, masks: Masks | None = None
    ) -> Batch:
        """In `dtype`, which the products are too. Without `masks`, every fold's are the same."""
        raise NotImplementedError

    def units(self, batch: Batch) -> Tensor:
        """(posts, hidden)."""
        raise NotImplementedError

    def forward(self, batch: Batch, masks: Masks | None = None) -> Tensor:
        """(posts, labels) of logits."""
        language, units = batch.language, self.units(batch).float()
        units = masks.dropped(units, self.hyperparameters.hidden_dropout) if masks else units
        languages, labels = self.prior.shape
        # For every language, since one product is faster than gathering each post's weights.
        by_language = linear(
            units, self.correction.view(languages * labels, -1), self.prior.flatten()
        )
        places = language[:, None] * labels + torch.arange(labels, device=language.device)
        logits: Tensor = self.output(units) + by_language.gather(1, places)
        return logits

    def on_device(self, features: Features, rows: np.ndarray) -> list[Tensor]:
        """The posts' languages, and then their features."""
        arrays = features.language[rows], *features.batch(rows)
        return [to_device(each, self.prior.device) for each in arrays]

    def preactivation(self, batch: Batch) -> Tensor:
        """The hidden layer before its activation."""
        language, inputs = batch.language, batch.values
        shift = self.hidden.bias + _SHIFT_GAIN * embedding(language, self.shift)
        products = inputs @ self.hidden.weight.to(inputs.dtype).T
        return products.add_(shift.to(inputs.dtype)[:, None])
