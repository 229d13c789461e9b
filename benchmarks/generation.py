"""1,000 requests to a local server that takes 0.5 s a reply, against the time of one at a time."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from fake_llm import FakeLlm, near_copy
from helpers import ask_for

REQUESTS, SECONDS = 1000, 0.5

with FakeLlm() as server, TemporaryDirectory() as saved:
    server.answer = lambda prompt: time.sleep(SECONDS) or near_copy(prompt)
    for run in ("first run", "with the replies saved"):
        start = time.perf_counter()
        ask_for(server.url, Path(saved), range(REQUESTS))
        took = time.perf_counter() - start
        print(f"{run}: {took:.1f} s, {REQUESTS * SECONDS / took:.0f} times as fast as one by one")
