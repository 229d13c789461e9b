"""Stored weights take a byte each, in mu-law, so that small ones keep their precision."""

import numpy as np

_MU = 255
_PER_LOG = np.float32(127 / np.log1p(_MU))
_CODES = np.arange(256, dtype=np.uint8).view(np.int8).astype(np.float32)
_SHARES = np.sign(_CODES) * np.expm1(np.abs(_CODES) / _PER_LOG) / _MU  # of the largest, by byte


def encoded(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """`arrays["weights"]` are (folds, n-grams, labels)."""
    weights = arrays["weights"].swapaxes(0, 1).astype(np.float32, order="C", copy=False)
    sizes = np.abs(weights)
    # Each fold has its own, or a post's label would reach the fold that holds the post out.
    largest = sizes.max(axis=0).clip(min=1e-12)  # (folds, labels)
    sizes *= _MU / largest
    np.log1p(sizes, out=sizes)
    sizes *= _PER_LOG
    codes = np.copysign(np.rint(sizes, out=sizes), weights, out=sizes).astype(np.int8)
    return arrays | {"weights": codes, "largest": largest}


def decoded(stored: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """What `encoded` was given, to that precision. Release 0.2 stored weights in fp16."""
    arrays = dict(stored)
    if "largest" in arrays:
        weights = _SHARES[arrays["weights"].view(np.uint8)]
        weights *= arrays.pop("largest")
        arrays["weights"] = weights.swapaxes(0, 1)
    return arrays
