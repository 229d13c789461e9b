"""A whole `dvc repro` with the `ngram` recipe on few posts, where start-up is most of the time.

python benchmarks/startup.py POSTS.csv LABEL EARLIER/src

The posts are in the column `text`. The peer is the tailfold in another checkout's src/.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

ROUNDS = 2


def seconds(posts: Path, label: str, source: Path) -> float:
    options = {"env": os.environ | {"PYTHONPATH": str(source)}, "capture_output": True}
    flags = ["--text", "text", "--labels", label, "--default-language", "und", "--preset", "ngram"]
    with TemporaryDirectory() as scratch:
        repo = Path(scratch, "repo")
        subprocess.run(["tailfold", "init", repo, "--train", posts, *flags], check=True, **options)
        start = time.perf_counter()
        subprocess.run(["dvc", "repro"], cwd=repo, check=True, **options)
        return time.perf_counter() - start


posts, label, earlier = Path(sys.argv[1]).resolve(), sys.argv[2], Path(sys.argv[3]).resolve()
sources = Path(__file__).resolve().parents[1] / "src", earlier
turns = [[seconds(posts, label, source) for source in sources] for _ in range(ROUNDS)]
ours, theirs = map(median, zip(*turns, strict=True))
print(f"{ours:.1f} s against {theirs:.1f} s: {ours / theirs:.0%}")
