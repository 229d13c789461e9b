"""TF-IDF over character n-grams."""

import numpy as np
import pandas as pd
from scipy import sparse


def fit_vocabulary(counts: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The sorted hashes that occur in two or more posts, and their IDF."""
    hashes, posts = np.unique(counts.indices.astype(np.uint32), return_counts=True)
    keep = posts >= min(2, counts.shape[0])  # never empty: every post has the padding space
    idf = np.log((1 + counts.shape[0]) / (1 + posts[keep])) + 1
    return hashes[keep], idf.astype(np.float32)


def weighted(counts: sparse.csr_array, vocabulary: pd.Index, idf: np.ndarray) -> sparse.csr_array:
    """One column per n-gram of the vocabulary."""
    column = vocabulary.get_indexer(counts.indices.astype(np.uint32))
    known = column >= 0
    row_starts = np.concatenate([[0], np.cumsum(known)])[counts.indptr]
    column = column[known].astype(np.int32)
    values = (1 + np.log(counts.data[known])) * idf[column]
    parts = (values, column, row_starts.astype(np.int32))
    return sparse.csr_array(parts, (counts.shape[0], len(vocabulary)))


def lengths(features: sparse.csr_array) -> np.ndarray:
    """Of rows that are not empty."""
    return np.asarray(np.sqrt(np.add.reduceat(features.data**2, features.indptr[:-1])))


def tfidf(counts: sparse.csr_array, vocabulary: pd.Index, idf: np.ndarray) -> sparse.csr_array:
    """`weighted`, with rows of unit length."""
    features = weighted(counts, vocabulary, idf)
    features.data /= np.repeat(lengths(features), np.diff(features.indptr))
    return features
