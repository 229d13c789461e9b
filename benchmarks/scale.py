"""How the `ngram` recipe grows with the data: POLAR, ten times POLAR, and a million predictions.

    python benchmarks/scale.py POLAR WORK [TIMES...]

The further posts are each a real post's words, shuffled, with a quarter taken from another.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from inputs import POLAR

from tailfold.data.grouping import Grouping
from tailfold.data.reading import read_split

PREDICTED = 1_000_000


def grown(posts: pd.DataFrame, size: int) -> pd.DataFrame:
    rng, words = np.random.default_rng(0), [text.split(" ") for text in posts["text"]]
    rows = np.arange(size) % len(posts)
    texts = posts["text"].tolist()[:size]
    for row, other in zip(rows[len(texts) :], rng.integers(len(posts), size=size), strict=False):
        own, theirs = words[row], words[other]
        mixed = own[len(own) // 4 :] + theirs[: len(theirs) // 4] + [str(len(texts))]
        texts.append(" ".join(mixed[place] for place in rng.permutation(len(mixed))))
    return posts.iloc[rows].assign(id=range(size), text=texts)


def timed(folder: Path, *command: object) -> tuple[float, float]:
    """Seconds, and the peak gigabytes of all its processes together."""
    start, peak = time.perf_counter(), 0
    with (folder / "log.txt").open("a") as log:
        process = psutil.Popen(
            [*map(str, command)], cwd=folder, stdout=log, stderr=subprocess.STDOUT, process_group=0
        )
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                # By group, since the stages are not DVC's children.
                family = [p for p in psutil.process_iter() if os.getpgid(p.pid) == process.pid]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.2)
    if process.returncode:
        sys.exit(f"{command} failed; see {folder / 'log.txt'}")
    return time.perf_counter() - start, peak / 1e9


def train(polar: Path, work: Path, times: int) -> None:
    for path in polar.glob("*/*.csv"):
        posts, copy = pd.read_csv(path), work / f"data{times}" / path.relative_to(polar)
        copy.parent.mkdir(parents=True, exist_ok=True)
        grown(posts, times * len(posts)).to_csv(copy, index=False)
    labels = [flag for task in POLAR for flag in ("--labels", ",".join(task.labels))]
    flags = ["--train", f"data{times}", "--text", "text", "--gate", "polarization", *labels]
    timed(work, "tailfold", "init", f"repo{times}", *flags, "--preset", "ngram")
    seconds, peak = timed(work / f"repo{times}", "dvc", "repro")
    grouping = grouping_seconds(work / f"data{times}")
    print(
        f"dvc repro on {times} times POLAR: {seconds:.0f} s, {peak:.1f} GB; grouping takes "
        f"{grouping:.1f} s, which adds {grouping / (seconds - grouping):.1%} to the rest",
        flush=True,
    )


def grouping_seconds(data: Path) -> float:
    """What `preprocess` spends on copies and groups."""
    train, *others = (read_split(data, split, POLAR) for split in ("train", "dev", "test"))
    start = time.perf_counter()
    in_train, dev, test = (Grouping(posts, posts["text"]) for posts in (train, *others))
    for grouping in (dev, test):
        grouping.matches(in_train, train[POLAR.columns].to_numpy())
    test.matches(dev)
    return time.perf_counter() - start


def predict(polar: Path, work: Path) -> None:
    tests = {path.stem: pd.read_csv(path)[["id", "text"]] for path in polar.glob("test/*.csv")}
    parts = [
        grown(own, -(-PREDICTED // len(tests))).assign(language=name) for name, own in tests.items()
    ]
    posts = pd.concat(parts).sample(PREDICTED, random_state=0)
    for size in (100, PREDICTED):
        posts[:size].to_csv(work / "new.csv", index=False)
        seconds, peak = timed(
            work, "tailfold", "predict", "new.csv", "-o", "out.csv", "--model", "repo1/model"
        )
        print(
            f"{size:,} predictions: {seconds:.1f} s, {size / seconds:,.0f} posts/s, {peak:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    source, scratch = (Path(name).resolve() for name in sys.argv[1:3])
    for factor in [*map(int, sys.argv[3:])] or [1, 10]:
        train(source, scratch, factor)
        if factor == 1:
            predict(source, scratch)
