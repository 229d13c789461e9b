"""A process for each of this machine's GPUs, or for a share of its cores."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing import get_context
from multiprocessing.connection import Connection, wait
from threading import Thread
from typing import Any

import torch

from tailfold.errors import UserError
from tailfold.members.encoder.hardware import cuda_devices
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.workers import Run, Work


@contextmanager
def processes(count: int, pretrained: Pretrained) -> Iterator[Run]:
    context = get_context("spawn")  # CUDA does not survive a fork
    lifeline, ours = context.Pipe(duplex=False)
    start = (context.Value("i", 0), max(1, torch.get_num_threads() // count), lifeline)
    pool = ProcessPoolExecutor(count, context, _begin, start)

    def run(work: Work, jobs: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        places = {pool.submit(work, pretrained, job): place for place, job in enumerate(jobs)}
        for done in as_completed(places):
            yield places.pop(done), done.result()

    try:
        yield run
    except BrokenProcessPool:
        raise UserError(
            "a worker died, most often for lack of memory; "
            "lower TAILFOLD_WORKERS or the member's batch_size"
        ) from None
    except BaseException:
        ours.close()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(started: Any, threads: int, lifeline: Connection) -> None:
    with started.get_lock():
        number = started.value
        started.value += 1
    if gpus := cuda_devices():
        torch.cuda.set_device(number % gpus)
    torch.set_num_threads(threads)
    Thread(target=_end_with, args=(lifeline,), daemon=True).start()


def _end_with(lifeline: Connection) -> None:
    """A stage that has failed or was killed must not leave its workers holding the GPUs."""
    wait([lifeline])
    os._exit(1)
