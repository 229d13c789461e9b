"""`tailfold serve` against `tailfold predict` and a plain FastAPI app, or under too much load.

python benchmarks/serving.py speed MODEL POSTS.parquet
python benchmarks/serving.py overload MODEL POSTS.parquet --seconds 300

The posts need `text` and `language`. The clients run here, on the servers' cores.
"""

import argparse
import asyncio
import json
import socket
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import psutil

CLIENTS, ROUNDS, PLAIN_POSTS = 32, 2, 64
Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@contextmanager
def started(*command: str | Path) -> Iterator[tuple[int, psutil.Process]]:
    """A server that prints its port when it is ready."""
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield int(server.stdout.readline().rpartition(":")[2]), psutil.Process(server.pid)
        finally:
            server.terminate()


def ours(model: Path) -> Any:
    main = "from tailfold.cli import main; main()"
    return started("-c", main, "serve", "--model", model, "--port", "0")


def plain(model: Path) -> None:
    """The usual few lines: the whole encoder with an untrained head, and a post at a time."""
    import uvicorn
    from fastapi import FastAPI
    from transformers import pipeline

    members = [json.loads(path.read_bytes()) for path in model.glob("members/*/member.json")]
    [settings] = [each["settings"] for each in members if "model" in each["settings"]]
    classify, app = pipeline("text-classification", settings["model"], device="cpu"), FastAPI()
    cut = {"truncation": True, "max_length": settings["max_length"]}

    @app.post("/predict")
    def predict(request: dict[str, Any]) -> Any:
        return classify(request["texts"], top_k=None, **cut)

    classify("Ready?", **cut)
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"at :{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def requests_for(posts: pd.DataFrame) -> list[bytes]:
    head = b"POST /predict HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    bodies = [
        json.dumps({"texts": [post.text], "languages": post.language}).encode()
        for post in posts.itertuples()
    ]
    return [head + b"content-length: %d\r\n\r\n%b" % (len(body), body) for body in bodies]


async def ask(connection: Connection, request: bytes) -> int:
    """The status. By hand, since an HTTP library would take as long as the server does."""
    reader, writer = connection
    writer.write(request)
    head = await reader.readuntil(b"\r\n\r\n")
    await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
    return int(head.split()[1])


async def in_turn(port: int, requests: list[bytes], clients: int = CLIENTS) -> list[float]:
    """Each client waits for its answer before it sends again. Returns the requests' seconds."""
    waiting, seconds = iter(requests), []

    async def client() -> None:
        connection = await asyncio.open_connection("127.0.0.1", port)
        for request in waiting:
            start = time.perf_counter()
            assert await ask(connection, request) == 200
            seconds.append(time.perf_counter() - start)
        connection[1].close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return seconds


def rate(port: int, requests: list[bytes]) -> float:
    start = time.perf_counter()
    asyncio.run(in_turn(port, requests))
    return len(requests) / (time.perf_counter() - start)


def speed(folder: Path, posts: pd.DataFrame) -> None:
    import tailfold
    from tailfold.model.labelling import label_file
    from tailfold.startup import collect_less

    collect_less()
    requests, model, rates = requests_for(posts), tailfold.load(folder), defaultdict(list)
    files = model.card.files.model_copy(update={"text": "text", "language": "language"})
    with (
        ours(folder) as (port, _),
        started(__file__, "plain", folder) as (plain_port, _),
        TemporaryDirectory() as scratch,
    ):
        posts.to_parquet(source := Path(scratch, "in.parquet"))
        model.score(posts[:128]), rate(port, requests[:128]), rate(plain_port, requests[:CLIENTS])
        for n in range(ROUNDS):
            start = time.perf_counter()
            label_file(model, source, Path(scratch, f"{n}.parquet"), files, None)
            rates["predict"].append(len(posts) / (time.perf_counter() - start))
            rates["serve"].append(rate(port, requests))
            rates["plain app"].append(rate(plain_port, requests[n::ROUNDS][:PLAIN_POSTS]))
        alone = np.median(asyncio.run(in_turn(port, requests[:100], clients=1)))
    served = np.median(rates["serve"])
    for name, found in rates.items():
        each = ", ".join(f"{value:.0f}" for value in found)
        print(f"{name}: {each} posts/s; serve has {served / np.median(found):.2f} times that")
    print(f"a single client waits {1000 * alone:.0f} ms")


async def flood(
    port: int, requests: list[bytes], per_second: float, seconds: int, log: Any
) -> None:
    """Sends on schedule, whether or not earlier requests have been answered."""
    idle: list[Connection] = []
    outcomes, waits = Counter[object](), defaultdict[object, list[float]](list)

    async def one(request: bytes) -> None:
        start = time.perf_counter()
        try:
            while idle and idle[-1][0].at_eof():  # the server closes what is long unused
                idle.pop()[1].close()
            connection = idle.pop() if idle else await asyncio.open_connection("127.0.0.1", port)
            outcome: object = await asyncio.wait_for(ask(connection, request), 120)
            idle.append(connection)
        except (OSError, EOFError) as error:
            outcome = type(error).__name__
        outcomes[outcome] += 1
        waits[outcome].append(time.perf_counter() - start)

    source = cycle(requests)
    async with asyncio.TaskGroup() as group:
        for tick in range(1, 20 * seconds + 1):
            due = time.perf_counter() + 0.05
            for _ in range(int(per_second * tick / 20) - int(per_second * (tick - 1) / 20)):
                group.create_task(one(next(source)))
            await asyncio.sleep(due - time.perf_counter())
            if tick % (2 * seconds) == 0:
                log(tick // 20, dict(outcomes))
    for outcome, found in waits.items():
        median, high = np.percentile(found, [50, 99])
        print(f"{outcome}: {len(found):,} requests; {median:.3f} s, or {high:.3f} s for 99%")


def overload(folder: Path, posts: pd.DataFrame, seconds: int) -> None:
    requests = requests_for(posts)
    with ours(folder) as (port, server):
        rate(port, requests[:64])
        capacity, start = rate(port, requests[64:256]), time.perf_counter()
        print(f"it takes {capacity:.0f} posts/s, and gets {10 * capacity:.0f}")

        def log(due: int, outcomes: dict[object, int]) -> None:
            used, now = server.memory_info(), time.perf_counter() - start
            memory = (used.rss - used.shared) / 1e6  # without the mapped weights
            print(f"{due} s of load after {now:.0f} s: {memory:,.0f} MB; {outcomes}", flush=True)

        asyncio.run(flood(port, requests, 10 * capacity, seconds, log))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("what", choices=["speed", "overload", "plain"])
parser.add_argument("model", type=Path)
parser.add_argument("posts", type=Path, nargs="?")
parser.add_argument("--most", type=int, default=4096, help="posts")
parser.add_argument("--seconds", type=int, default=300)

if __name__ == "__main__":
    given = parser.parse_args()
    if given.what == "plain":
        plain(given.model)
    else:
        table = pd.read_parquet(given.posts, columns=["text", "language"])
        table = table.sample(frac=1, random_state=0, ignore_index=True)[: given.most]
        if given.what == "speed":
            speed(given.model, table)
        else:
            overload(given.model, table, given.seconds)
