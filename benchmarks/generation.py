"""Generation against a mock server: its speed without a limit, or with `limits`, under one."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from fake_llm import LIMITS, REFUSALS, FakeLlm, RateLimit, failure, near_copy
from helpers import ask_for

REQUESTS, SECONDS = 1000, 0.5
LIMITED_REQUESTS, PER_MINUTE, LIMITED_SECONDS = 200, 40, 2


def without_a_limit() -> None:
    with FakeLlm() as server, TemporaryDirectory() as saved:
        server.answer = lambda prompt: time.sleep(SECONDS) or near_copy(prompt)
        for run in ("first run", "with the replies saved"):
            start = time.perf_counter()
            ask_for(server.url, Path(saved), range(REQUESTS))
            took = time.perf_counter() - start
            print(f"{run}: {took:.1f} s, {REQUESTS * SECONDS / took:.0f} times as fast as in turn")


def under_a_limit(kind: str, says_when: bool) -> str:
    """A row of the table. Every tenth post is refused, in each provider's shape in turn."""
    limit, refusals = RateLimit(kind, PER_MINUTE, time.monotonic), list(REFUSALS.values())

    def answer(prompt: str) -> tuple:
        if wait := limit.wait():
            return *failure(429), str(ceil(wait)) if says_when else ""
        time.sleep(LIMITED_SECONDS)
        if int(prompt) % 10 == 0:
            return refusals[int(prompt) // 10 % len(refusals)]
        return near_copy(prompt)

    with FakeLlm() as server, TemporaryDirectory() as saved:
        server.answer, start = answer, time.perf_counter()
        replies = ask_for(server.url, Path(saved), range(LIMITED_REQUESTS))
        took = time.perf_counter() - start
    refused = sum(reply.finish_reason == "content_filter" for reply in replies)
    ratio = took / (60 * LIMITED_REQUESTS / PER_MINUTE)
    cells = [kind, "yes" if says_when else "no", f"{took:.0f}", f"{ratio:.2f}", refused]
    return "| " + " | ".join(map(str, [*cells, len(server.requests) - len(replies)])) + " |"


if sys.argv[1:] == ["limits"]:
    cases = [(kind, says_when) for kind in LIMITS for says_when in (True, False)]
    with ThreadPoolExecutor(len(cases)) as pool:
        rows = list(pool.map(under_a_limit, *zip(*cases, strict=True)))
    print("| limit | `Retry-After` | seconds | of the time allowed | refused | 429s |")
    print("| --- " * 6 + "|", *rows, sep="\n")
else:
    without_a_limit()
