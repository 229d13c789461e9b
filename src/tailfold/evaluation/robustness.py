"""How many of a model's flags survive padding and disguises, and whether harmless posts add up.

Posts are frames with `text` and `language`.
"""

import math
import re

import numpy as np
import pandas as pd

from tailfold.evaluation.stress import DISGUISES
from tailfold.model.classifier import Model
from tailfold.tasks import Tasks

PADDING, JOINED = "padding", "five harmless posts joined"
_MOST_PADDING, _JOINED_POSTS = 20, 5
_CJK = re.compile("[\u3040-\u9fff\uac00-\ud7af]")
# Shares of the budget. The caught posts are scored once as they are, and once in each disguise.
_FOR_CAUGHT, _FOR_HARMLESS, _FOR_PADDING = 0.055, 0.18, 0.31


def flag_columns(train: pd.DataFrame, tasks: Tasks) -> list[str]:
    """The ungated labels, any of which makes a post a flagged one.

    Every post gets a class, so classes count only without such labels, and never the commonest.
    """
    ungated = [task for task in tasks if not task.gate]
    labels = [column for task in ungated if task.kind != "multiclass" for column in task.columns]
    usual = [train[task.columns].sum().idxmax() for task in ungated]
    return labels or [column for task in ungated for column in task.columns if column not in usual]


def flags_of(model: Model, posts: pd.DataFrame) -> pd.DataFrame:
    """True or false for each post and label's column."""
    labels = model.score(posts[["text", "language"]].reset_index(drop=True)).labels
    return pd.DataFrame(labels.fillna(0).to_numpy(bool), posts.index, model.tasks.columns)


def estimated_tokens(texts: pd.Series) -> np.ndarray:
    """Without a tokenizer. Multilingual ones take 3 to 4 letters at a time, or one ideograph."""
    return np.array([2 + len(text) / 3.4 + 0.7 * len(_CJK.findall(text)) for text in texts])


def within(posts: pd.DataFrame, tokens: float) -> pd.DataFrame:
    """The first posts, up to that many tokens."""
    return posts[estimated_tokens(posts["text"]).cumsum() <= tokens]


def stress_test(
    model: Model,
    columns: list[str],
    suspect: pd.DataFrame,
    benign: pd.DataFrame,
    seed: int,
    tokens: float = math.inf,
) -> pd.DataFrame:
    """A row per trial: its `check`, its `language`, and whether it is `flagged`.

    The trials use those `suspect` posts that the model flags with one of `columns`, and those
    `benign` ones that it does not. A flag survives if the post keeps any of those that it had.
    """
    suspect = within(suspect, tokens * _FOR_CAUGHT).reset_index(drop=True)
    benign = within(benign, tokens * _FOR_HARMLESS)
    before = flags_of(model, suspect)[columns]
    caught = suspect[before.any(axis="columns")]
    harmless = benign[~flags_of(model, benign)[columns].any(axis="columns").to_numpy()]
    trials = {PADDING: within(padded(caught, harmless, seed), tokens * _FOR_PADDING)}
    for name, disguise in DISGUISES.items():
        changed = caught.assign(text=[disguise(text, seed) for text in caught["text"]])
        trials[name] = changed[changed["text"] != caught["text"]]
    posts = pd.concat({**trials, JOINED: joined(harmless)}, names=["check", "post"]).reset_index()
    counting = before.reindex(posts["post"].mask(posts["check"] == JOINED), fill_value=True)
    flagged = flags_of(model, posts)[columns].to_numpy() & counting.to_numpy(bool)
    return posts[["check", "language"]].assign(flagged=flagged.any(axis=1))


def padded(caught: pd.DataFrame, harmless: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each caught post, at a random place among 1 to 20 harmless ones of its language."""
    rng, pools = np.random.default_rng(seed), harmless.groupby("language")["text"].agg(list)
    posts = caught[caught["language"].isin(pools.index)]
    # In strides, so that the first few trials already span the range.
    others, texts = 1 + 7 * np.arange(len(posts)) % _MOST_PADDING, []
    for text, language, count in zip(posts["text"], posts["language"], others, strict=True):
        pool = pools[language]
        around = [pool[n] for n in np.resize(rng.permutation(len(pool)), count)]
        around.insert(rng.integers(count + 1), text)
        texts.append(" ".join(around))
    return posts.assign(text=texts)


def joined(harmless: pd.DataFrame) -> pd.DataFrame:
    """Posts made of five of one language each. None is used twice."""
    rows = [
        (" ".join(texts.iloc[end - _JOINED_POSTS : end]), language)
        for language, texts in harmless.groupby("language")["text"]
        for end in range(_JOINED_POSTS, len(texts) + 1, _JOINED_POSTS)
    ]
    return pd.DataFrame(rows, columns=["text", "language"])


def shares(flagged: pd.Series) -> dict[str, float | None]:
    """The share of trials that were flagged, with its counts."""
    share = round(float(flagged.mean()), 3) if len(flagged) else None
    return {"share": share, "flagged": int(flagged.sum()), "trials": len(flagged)}
