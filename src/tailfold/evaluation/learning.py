"""A learning curve of a quick n-gram model: would more labelled posts still help?"""

from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tailfold.evaluation.bootstrap import by_task, interval, resampled
from tailfold.members.ngram import Ngram
from tailfold.members.ngram.linear import fit_language
from tailfold.members.training_set import TrainingSet
from tailfold.tasks import Tasks

_SHARES = np.array([1 / 8, 1 / 4, 1 / 2, 1])  # of a fold's training posts
_MANY = 5000  # posts; with that many, one fold is enough to judge on, and workers pay
_MOST = 22_000  # posts; past that, further languages are left out, as each has a model of its own


def learning_curve(settings: Ngram, train: pd.DataFrame, tasks: Tasks, seed: int) -> pd.DataFrame:
    """Each task's macro-F1 on the same held-out posts, after training on more and more `posts`.

    `gain` is over the point before, with half the posts, and has a 95% interval. `language` lists
    those that the curve is of.
    """
    sizes = train.groupby("language").size().sample(frac=1, random_state=seed)
    languages = sorted(sizes.index[sizes.cumsum() - sizes < _MOST])
    train = train[train["language"].isin(languages)].reset_index(drop=True)
    data, many = TrainingSet.of(train, tasks, seed, settings.folds), len(train) >= _MANY
    folds = [0] if many else sorted(set(data.unseen))
    groups = pd.factorize(train["group"], sort=True)[0]
    draw = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] / (groups.max() + 1)
    used = draw[:, None] < _SHARES  # (posts, sizes), each a part of the next
    jobs = [(rows, fold) for rows in train.groupby("language").indices.values() for fold in folds]
    scored = Parallel(-1 if many and len(jobs) > 1 else 1)(
        delayed(_held_out_flags)(settings, data.take(rows), used[rows], fold) for rows, fold in jobs
    )
    gold = train.iloc[np.concatenate([rows[data.fold[rows] == fold] for rows, fold in jobs])]
    systems = [pd.DataFrame(each, columns=tasks.columns) for each in np.concatenate(scored, axis=1)]
    posts = np.mean([used[data.fold != fold].sum(axis=0) for fold in folds], axis=0).round()
    points = [
        (task, int(posts[n]), draws[n, 0], *interval(draws[n] - draws[max(n - 1, 0)]))
        for task, draws in by_task(resampled(gold, systems, tasks, seed), tasks).items()
        for n in range(len(_SHARES))
    ]
    curve = pd.DataFrame(points, columns=["task", "posts", "macro_f1", "gain", "low", "high"])
    return curve.assign(language=" ".join(languages))


def _held_out_flags(settings: Ngram, data: TrainingSet, used: np.ndarray, fold: int) -> np.ndarray:
    """(sizes, held-out posts, labels), for one language.

    As many posts are flagged as are positive, so that no threshold favours one size.
    """
    # Each size's labels stand beside the others', so the n-grams are counted only once.
    targets = np.hstack([np.where(rows[:, None], data.targets, np.nan) for rows in used.T])
    model = fit_language(replace(data, targets=targets, unseen=[fold]), settings)
    held_out = data.posts[data.fold == fold]
    truth = held_out[data.tasks.columns].to_numpy()
    flags = []
    for scores in np.split(model.probabilities(held_out["text"].tolist())[0], used.shape[1], 1):
        scores = np.where(np.isfinite(truth), data.tasks.unconditional(scores), np.nan)
        ranks = pd.DataFrame(scores).rank(ascending=False, method="max").to_numpy()
        flags.append(ranks <= (truth == 1).sum(axis=0))
    return np.array(flags, np.int8)
