"""Read and clean every split. Dev and test labels are written apart, for scoring alone."""

from pathlib import Path

import pandas as pd

from tailfold.data.grouping import Grouping
from tailfold.data.guessing import Guesser
from tailfold.data.languages import respelled
from tailfold.data.layout import unread
from tailfold.data.posts import (
    absent_as_unknown,
    count_groups,
    for_training,
    obeying_gates,
    prepared,
)
from tailfold.data.settings import GIVEN_LANGUAGE, Cleaning, Data
from tailfold.errors import UserError
from tailfold.files import write_bytes
from tailfold.loop.additions import read_data
from tailfold.params import Params
from tailfold.tasks import Tasks
from tailfold.workspace import store


def main(params: Params) -> None:
    tasks = Tasks.of(params)
    data, steps = params.get("data", Data), params.get("preprocess", Cleaning)
    folder = Path(data.path)
    if others := unread(folder):
        print(f"{folder}: not read, since they are named after no split: {', '.join(others)}")
    raw, notes = read_data(data, tasks)
    if raw["train"].empty:
        raise UserError(f"{folder} has no posts in train.csv or in train/LANGUAGE.csv")
    spellings = list(raw["train"]["language"].unique())
    for posts in raw.values():
        posts["language"] = respelled(posts["language"], spellings)

    typed, changes = for_training(raw["train"], tasks)
    guesser = Guesser.fit(typed)
    write_bytes(store.GUESSER, guesser.serialised())
    train, train_grouping = prepared(typed, steps, guesser.lexicon)
    counts = {split: {"read": len(posts), **notes[split].counts} for split, posts in raw.items()}
    counts["train"] |= changes | count_groups(train, tasks)
    if data.absent_is_unknown:
        train = absent_as_unknown(train, tasks)
    store.write(store.posts_path("train"), train)
    store.write(store.raw_path("train"), typed[["text"]])
    store.write_json(store.AGREEMENT, notes["train"].agreement.alphas(tasks))

    judges: dict[str, Grouping] = {}
    for split in store.PREDICTED_SPLITS:
        posts, overruled = obeying_gates(raw[split], tasks)
        store.write(store.raw_path(split), posts[["text"]])
        given = posts["language"]
        posts = posts.assign(language=guesser.filled(posts), **{GIVEN_LANGUAGE: given})
        posts, grouping = prepared(posts, steps, guesser.lexicon)
        in_train = grouping.matches(train_grouping, train[tasks.columns].to_numpy())
        # For pseudo-labelling: a post follows its like in train, and may not copy a scored post.
        in_fold = pd.Series(in_train.group, posts.index, "str").fillna(posts["group"])
        scored = {f"in_{name}": grouping.matches(judge).copy for name, judge in judges.items()}
        store.write(
            store.posts_path(split),
            posts.drop(columns=tasks.columns).assign(group=in_fold, **scored),
        )
        counts[split] |= {
            "without text, still predicted": int((posts["text"].str.strip() == "").sum()),
            "given the likeliest of train's languages": int((posts["language"] != given).sum()),
            "in a language that train lacks": int(
                (~posts["language"].isin(train["language"])).sum()
            ),
        }
        if split != "unlabeled":
            judges[split] = grouping
            gold = posts[["id", "language", "key", "group", *tasks.columns]]
            originals = train[["language", "id"]].reindex(in_train.original).set_axis(gold.index)
            gold = gold.assign(language=given, in_train=in_train.copy)
            store.write(store.gold_path(split), gold.join(originals.add_prefix("train_")))
            unlabelled = posts[tasks.columns].isna().all(axis="columns")
            counts[split] |= overruled | {
                "also in train, not scored": int(in_train.copy.sum()),
                store.SHARED_GROUP: int((in_train.shared_group & ~in_train.copy).sum()),
                "without labels, not scored": int(unlabelled.sum()),
            }
    store.write_counts(store.counts_path("preprocess"), counts)
