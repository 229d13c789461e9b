"""Running a model over posts, without gradients."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.hardware import Hardware, require_finite
from tailfold.members.encoder.threads import parallel_map

T = TypeVar("T")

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
    """The output of `model(ids)` for each of `rows`, which are in rising order. It is finite."""
    batches, outputs = [], []
    for batch, output in in_batches(partial(map, model), tokens, rows, hardware):
        batches.append(batch)
        outputs.append(output)
        done(batch)
    result = torch.cat(outputs).cpu()[np.argsort(np.concatenate(batches))]
    return require_finite(
        result, f"a model's output is not finite ({hardware}); its weights are damaged or diverged"
    )


def in_batches(
    model: Callable[[list[Tensor]], Iterable[T]],
    tokens: Tokens,
    rows: np.ndarray,
    hardware: Hardware,
) -> Iterator[tuple[np.ndarray, T]]:
    """Each batch's rows, and the model's output. It is given the ids of small batches together.

    On a CPU each core takes whole batches, which is half as fast again as sharing each product.
    """
    workers = min(torch.get_num_threads(), _MOST_WORKERS, len(rows)) if hardware.is_cpu else 1
    budget = _CPU_TOKENS if hardware.is_cpu else _GPU_TOKENS
    batches = tokens.by_length(rows, budget)
    if workers > 1:  # the last ones are halved, so that the cores end together
        halves = (half for batch in batches[-workers:] for half in np.array_split(batch, 2))
        batches[-workers:] = [half for half in halves if len(half)]
    sizes = np.array([tokens.lengths[batch].sum() for batch in batches])
    loads = np.zeros(workers * max(1, sizes.sum() // (workers * budget)), int)
    packs: list[list[np.ndarray]] = [[] for _ in loads]
    for place in np.argsort(-sizes, kind="stable"):
        packs[lightest := loads.argmin()].append(batches[place])
        loads[lightest] += sizes[place]

    def run(pack: list[np.ndarray]) -> list[tuple[np.ndarray, T]]:
        with torch.no_grad():
            outputs = model([tokens.batch(batch, hardware.device).ids for batch in pack])
            return list(zip(pack, outputs, strict=True))

    with parallel_map(workers) as mapped:
        yield from chain.from_iterable(mapped(run, filter(None, packs)))
