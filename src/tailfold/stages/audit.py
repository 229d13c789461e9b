"""Try the exported model on single words, and on padded and disguised posts, within a budget."""

import pandas as pd

from tailfold import load
from tailfold.evaluation.robustness import (
    JOINED,
    PADDING,
    estimated_tokens,
    flag_columns,
    shares,
    stress_test,
)
from tailfold.evaluation.stress import DISGUISES
from tailfold.evaluation.triggers import trigger_words
from tailfold.model.card import Card
from tailfold.params import Params, Seed
from tailfold.workspace import store

_TOKENS = 54_000  # encoders see about 60,000, as they read long posts whole and in parts
_FOR_WORDS = 0.25
_LONGEST = 400  # characters that are used of a post, so that a few long ones do not take it all
_FEWEST, _MOST = 20, 2000  # flagged posts, and unflagged ones


def main(params: Params) -> None:
    if Card.read(store.MODEL).decision is None:
        print("skipped: there is no model to try, since all members are imported")
        store.write_json(store.AUDIT, {})
        store.write(store.WORDS, pd.DataFrame())
        return
    model, seed = load(store.MODEL), params.get("seed", Seed)
    train = store.read(store.posts_path("train"))
    tokens = min(_TOKENS, estimated_tokens(train["text"][:_TOKENS]).sum())
    columns = flag_columns(train, model.tasks)
    words = trigger_words(model, columns, train, seed, tokens * _FOR_WORDS)
    store.write(store.WORDS, words)

    posts = pd.concat(_predicted(split, split, columns) for split in store.PREDICTED_SPLITS)
    trained_on = [*train["group"], *store.read(store.PSEUDO).get("group", [])]
    posts = posts[~posts["group"].isin(trained_on)]
    held_out = min(posts["flagged"].sum(), (~posts["flagged"]).sum()) >= _FEWEST
    posts = posts if held_out else _predicted("train", "oof", columns)
    posts = posts.sample(frac=1, random_state=seed).drop_duplicates("group")
    suspect, benign = (_in_turns(posts[posts["flagged"] == each]) for each in (True, False))
    trials = stress_test(model, columns, suspect, benign, seed, tokens * (1 - _FOR_WORDS))

    checks = {
        check: shares(trials["flagged"][trials["check"] == check])
        for check in (PADDING, *DISGUISES, JOINED)
    }
    for name, control in [("telling words alone", False), ("ordinary words alone", True)]:
        checks[name] = shares(words["label"][words["control"] == control] != "")
    store.write_json(store.AUDIT, {"held_out": bool(held_out), **checks})
    counts = [f"{name} {each['flagged']} of {each['trials']}" for name, each in checks.items()]
    print(f"{store.AUDIT}: flagged with " + "; ".join(counts))


def _predicted(split: str, name: str, columns: list[str]) -> pd.DataFrame:
    """A split's posts, and whether the pipeline flagged each: a shortlist that costs no tokens."""
    labels = store.read(store.final_round().ensemble / f"{name}_labels.parquet")[columns]
    posts = store.read(store.posts_path(split))[["text", "language", "group"]]
    posts = posts.join((labels == 1).any(axis="columns").rename("flagged"), how="inner")
    return posts.assign(text=posts["text"].str[:_LONGEST])[posts["text"].str.strip() != ""]


def _in_turns(posts: pd.DataFrame) -> pd.DataFrame:
    """Languages take turns, as they count alike in the scores."""
    turn = posts.groupby("language").cumcount().to_numpy()
    return posts.iloc[turn.argsort(kind="stable")[:_MOST]]
