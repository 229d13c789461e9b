"""Character n-grams, hashed with array arithmetic: many times faster than slicing strings."""

from itertools import pairwise

import numpy as np
from scipy import sparse

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HASH_BITS = np.uint64(32)
_CHARACTERS = 20_000  # whose n-grams are sorted at once, so that they stay in the CPU's cache


def chunks(texts: list[str], characters: int = _CHARACTERS) -> list[slice]:
    if texts and sum(map(len, texts)) + 2 * len(texts) < characters:
        return [slice(0, len(texts))]
    ends = np.cumsum([len(text) + 2 for text in texts], dtype=int) // characters
    edges = [*np.flatnonzero(np.diff(ends, prepend=-1)), len(texts)]
    return [slice(start, end) for start, end in pairwise(edges)]


def count_ngrams(texts: list[str], longest: int, shortest: int = 1) -> sparse.csr_array:
    """Posts x hashes, for n-grams of `shortest` to `longest` characters."""
    parts = [_count(texts[part], longest, shortest) for part in chunks(texts)]
    return parts[0] if len(parts) == 1 else sparse.vstack(parts, "csr")


def _count(texts: list[str], longest: int, shortest: int) -> sparse.csr_array:
    padded = [f" {text.lower()} " for text in texts]
    characters = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32).astype(np.uint64)
    post = np.repeat(np.arange(len(texts), dtype=np.uint64), [len(text) for text in padded])
    hashes = np.zeros_like(characters)
    keys = [np.empty(0, np.uint64)]
    for extra in range(min(longest, len(characters))):
        starts = len(characters) - extra
        hashes = (hashes[:starts] + characters[extra:] + np.uint64(1)) * _MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
        if extra + 1 >= shortest:
            key = post[:starts] << _HASH_BITS | hashes >> _HASH_BITS
            keys.append(key[post[:starts] == post[extra:]])
    unique, counts = np.unique(np.concatenate(keys), return_counts=True)
    row_starts = np.searchsorted(unique >> _HASH_BITS, np.arange(len(texts) + 1, dtype=np.uint64))
    columns = unique.astype(np.uint32).astype(np.int64)
    shape = (len(texts), 2 ** int(_HASH_BITS))
    return sparse.csr_array((counts.astype(np.float32), columns, row_starts), shape)
