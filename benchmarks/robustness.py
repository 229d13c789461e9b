"""How many of a repo's flags survive padding and disguises, on more posts than `audit` takes.

python benchmarks/robustness.py REPO POSTS

It draws POSTS positive posts and five times as many negative ones from test, or else dev, or else
train, as the files have them. Each positive that the model catches costs about 18 posts' work.
"""

import argparse
from pathlib import Path

import pandas as pd

import tailfold
from tailfold.data.reading import read_split
from tailfold.data.settings import Data
from tailfold.evaluation.bootstrap import share_interval
from tailfold.evaluation.robustness import PADDING, flag_columns, stress_test
from tailfold.params import Params

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("repo", type=Path)
parser.add_argument("posts", type=int)
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()

model = tailfold.load(arguments.repo / "model")
data = Params(arguments.repo / "params.yaml").get("data", Data)
for split in ("test", "dev", "train"):
    posts = read_split(arguments.repo / data.path, split, model.tasks, data)
    if len(posts := posts.dropna(subset=model.tasks.columns, how="all")):
        break
posts = posts.drop_duplicates("text").sample(frac=1, random_state=arguments.seed)
columns = flag_columns(posts, model.tasks)
positive = (posts[columns] == 1).any(axis="columns")
suspect, benign = posts[positive][: arguments.posts], posts[~positive][: 5 * arguments.posts]
trials = stress_test(model, columns, suspect, benign, arguments.seed)

padding = trials[trials["check"] == PADDING].sort_values("others")
spans = pd.cut(padding["others"], [0, 1, 5, 10, 20], labels=["1", "2-5", "6-10", "11-20"])
trials = pd.concat([trials, padding.assign(check=f"{PADDING} with " + spans.astype("str"))])
print(f"{', '.join(columns)} on {split}: {len(suspect)} positive posts, {len(benign)} negative")
for check, flagged in trials.groupby("check", sort=False)["flagged"]:
    low, high = share_interval(flagged.mean(), len(flagged))
    counts = f"{flagged.sum()} of {len(flagged)}"
    print(f"{check:28}{flagged.mean():7.1%} flagged ({low:.1%} to {high:.1%}; {counts})")
