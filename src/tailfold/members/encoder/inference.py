"""Running a model over posts, without gradients."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.hardware import Hardware, require_finite

# Tokens in a batch. Small ones stay in a CPU's cache; a GPU needs large ones to be kept busy.
_CPU_TOKENS, _GPU_TOKENS = 512, 16384
_MOST_WORKERS = 16  # more would queue for Python's interpreter lock


def infer(
    model: Callable[[Tensor], Tensor],
    tokens: Tokens,
    rows: np.ndarray,
    hardware: Hardware,
    done: Callable[[np.ndarray], object],
) -> Tensor:
    """The output of `model(ids)` for each of `rows`, which are in rising order. It is finite.

    On a CPU each core takes whole batches, which is half as fast again as sharing each product.
    """
    workers = min(torch.get_num_threads(), _MOST_WORKERS, len(rows)) if hardware.is_cpu else 1
    batches = tokens.by_length(rows, _CPU_TOKENS if hardware.is_cpu else _GPU_TOKENS)
    if workers > 1:  # the last ones are halved, so that the cores end together
        halves = (half for batch in batches[-workers:] for half in np.array_split(batch, 2))
        batches[-workers:] = [half for half in halves if len(half)]

    def run(batch: np.ndarray) -> Tensor:
        with torch.no_grad():
            return model(tokens.batch(batch, hardware.device).ids)

    outputs = []
    with _parallel_map(workers) as mapped:
        for batch, output in zip(batches, mapped(run, batches), strict=True):
            outputs.append(output)
            done(batch)
    result = torch.cat(outputs).cpu()[np.argsort(np.concatenate(batches))]
    return require_finite(
        result, f"a model's output is not finite ({hardware}); its weights are damaged or diverged"
    )


@contextmanager
def _parallel_map(workers: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` whose threads divide the cores."""
    if workers == 1:  # a new thread would forget the current GPU, and its libraries' plans
        yield map
        return
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(workers, "infer", torch.set_num_threads, (threads // workers,))
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
