"""A race in which the contenders take turns, so that a noisy machine slows them all alike."""

import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any

import torch

from tailfold.members.encoder.hardware import Hardware

HARDWARE = Hardware.best()


@dataclass
class Result:
    seconds: float = 0
    progress: float = 0
    peak_gb: float = 0


class Clock:
    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._start = pipe, time.perf_counter()

    def lap(self, progress: float, weight: float = 1) -> None:
        """Count the time since the last lap `weight` times, then wait for the next turn."""
        if HARDWARE.device.type == "cuda":
            torch.cuda.synchronize()
            peak = torch.cuda.max_memory_allocated()
        elif HARDWARE.device.type == "mps":
            torch.mps.synchronize()
            peak = torch.mps.driver_allocated_memory()
        else:
            unit = 1 if sys.platform == "darwin" else 1024
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        self._pipe.send((weight * (time.perf_counter() - self._start), progress, peak / 1e9))
        self._pipe.recv()
        self._start = time.perf_counter()


def race(contenders: dict[str, Callable[[Clock], Any]]) -> dict[str, Result]:
    """Each has a process of its own. The one that is furthest behind goes next."""
    context, pipes, processes = get_context("spawn"), {}, []
    results = {name: Result() for name in contenders}
    for name, contender in contenders.items():
        pipes[name], theirs = context.Pipe()
        processes.append(context.Process(target=_run, args=(contender, theirs), daemon=True))
        processes[-1].start()
        theirs.close()
    for pipe in pipes.values():
        pipe.recv()  # the first lap, which is the set-up
    while running := [name for name in results if results[name].progress < 1]:
        name = min(running, key=lambda name: results[name].progress)
        pipes[name].send(None)
        seconds, results[name].progress, results[name].peak_gb = pipes[name].recv()
        results[name].seconds += seconds
    for process in processes:
        process.kill()
        process.join()
    return results


def _run(contender: Callable[[Clock], Any], pipe: Connection) -> None:
    contender(Clock(pipe))
