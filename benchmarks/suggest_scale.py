"""`tailfold suggest` against `tailfold predict`, on a million posts.

    python benchmarks/suggest_scale.py REPO [POSTS [COMMAND...]]

REPO has run `tailfold use polar ngram && dvc repro`. The pool is grown from POLAR's test posts,
as in scale.py, so it holds 33,288 posts that must be passed over as labelled.
"""

import sys
from pathlib import Path

import pandas as pd
from scale import PREDICTED, grown, timed

repo, size = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else PREDICTED
if not (repo / (pool := f"pool{size}.csv")).exists():
    tests = {path.stem: pd.read_csv(path) for path in sorted(repo.glob("data/polar/test/*.csv"))}
    posts = pd.concat(tests, names=["language"]).reset_index("language")[["language", "text"]]
    grown(posts, size).sample(frac=1, random_state=0).to_csv(repo / pool, index=False)
for command in sys.argv[3:] or ["predict", "suggest"]:
    flags = ["-n", 1000] * (command == "suggest")
    seconds, peak = timed(repo, "tailfold", command, pool, *flags, "-o", f"{command}.csv")
    print(f"{command}, {size:,} posts: {seconds:.1f} s, {peak:.2f} GB", flush=True)
