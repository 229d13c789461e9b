"""TF-IDF over character n-grams.

N-grams are hashed with array arithmetic, many times faster than slicing strings in Python.
"""

import numpy as np
from scipy import sparse

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HASH_BITS = np.uint64(32)


def count_ngrams(texts: list[str], longest: int) -> sparse.csr_array:
    """Posts x hashes, for n-grams of 1 to `longest` characters."""
    padded = [f" {text.lower()} " for text in texts]
    characters = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32).astype(np.uint64)
    post = np.repeat(np.arange(len(texts), dtype=np.uint64), [len(text) for text in padded])
    hashes = np.zeros_like(characters)
    keys = []
    for extra in range(min(longest, len(characters))):
        starts = len(characters) - extra
        hashes = (hashes[:starts] + characters[extra:] + np.uint64(1)) * _MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
        key = post[:starts] << _HASH_BITS | hashes >> _HASH_BITS
        keys.append(key[post[:starts] == post[extra:]])
    unique, counts = np.unique(np.concatenate(keys), return_counts=True)
    row_starts = np.searchsorted(unique >> _HASH_BITS, np.arange(len(texts) + 1, dtype=np.uint64))
    columns = unique.astype(np.uint32).astype(np.int64)
    shape = (len(texts), 2 ** int(_HASH_BITS))
    return sparse.csr_array((counts.astype(np.float32), columns, row_starts), shape)


def fit_vocabulary(counts: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The sorted hashes that occur in two or more posts, and their IDF."""
    hashes, posts = np.unique(counts.indices.astype(np.uint32), return_counts=True)
    keep = posts >= min(2, counts.shape[0])  # never empty: every post has the padding space
    idf = np.log((1 + counts.shape[0]) / (1 + posts[keep])) + 1
    return hashes[keep], idf.astype(np.float32)


def tfidf(counts: sparse.csr_array, vocabulary: np.ndarray, idf: np.ndarray) -> sparse.csr_array:
    """Rows of unit length, with one column per n-gram of the vocabulary."""
    hashes = counts.indices.astype(np.uint32)
    column = np.searchsorted(vocabulary, hashes).clip(max=len(vocabulary) - 1)
    known = vocabulary[column] == hashes
    values = (1 + np.log(counts.data[known])) * idf[column[known]]
    row_starts = np.concatenate([[0], np.cumsum(known)])[counts.indptr]
    parts = (values, column[known].astype(np.int32), row_starts.astype(np.int32))
    features = sparse.csr_array(parts, (counts.shape[0], len(vocabulary)))
    features.data /= np.repeat(np.sqrt(features.power(2).sum(axis=1)), np.diff(row_starts))
    return features
