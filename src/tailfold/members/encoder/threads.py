"""Giving each core a job of its own."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def parallel_map(workers: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` whose threads divide the cores."""
    if workers == 1:  # a new thread would forget the current GPU, and its libraries' plans
        yield map
        return
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(workers, "torch", torch.set_num_threads, (threads // workers,))
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
