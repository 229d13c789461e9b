"""The student against the ensemble, and against the same encoder fine-tuned on the labels alone.

Run it in a repo whose `distill` stage has run, and that has labelled test posts.
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import tailfold
from tailfold.ensemble.thresholds import best_f1
from tailfold.evaluation.bootstrap import by_task, interval, resampled
from tailfold.members.student.labelling import Labeller
from tailfold.members.student.training import train_student
from tailfold.model.classifier import Model
from tailfold.params import Params, Seed
from tailfold.workspace import store
from tailfold.workspace.student import STUDENT, raw_posts, stored_settings
from tailfold.workspace.transfer import transfer_set

TURNS, POSTS_A_TURN = 4, 512


def quality(ensemble: Model, student: Labeller, epochs: int | None) -> None:
    tasks, seed = ensemble.tasks, Params(Path("params.yaml")).get("seed", Seed)
    changes = {"label_weight": 1.0, "halves": False, "epochs": epochs}
    settings = stored_settings().model_copy(update=changes)
    posts, soft, _, _ = transfer_set(settings, ensemble, seed)
    train = (posts["source"] == "train").to_numpy()
    soft = np.where(posts[tasks.columns].isna(), np.nan, soft)  # left only to place the thresholds
    gold = store.read(store.gold_path("test")).query("not in_train")
    texts = raw_posts("test")["text"][gold.index].tolist()
    with TemporaryDirectory() as folder:
        train_student(settings, posts[train], soft[train], tasks, seed, Path(folder))
        alone = Labeller(Path(folder), tasks)
        labels, scores = alone(texts), alone.scores(texts)
    binary = [task.kind == "binary" for task in tasks for _ in task.labels]
    cuts = [*map(best_f1, scores.T, gold[tasks.columns].fillna(0).to_numpy().T, binary)]
    stored = store.read(store.final_round().exported / "test_labels.parquet")
    systems = {
        "student": student(texts),
        "ensemble": stored.loc[gold.index, tasks.columns].to_numpy(),
        "labels alone": labels,
        "labels alone, at its best thresholds for test": scores >= cuts,
    }
    frames = [pd.DataFrame(each, columns=tasks.columns) for each in systems.values()]
    for task, draws in by_task(resampled(gold, frames, tasks), tasks).items():
        for name, each in zip(systems, draws, strict=True):
            lead = "{:+.4f} ({:+.4f} to {:+.4f})".format(*interval(draws[0] - each))
            print(f"{task}, {name}: macro-F1 {each[0]:.4f}; the student leads by {lead}")


def speed(ensemble: Model, student: Labeller) -> None:
    """In turns, after one turn that is not counted."""
    posts, seconds = raw_posts("test"), Counter[str]()
    for turn in range(TURNS + 1):
        some = posts.sample(POSTS_A_TURN, replace=len(posts) < POSTS_A_TURN, random_state=turn)
        start = time.perf_counter()
        ensemble.predict(some["text"], some["language"])
        middle = time.perf_counter()
        student(some["text"].tolist())
        if turn:
            seconds.update(ensemble=middle - start, student=time.perf_counter() - middle)
    for name, each in seconds.items():
        ratio = seconds["ensemble"] / each
        print(f"{name}: {TURNS * POSTS_A_TURN / each:,.0f} posts a second, {ratio:.2f} times")


def expected(ensemble: Model, student: Labeller) -> None:
    """What student_alone.py checks."""
    texts = raw_posts("test")["text"].tolist()
    flags = dict(zip(ensemble.labels, (student.scores(texts) >= 0.5).T.tolist(), strict=True))
    store.write_json(store.BUILD / "expected.json", {"texts": texts, "flags": flags})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["quality", "speed", "expected"])
    parser.add_argument("--epochs", type=int, help="on the labels alone")
    given = parser.parse_args()
    model = tailfold.load()
    labeller = Labeller(STUDENT, model.tasks)
    if given.part == "quality":
        quality(model, labeller, given.epochs)
    else:
        {"speed": speed, "expected": expected}[given.part](model, labeller)
