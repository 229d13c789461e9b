"""Tokenising once, and batches of equal length so that next to nothing is padding."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
import torch

_TOKENIZE_AT_ONCE = 2048  # the tokenizer's own records take about 100 bytes a token
_IDS_ONLY = {"return_attention_mask": False, "return_token_type_ids": False}


class Batch(NamedTuple):
    ids: torch.Tensor
    mask: torch.Tensor | None  # None without padding, which spares attention the masking


@dataclass(frozen=True)
class Tokens:
    ids: np.ndarray  # every post's, end to end
    starts: np.ndarray
    lengths: np.ndarray
    cut_short: np.ndarray  # a mask
    pad_id: int
    ends: np.ndarray | None = None  # beside `ids`, the character at which each token ends

    @classmethod
    def of(
        cls, texts: list[str], tokenizer: Any, max_length: int, prefix: str = "", ends: bool = False
    ) -> Self:
        limit = min(max_length, tokenizer.model_max_length)
        pad_id = tokenizer.pad_token_id or 0
        encode = partial(tokenizer, **_IDS_ONLY, return_offsets_mapping=ends)
        ids, places = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
        lengths, cut_short = list[int](), list[bool]()
        for start in range(0, len(texts), _TOKENIZE_AT_ONCE):
            chunk = [prefix + text for text in texts[start : start + _TOKENIZE_AT_ONCE]]
            found = dict(encode(chunk))
            cut_short += [len(each) > limit for each in found["input_ids"]]
            for row in np.flatnonzero(cut_short[start:]):
                for name, cut in encode(chunk[row], truncation=True, max_length=limit).items():
                    found[name][row] = cut
            posts = [each or [pad_id] for each in found["input_ids"]]
            lengths += map(len, posts)
            ids.append(np.fromiter(chain.from_iterable(posts), np.int32))
            # A tokenizer in plain Python gives no offsets. Then every part has all tokens.
            offsets = found.get("offset_mapping", [[(0, 0)] * len(each) for each in posts])
            spans = chain.from_iterable(each or [(0, 0)] for each in offsets if ends)
            places.append(np.fromiter(map(itemgetter(1), spans), np.int32) - len(prefix))
        sizes = np.array(lengths, int)
        tokens = cls(
            np.concatenate(ids), sizes.cumsum() - sizes, sizes, np.array(cut_short, bool), pad_id
        )
        return replace(tokens, ends=np.concatenate(places)) if ends else tokens

    def take(self, rows: np.ndarray) -> Self:
        """Without their `ends`."""
        sizes = self.lengths[rows]
        starts = sizes.cumsum() - sizes
        places = np.repeat(self.starts[rows] - starts, sizes) + np.arange(sizes.sum())
        return type(self)(self.ids[places], starts, sizes, self.cut_short[rows], self.pad_id)

    def ends_of(self, rows: np.ndarray) -> list[np.ndarray]:
        spans = zip(self.starts[rows].tolist(), self.lengths[rows].tolist(), strict=True)
        return [] if self.ends is None else [self.ends[at : at + size] for at, size in spans]

    def batch(self, rows: np.ndarray, device: torch.device) -> Batch:
        places = np.arange(self.lengths[rows].max())
        mask = places < self.lengths[rows, None]
        ids = self.ids.take(self.starts[rows, None] + places, mode="clip")
        padded = to_device(np.where(mask, ids, self.pad_id).astype(np.int64), device)
        return Batch(padded, None if mask.all() else to_device(mask.astype(np.int64), device))

    def by_length(self, rows: np.ndarray, budget: int) -> list[np.ndarray]:
        """Prediction batches of up to `budget` tokens, with no padding at all.

        ConvBERT's convolutions see padding through the mask, so a post's neighbours would matter.
        """
        batches = []
        for length in np.unique(self.lengths[rows])[::-1]:
            equal = rows[self.lengths[rows] == length]
            batches += np.array_split(equal, -(-len(equal) // max(1, budget // length)))
        return batches


def shuffled_batches(
    lengths: np.ndarray, rows: np.ndarray, size: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Training batches. Posts of one length are mixed anew in every epoch."""
    rows = rng.permutation(rows)
    rows = rows[np.argsort(lengths[rows], kind="stable")]
    batches = np.array_split(rows, -(-len(rows) // size))
    return [batches[place] for place in rng.permutation(len(batches))]


def to_device(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """From pinned memory, since any other copy makes the host wait for a CUDA device."""
    tensor = torch.from_numpy(values)
    if device.type in ("cpu", "mps"):  # Apple's GPU shares the host's memory
        return tensor.to(device)
    return tensor.pin_memory().to(device, non_blocking=True)
