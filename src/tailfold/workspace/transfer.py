"""The student's transfer set: the posts that it learns from, with the ensemble's soft labels."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tailfold.data.folds import assign_folds
from tailfold.data.halves import halves
from tailfold.ensemble.soft_labels import conditional, soft_labels
from tailfold.members.student import Distill
from tailfold.model.classifier import Model
from tailfold.workspace import store
from tailfold.workspace.student import raw_posts

_HOLDOUT = 0.1


class Transfer(NamedTuple):
    posts: pd.DataFrame  # text, language, source, real, and train's labels
    soft: np.ndarray  # (posts, labels)
    held_out: pd.DataFrame  # the training posts that are kept for scoring
    counts: dict[str, dict[str, int]]  # by source


def transfer_set(settings: Distill, teacher: Model, seed: int) -> Transfer:
    tasks, decision, train = teacher.tasks, teacher.card.decision, raw_posts("train")
    assert decision
    holdout = settings.holdout
    if holdout is None:
        holdout = 0 if any(len(raw_posts(split)) for split in ("dev", "test")) else _HOLDOUT
    held_out = train[:0]
    if holdout:
        fold = assign_folds(train.assign(real=True), tasks, 2, seed, [holdout, 1 - holdout])
        held_out = train[fold == 0]
    parts, soft, counts = [], [], dict[str, dict[str, int]]()

    def add(source: str, posts: pd.DataFrame, stored: str | None = None) -> None:
        if posts.empty:
            return
        if stored:
            table = store.read(store.final_round().exported / f"{stored}_probabilities.parquet")
            probabilities = table[tasks.columns].reindex(posts.index).to_numpy()
        else:
            print(f"{source}: the ensemble is scoring {len(posts):,} posts")
            joint = teacher.predict_proba(posts["text"], posts["language"])
            probabilities = conditional(joint.to_numpy(), tasks)
        unfit = {
            "no text": posts["text"].str.strip() == "",
            "also in dev": posts.get("in_dev", False),
            "also in test": posts.get("in_test", False),
            "held out, or in the group of such a post": "group" in posts
            and posts["group"].isin(held_out["group"]),
            "not scored by the ensemble": np.isnan(probabilities).all(axis=1),
        }
        kept, counts[source] = np.ones(len(posts), bool), {}
        for reason, mask in unfit.items():
            counts[source][f"left out: {reason}"] = int((kept & mask).sum())
            kept &= ~np.asarray(mask, bool)
        counts[source]["learnt from"] = int(kept.sum())
        columns = ["text", "language", *(tasks.columns if source == "train" else [])]
        parts.append(posts.loc[kept, columns].assign(source=source, real=bool(stored)))
        soft.append(soft_labels(decision, probabilities, posts["language"], tasks)[kept])

    add("train", train, "oof")
    add("unlabeled", raw_posts("unlabeled"), "unlabeled")
    if settings.halves:
        add("halves", halves(pd.concat(parts), seed))
    add("synthetic", store.read(store.SYNTHETIC))
    return Transfer(pd.concat(parts, ignore_index=True), np.vstack(soft), held_out, counts)
