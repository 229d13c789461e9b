"""Jobs on a Ray cluster. Ray runs a job again, elsewhere, if its worker or node dies."""

import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from tailfold.errors import UserError
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.sources import model_files
from tailfold.members.workers import Run, Work

try:
    import ray
except ImportError:
    raise UserError("TAILFOLD_RAY_ADDRESS needs the ray extra: pip install ray") from None


@contextmanager
def cluster(address: str, pretrained: Pretrained) -> Iterator[Run]:
    # The workers run this copy of tailfold, whichever one they have installed.
    code = {"py_modules": [str(files("tailfold"))], "excludes": ["__pycache__"]}
    try:
        # Ray itself would try a cluster that is down for many minutes.
        if (head := urlsplit("//" + address.removeprefix("ray://"))).port:
            socket.create_connection((head.hostname, head.port), timeout=10).close()
        ray.init(address, runtime_env=code, logging_level=logging.ERROR)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise UserError(f"cannot join the Ray cluster at TAILFOLD_RAY_ADDRESS ({error})") from None
    local = Path(pretrained.name)
    contents = {p.name: p.read_bytes() for p in model_files(local)} if local.is_dir() else {}
    folder = ray.put(contents)
    cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    # A job takes a GPU or, where there are none, a whole node of the smallest size.
    needs: dict[str, Any] = {"num_cpus": min(filter(None, cores), default=1)}
    if ray.cluster_resources().get("GPU"):
        # A process stays on the first card that it uses, so each job gets a new one.
        needs = {"num_gpus": 1, "max_calls": 1}
    remote = ray.remote(**needs)(_on_worker)

    def run(work: Work, jobs: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        places = {remote.remote(work, pretrained, folder, job): at for at, job in enumerate(jobs)}
        while places:
            (done,), _ = ray.wait(list(places))
            yield places.pop(done), ray.get(done)

    try:
        yield run
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except ray.exceptions.RayError as error:
        raise UserError(f"Ray gave up on a job; finished ones are kept ({error})") from None
    finally:
        ray.shutdown()


def _on_worker(work: Work, pretrained: Pretrained, folder: dict[str, bytes], job: Any) -> Any:
    if folder:
        copy = Path(_scratch(str(pretrained.revision)).name)
        for name, content in folder.items():
            if not (copy / name).exists():
                (copy / name).write_bytes(content)
        pretrained = replace(pretrained, name=str(copy))
    return work(pretrained, job)


@cache
def _scratch(revision: str) -> TemporaryDirectory[str]:
    return TemporaryDirectory(revision[:8])
