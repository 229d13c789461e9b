"""Flipped labels that the doubtful table finds, and that cleanlab finds, on OffensEval Turkish.

    pip install cleanlab && python benchmarks/doubts.py REPO

REPO is that data set after `dvc repro preprocess`. Both get the `ngram` recipe's out-of-fold
probabilities.
"""

import sys

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from suggestions import SEEDS, fitted, read

from tailfold.data.settings import PLAIN
from tailfold.loop.doubts import doubtful_table

FLIPPED = 0.05

train, _, tasks = read(sys.argv[1])
[column] = tasks.columns
for seed in range(SEEDS):
    rows = np.random.default_rng(seed).permutation(len(train))[: round(FLIPPED * len(train))]
    flipped = np.isin(np.arange(len(train)), rows)
    noisy = train.assign(**{column: abs(train[column] - flipped)})
    probabilities = fitted(noisy, tasks, seed)[1]
    table = doubtful_table(noisy, probabilities, tasks, PLAIN)
    ours = table["id"].isin(train["id"][flipped]).to_numpy()
    given = noisy[column].to_numpy(int), np.hstack([1 - probabilities, probabilities])
    issues = find_label_issues(*given, return_indices_ranked_by="self_confidence", n_jobs=1)
    ranking = np.argsort(get_label_quality_scores(*given), kind="stable")
    print(f"seed {seed}: {len(rows):,} flips; the table has {ours.sum():,} in {len(ours):,} rows")
    for top in sorted([100, 500, len(rows), len(issues)]):
        print(
            f"  top {top:,}: tailfold {ours[:top].sum():,}; find_label_issues "
            f"{flipped[issues[:top]].sum():,}; label quality {flipped[ranking[:top]].sum():,}"
        )
