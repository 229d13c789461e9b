"""Folds and embedding shards in other processes, and on a Ray cluster."""

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pytest
import torch
from helpers import embed, toy_posts, train_member
from repos import BIN

from tailfold.errors import UserError
from tailfold.members import kinds
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.finetune import Finetune
from tailfold.members.frozen import Encoder
from tailfold.members.workers import workers

POSTS = toy_posts(60)
TOKEN = token_hex()  # one for all tests, since Ray reads it once in a process
LOOPBACK = "127.0.0.2"  # Ray swaps 127.0.0.1 for the machine's own address
TWO_GPUS = [
    pytest.mark.cuda,
    pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs 2 GPUs"),
]


def train(model, folder, **changes):
    settings = Finetune(kind="finetune", model=model, folds=2, epochs=1, **changes)
    return train_member(settings, POSTS, folder)


@pytest.mark.parametrize("count", ["2", pytest.param("", marks=TWO_GPUS)])
@pytest.mark.slow
def test_folds_in_two_processes_agree_with_one(tiny_model, tmp_path, monkeypatch, count):
    monkeypatch.setenv("TAILFOLD_WORKERS", "1")
    here = train(tiny_model, tmp_path / "here")
    monkeypatch.setenv("TAILFOLD_WORKERS", count)
    np.testing.assert_allclose(train(tiny_model, tmp_path / "apart"), here, atol=0.01)


def test_a_wrong_number_of_workers_is_named(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("TAILFOLD_WORKERS", "all")
    with pytest.raises(UserError, match='TAILFOLD_WORKERS is "all"'):
        train(tiny_model, tmp_path)


def test_a_cluster_that_is_down_is_named(tiny_model, tmp_path, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("TAILFOLD_RAY_ADDRESS", f"127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(UserError, match="cannot join the Ray cluster at TAILFOLD_RAY_ADDRESS"):
            train(tiny_model, tmp_path)


@pytest.fixture
def cluster(request, monkeypatch, tmp_path):
    """The address of two nodes on loopback. Its parameter is how many GPUs each claims to have."""
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", TOKEN)
    # Without this file, the head asks cloud metadata addresses where it is, even with stats off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    address, nodes = f"{LOOPBACK}:{port}", []
    environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "HOME": str(tmp_path)}
    shared = [
        "--block",
        "--num-cpus=1",
        f"--num-gpus={getattr(request, 'param', 0)}",
        f"--node-ip-address={LOOPBACK}",
        "--object-store-memory=100000000",
    ]
    with TemporaryDirectory() as scratch:  # pytest's own paths are too long for a socket
        head = ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={scratch}"]
        try:
            for role in (head, [f"--address={address}"]):
                log = Path(scratch, f"{len(nodes)}.log")
                with log.open("w") as file:
                    nodes.append(
                        psutil.Popen(
                            [BIN / "ray", "start", *shared, *role],
                            cwd=scratch,
                            env=environment | {"PYTHONUNBUFFERED": "1"},
                            stdout=file,
                            stderr=subprocess.STDOUT,
                        )
                    )
                deadline = time.monotonic() + 120
                while "Ray runtime started" not in log.read_text():
                    assert nodes[-1].poll() is None and time.monotonic() < deadline, log.read_text()
                    time.sleep(0.2)
            yield address
        finally:
            for node in filter(psutil.Process.is_running, nodes):
                for process in [node, *node.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()


@pytest.mark.slow
def test_a_cluster_gives_the_same_results_and_outlives_a_worker(
    tiny_model, tmp_path, monkeypatch, cluster
):
    def dies_once(pretrained, marker):
        import ray

        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        # Neither the model nor the code comes from our disk's paths.
        assert pretrained.name != tiny_model and "runtime_resources" in kinds.__file__
        return [node["NodeManagerAddress"] for node in ray.nodes()]

    texts, encoder = POSTS["text"].tolist(), Encoder(model=tiny_model)
    here = (
        train(tiny_model, tmp_path / "here"),
        embed(encoder, texts, tmp_path / "a").of(texts).vectors,
    )
    monkeypatch.setenv("TAILFOLD_RAY_ADDRESS", cluster)
    np.testing.assert_allclose(train(tiny_model, tmp_path / "there"), here[0], atol=0.01)
    np.testing.assert_allclose(
        embed(encoder, texts, tmp_path / "b").of(texts).vectors, here[1], atol=0.01
    )
    with workers(Pretrained.find(tiny_model)) as run:
        assert list(run(dies_once, [tmp_path / "died"])) == [(0, [LOOPBACK] * 2)]


@pytest.mark.parametrize("cluster", [1], indirect=True)
@pytest.mark.slow
def test_no_process_in_a_cluster_serves_a_second_job_on_a_gpu(monkeypatch, cluster):
    """It would stay on its first card, whichever one Ray gave it next."""
    monkeypatch.setenv("TAILFOLD_RAY_ADDRESS", cluster)
    with workers(Pretrained("never/loaded", "")) as run:
        processes = {pid for _, pid in run(lambda *_: os.getpid(), range(3))}
    assert len(processes) == 3
