"""A model's size, loading time and scores, before and after `tailfold export`.

python benchmarks/export.py MODEL EXPORTED GOLD.parquet [--before SRC]

GOLD has `text`, `language`, `group` and the labels' columns. With --before, MODEL is also opened by
the tailfold in SRC, such as an earlier release's src/.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from huggingface_hub import hf_hub_download

from tailfold.evaluation.bootstrap import by_task, interval, resampled
from tailfold.model.card import Card
from tailfold.tasks import Tasks

# From a new process's first line, so with every import.
LOAD = """
import sys, time
start = time.perf_counter()
from tailfold.startup import collect_less
collect_less()  # as the commands do
import tailfold
model = tailfold.load(sys.argv[1])
loaded = time.perf_counter()
model.predict(["A first post"], "en")
print(loaded - start, time.perf_counter() - start)
"""
SCORE = """
import sys, pandas as pd, tailfold
found = tailfold.load(sys.argv[1]).score(pd.read_parquet(sys.argv[2], columns=["text", "language"]))
both = {"labels": found.labels, "probabilities": found.probabilities}
pd.concat(both).to_parquet(sys.argv[3])
"""


def megabytes(folder: Path) -> float:
    """With the weights that it would download."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    for path in folder.glob("members/*/member.json"):
        member = json.loads(path.read_bytes())
        if "model" in member["settings"] and not path.with_name("pretrained").exists():
            name, options = member["settings"]["model"], {"revision": member["revision"]}
            files.append(Path(hf_hub_download(name, "model.safetensors", **options)))
    return sum(path.stat().st_size for path in files) / 1e6


def run(code: str, folder: Path, source: Path | None, *arguments: Path) -> str:
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    command = [sys.executable, "-c", code, folder, *arguments]
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path)
parser.add_argument("exported", type=Path)
parser.add_argument("gold", type=Path, nargs="?", help="without it, nothing is scored")
parser.add_argument("--before", type=Path)
parser.add_argument("--rounds", type=int, default=3, help="of loading")
given = parser.parse_args()
models = {"model": (given.model, None), "exported": (given.exported, None)}
if given.before:
    models = {"before": (given.model, given.before), **models}

times = {name: [] for name in models}
for _ in range(given.rounds):
    for name, model in models.items():
        times[name].append(list(map(float, run(LOAD, *model).split())))
first = None
for name, (folder, _) in models.items() if given.rounds else []:
    seconds = np.median(times[name], axis=0)
    first = seconds if first is None else first
    load, answer = (f"{s:.1f} s ({s / f:.2f})" for s, f in zip(seconds, first, strict=True))
    print(f"{name}: {megabytes(folder):,.0f} MB; loaded in {load}; first answer after {answer}")

if given.gold:
    tasks, gold, found = Tasks(Card.read(given.model).tasks), pd.read_parquet(given.gold), []
    for name in ("model", "exported"):
        with TemporaryDirectory() as scratch:
            run(SCORE, *models[name], given.gold, output := Path(scratch, "found.parquet"))
            found.append(pd.read_parquet(output).astype(float).set_axis(tasks.columns, axis=1))
    draws = resampled(gold, [each.loc["labels"] for each in found], tasks)
    for task, (before, after) in by_task(draws, tasks).items():
        change = "{:+.4f} ({:+.4f} to {:+.4f})".format(*interval(after - before))
        print(f"{task}: macro-F1 {before[0]:.4f}; exported {change}")
    change = (found[0] - found[1]).abs().groupby(level=0).mean().mean(axis=1)
    print(
        f"{change['labels']:.2%} of labels change; probabilities by {change['probabilities']:.4f}"
    )
