"""How ensembling grows with the labels: two simulated members on 1,000 posts.

python benchmarks/labels.py
"""

import time

import numpy as np
import pandas as pd
from scipy.special import expit

from tailfold.ensemble.judging import fit_and_judge
from tailfold.ensemble.levelling import levelled
from tailfold.ensemble.settings import Ensemble
from tailfold.ensemble.voting import Voter, Votes
from tailfold.tasks import Tasks, TaskSettings

POSTS = 1000


def seconds(labels: int, languages: int, apart: bool) -> float:
    """The best of three. With `apart`, each label is a task of its own."""
    rng, names = np.random.default_rng(0), [f"label{n}" for n in range(labels)]
    binary = {name: TaskSettings(kind="binary", labels=[name]) for name in names}
    tasks = Tasks(binary if apart else {"all": TaskSettings(kind="multilabel", labels=names)})
    signal, rows = rng.normal(-3, 1.5, (POSTS, labels)), np.arange(POSTS)
    posts = pd.DataFrame({"language": (rows % languages).astype(str), "key": rows, "group": rows})
    train = tasks.with_labels(posts, 1.0 * (rng.random(signal.shape) < expit(signal)))
    voters = [Voter(name=name, models=5) for name in "ab"]
    probabilities = expit(signal + rng.normal(size=(2, *signal.shape)))
    votes = Votes(voters, probabilities, posts["language"].to_numpy(str))
    times = []
    for _ in range(3):
        start = time.perf_counter()
        oof = levelled(votes, rng.integers(5, size=(2, POSTS)), train, tasks)
        fit_and_judge(Ensemble(), oof, train, tasks, 5, 0)
        times.append(time.perf_counter() - start)
    return min(times)


for languages, apart in [(1, False), (20, False), (1, True)]:
    few, many = (seconds(labels, languages, apart) for labels in (20, 200))
    case = f"{languages} languages, {'a task per label' if apart else 'one task'}"
    print(f"{case}: 20 labels {few:.2f} s, 200 labels {many:.2f} s, {many / few:.1f} times as long")
