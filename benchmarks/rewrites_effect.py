"""What PolaFusion's rewrites change on POLAR, with a paired bootstrap over posts.

    python benchmarks/rewrites_effect.py BEFORE AFTER PLAN.csv...

BEFORE and AFTER are copies of build/round1/ensemble; the plans are PolaFusion's.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from tailfold.params import Params
from tailfold.stages import store
from tailfold.tasks import Tasks

DRAWS = 2000


def f1_draws(weights: np.ndarray, truth: np.ndarray, said: np.ndarray) -> np.ndarray:
    return 2 * (weights @ (truth * said)) / (weights @ (truth + said)).clip(min=1)


def changes(split: str, folders: list[Path], tasks: Tasks) -> pd.DataFrame:
    """A row per task, label and language. Column 0 is the change in F1; the rest are draws."""
    gold = store.read(store.posts_path("train") if split == "oof" else store.gold_path(split))
    runs = [store.read(folder / f"{split}_labels.parquet") for folder in folders]
    rng, rows = np.random.default_rng(0), {}
    for language, posts in gold[gold.get("in_train", gold["id"].isna()) == 0].groupby("language"):
        drawn = rng.multinomial(len(posts), np.full(len(posts), 1 / len(posts)), DRAWS)
        weights = np.vstack([np.ones(len(posts)), drawn])
        for task in tasks:
            for label, column in zip(task.labels, task.columns, strict=True):
                truth = posts[column].to_numpy(float)
                if np.isnan(truth).any():
                    continue
                f1 = []
                for run in runs:
                    said = run.loc[posts.index, column].to_numpy(float)
                    sides = [(truth, said), (1 - truth, 1 - said)][: 1 + (task.kind == "binary")]
                    f1.append(np.mean([f1_draws(weights, *side) for side in sides], axis=0))
                rows[task.name, label, language] = f1[1] - f1[0]
    return pd.DataFrame(rows).T


def main(before: str, after: str, *plans: str) -> None:
    tasks = Tasks.of(Params(Path("params.yaml")))
    plan = pd.concat(map(pd.read_csv, plans)).fillna({"label": "polarization"})
    planned = plan[plan["samples_to_generate"] > 0].set_index(["label", "language"]).index
    for split in ("oof", "test"):
        table = changes(split, [Path(before), Path(after)], tasks)
        parts = {task.name: table.loc[task.name] for task in tasks}
        parts["planned labels"] = table[table.index.droplevel(0).isin(planned)]
        for name, rows in parts.items():
            mean = rows.mean()
            low, high = mean[1:].quantile([0.025, 0.975])
            print(f"{split:5}{name:15}{len(rows):4} {mean[0]:+.4f} ({low:+.4f} to {high:+.4f})")


if __name__ == "__main__":
    main(*sys.argv[1:])
