"""Where folds and embedding shards run: here, on this machine's GPUs, or on a Ray cluster.

The choice is the machine's and not the experiment's, so it comes from the environment.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from tailfold.errors import UserError
from tailfold.members.encoder.hardware import cuda_devices
from tailfold.members.encoder.pretrained import Pretrained

# A job is plain data, and so is its result: a worker may share no disk with us.
Work = Callable[[Pretrained, Any], Any]
# Yields each job's place and result, as soon as it is done.
Run = Callable[[Work, Sequence[Any]], Iterator[tuple[int, Any]]]


@contextmanager
def workers(pretrained: Pretrained) -> Iterator[Run]:
    count = os.environ.get("TAILFOLD_WORKERS") or str(cuda_devices() or 1)
    if not count.isdecimal() or int(count) < 1:
        raise UserError(f'TAILFOLD_WORKERS is "{count}"; give a number of processes')
    if address := os.environ.get("TAILFOLD_RAY_ADDRESS"):
        from tailfold.members.workers.cluster import cluster

        with cluster(address, pretrained) as run:
            yield run
    elif int(count) > 1:
        from tailfold.members.workers.processes import processes

        with processes(int(count), pretrained) as run:
            yield run
    else:
        yield partial(_here, pretrained)


def _here(pretrained: Pretrained, work: Work, jobs: Sequence[Any]) -> Iterator[tuple[int, Any]]:
    return enumerate(work(pretrained, job) for job in jobs)
