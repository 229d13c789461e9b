"""A head that reads each token's state, and learns which tokens to attend to."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, gelu

from tailfold.members.embeddings import Rows
from tailfold.members.frozen import Frozen
from tailfold.members.frozen.head import Batch, Features, Head, Hyperparameters, Masks, Scaling
from tailfold.members.frozen.packing import unpack, unpack_scaled

_HEADS = 16  # of attention; each pools its own share of the hidden units
_ATTENTION_GAIN = 2  # it has few weights, so it must move faster than the rest
_SAMPLE = 100_000  # tokens that show what is usual in each language


class _States:
    """They are read from where they lie, a batch at a time, so memory does not grow with them."""

    def __init__(self, embedded: Rows, language: np.ndarray) -> None:
        self.language, self._states = language, embedded.states
        self.lengths = np.array(list(map(len, self._states)), int)

    def batch(self, rows: np.ndarray) -> list[np.ndarray]:
        lengths = self.lengths[rows]
        packed = np.zeros((len(rows), lengths.max(), self._states[0].shape[1]), np.uint8)
        for padded, row, length in zip(packed, rows.tolist(), lengths.tolist(), strict=True):
            padded[:length] = self._states[row]
        return [packed, np.arange(lengths.max()) >= lengths[:, None]]


class TokenHead(Head):
    SUFFIX = "tokens"
    centres: Tensor
    gain: Tensor

    def __init__(self, settings: Frozen, scaling: Scaling, labels: int) -> None:
        super().__init__(settings, scaling, labels)
        self.attention = nn.Linear(self.hyperparameters.hidden, _HEADS, bias=False)
        self.register_buffer("centres", scaling.centres, persistent=False)
        self.register_buffer("gain", 1 / scaling.spread, persistent=False)

    @staticmethod
    def hyperparameters_in(settings: Frozen) -> Hyperparameters:
        return Hyperparameters(
            settings.token_hidden,
            settings.token_epochs,
            learning_rate=2e-3,
            batch_size=128,
            weight_decay=0.3,
            dropout=0.3,
            hidden_dropout=0.2,
        )

    @staticmethod
    def fit_scaling(embedded: Rows, language: np.ndarray, rows: np.ndarray) -> Scaling:
        every = -(-sum(len(embedded.states[row]) for row in rows) // _SAMPLE)
        sample = np.concatenate([rows[language[rows] == n][::every] for n in np.unique(language)])
        states = [embedded.states[row] for row in sample]
        codes = torch.tensor(language[sample].repeat(list(map(len, states))))
        values = unpack(torch.from_numpy(np.concatenate(states)), torch.bfloat16)
        return Scaling.fit(values, codes, torch.arange(len(codes)))

    @staticmethod
    def features(embedded: Rows, language: np.ndarray, scaling: Scaling) -> Features:
        return _States(embedded, language)

    def inputs(
        self, features: Features, rows: np.ndarray, dtype: torch.dtype, masks: Masks | None = None
    ) -> Batch:
        language, packed, padding = self.on_device(features, rows)
        gain = self.gain.expand(len(rows), -1)
        # A post loses the same channels in all its tokens.
        gain = masks.dropped(gain, self.hyperparameters.dropout) if masks else gain
        states = unpack_scaled(packed, embedding(language, self.centres), gain, dtype)
        return Batch(language, states, padding)

    def units(self, batch: Batch) -> Tensor:
        dtype, padding = batch.values.dtype, batch.padding
        assert padding is not None
        units = gelu(self.preactivation(batch))  # (posts, tokens, hidden)
        scores = (units @ self.attention.weight.to(dtype).T).float().mT  # (posts, heads, tokens)
        weights = (_ATTENTION_GAIN * scores).masked_fill(padding[:, None], -torch.inf).softmax(2)
        pooled = (weights.to(dtype) @ units).unflatten(
            2, (_HEADS, -1)
        )  # (posts, heads, heads, share)
        return torch.diagonal(pooled, 0, 1, 2).mT.flatten(1)
