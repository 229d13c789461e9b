"""Tokenising once, and batches of equal length so that next to nothing is padding."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

_TOKENIZE_AT_ONCE = 2048  # the tokenizer's own records take about 100 bytes a token


@dataclass(frozen=True)
class Tokens:
    ids: list[torch.Tensor]
    lengths: np.ndarray
    pad_id: int
    cut_short: np.ndarray  # a mask

    @classmethod
    def of(cls, texts: list[str], tokenizer: Any, max_length: int) -> Self:
        limit = min(max_length, tokenizer.model_max_length)
        pad_id = tokenizer.pad_token_id or 0
        ids, cut_short = [], []
        for start in range(0, len(texts), _TOKENIZE_AT_ONCE):
            chunk = texts[start : start + _TOKENIZE_AT_ONCE]
            for text, whole in zip(chunk, tokenizer(chunk)["input_ids"], strict=True):
                cut_short.append(len(whole) > limit)
                if cut_short[-1]:
                    whole = tokenizer(text, truncation=True, max_length=limit)["input_ids"]
                ids.append(torch.tensor(whole or [pad_id]))
        lengths = np.array([len(each) for each in ids], int)
        return cls(ids, lengths, pad_id, np.array(cut_short, bool))

    def batch(self, rows: np.ndarray, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
        """Token ids and the attention mask."""
        ids = pad_sequence([self.ids[row] for row in rows], True, self.pad_id)
        mask = torch.arange(ids.shape[1]) < torch.from_numpy(self.lengths[rows])[:, None]
        return ids.to(device, non_blocking=True), mask.long().to(device, non_blocking=True)

    def shuffled(self, rows: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Training batches. Posts of one length are mixed anew in every epoch."""
        rows = rng.permutation(rows)
        rows = rows[np.argsort(self.lengths[rows], kind="stable")]
        batches = np.array_split(rows, -(-len(rows) // size))
        return [batches[place] for place in rng.permutation(len(batches))]

    def by_length(self, rows: np.ndarray, budget: int) -> list[np.ndarray]:
        """Prediction batches of up to `budget` tokens, with no padding at all.

        ConvBERT's convolutions see padding through the mask, so a post's neighbours would matter.
        """
        batches = []
        for length in np.unique(self.lengths[rows])[::-1]:
            equal, size = rows[self.lengths[rows] == length], max(1, budget // length)
            batches += [equal[start : start + size] for start in range(0, len(equal), size)]
        return batches
