"""Learning curves for suggested and for random labels, on OffensEval Turkish with n-grams.

    python benchmarks/suggestions.py REPO

REPO is that data set after `dvc repro preprocess`. Its training posts are the pool, whose labels
stand in for the annotator's. Training, deciding and picking are the product's, in one process.
"""

import sys
from collections import Counter
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score

from tailfold.data.guessing import Guesser
from tailfold.ensemble.decision import Decision
from tailfold.ensemble.levelling import levelled
from tailfold.ensemble.settings import Ensemble
from tailfold.ensemble.voting import Voter, Votes
from tailfold.loop.picking import pick
from tailfold.members.ngram import Ngram
from tailfold.members.protocol import Inputs, Scored
from tailfold.params import Params
from tailfold.tasks import Tasks
from tailfold.workspace import store

START, SEEDS, THINNED = 500, 3, 0.05
RANDOM = (1000, 2000, 4000)
SUGGESTED = (0, 250, 500, 750, 1000, 1300, 1650, 2000)  # labels after each round
Predictor = Callable[[pd.DataFrame], tuple[np.ndarray, np.ndarray]]


def fitted(train: pd.DataFrame, tasks: Tasks, seed: int) -> tuple[Predictor, np.ndarray]:
    """The `ngram` recipe: a function to probabilities and labels, and the out-of-fold ones."""
    train = train.assign(real=True).reset_index(drop=True)
    member, inputs = Ngram(kind="ngram"), Inputs(Guesser.fit(train[:100]), parts=True)

    def votes(scored: Scored, posts: pd.DataFrame) -> Votes:
        voters = [Voter(name="ngram", models=member.folds)]
        whole = Votes(voters, scored.probabilities[None], posts["language"].to_numpy(str))
        return whole.with_parts([scored.parts])

    def predict(posts: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        found = decision.probabilities(votes(score(posts), posts), tasks)
        return found, decision.labels(found, posts["language"].to_numpy(str), tasks)

    with TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        scored, folds = member.train(train, tasks, seed, Path(folder), inputs)
        score = member.scorer(Path(folder), tasks, inputs)
        score(train[:1])  # which reads the weights
    oof = levelled(votes(scored, train), folds[None], train, tasks)
    decision = Decision.fit(Ensemble(), oof, train, tasks)
    return predict, decision.probabilities(oof, tasks)


def curves(pool: pd.DataFrame, test: pd.DataFrame, tasks: Tasks, seed: int, thin: bool) -> list:
    [column], rng = tasks.columns, np.random.default_rng(seed)
    pool, truth = pool.iloc[rng.permutation(len(pool))], test[column].to_numpy()
    weights = np.ones(len(test))
    if thin:  # test keeps all its positives, each for less, which steadies the score
        odds = THINNED / (1 - THINNED)
        kept = odds * (pool[column] == 0).sum() / pool[column].sum()
        pool = pool[(pool[column] == 0) | (rng.random(len(pool)) < kept)]
        weights[truth == 1] = odds * (truth == 0).sum() / truth.sum()

    def scores(predict: Predictor) -> tuple[float, float]:
        probabilities, labels = predict(test)
        return (
            f1_score(truth, labels[:, 0], average="macro", sample_weight=weights),
            average_precision_score(truth, probabilities[:, 0], sample_weight=weights),
        )

    rows = [("random", n, *scores(fitted(pool[: START + n], tasks, seed)[0])) for n in RANDOM]
    train = pool[:START]
    for done, goal in zip(SUGGESTED, [*SUGGESTED[1:], None], strict=True):
        predict = fitted(train, tasks, seed)[0]
        rows.append(("suggested", done, *scores(predict)))
        if goal:
            rest = pool.drop(index=train.index)
            scored = tasks.with_labels(rest, predict(rest)[0])
            picks = pick([scored], train, tasks, goal - done, Counter())
            train = pd.concat([train, pool.loc[picks.index]])
    return rows


def read(repo: str) -> tuple[pd.DataFrame, pd.DataFrame, Tasks]:
    """Train, and the test posts that have no copy there."""
    with chdir(repo):
        tasks, gold = Tasks.of(Params(Path("params.yaml"))), store.read(store.gold_path("test"))
        train, test = (store.read(store.posts_path(split)) for split in ("train", "test"))
    return train, test.join(gold[tasks.columns])[~gold["in_train"]], tasks


if __name__ == "__main__":
    data = read(sys.argv[1])
    for thinned in (False, True):
        results = [row for seed in range(SEEDS) for row in curves(*data, seed, thinned)]
        table = pd.DataFrame(results, columns=["labels", "further", "macro-F1", "AP"])
        print(f"positives thinned to {THINNED:.0%}" if thinned else "as published")
        print(table.groupby(["labels", "further"]).agg(["mean", "std"]).round(4), flush=True)
