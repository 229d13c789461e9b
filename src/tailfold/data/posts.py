"""Making posts ready for training: clean text, groups, and labels that obey gates."""

import numpy as np
import pandas as pd

from tailfold.data.cleaning import clean_all
from tailfold.data.grouping import Grouping
from tailfold.data.lexicon import NO_LEXICON, Lexicon
from tailfold.data.settings import GIVEN_GROUP, Cleaning
from tailfold.errors import UserError
from tailfold.tasks import Tasks

Counts = dict[str, int]  # posts, by what happened to them
_LARGE_GROUP = 0.25  # of the posts


def prepared(
    posts: pd.DataFrame, steps: Cleaning, lexicon: Lexicon = NO_LEXICON
) -> tuple[pd.DataFrame, Grouping]:
    """With clean text, a `key` that copies share, and the `group` that stays in one fold."""
    texts = clean_all(posts["text"].tolist(), posts["language"].tolist(), steps, lexicon)
    cleaned = pd.Series(texts, posts.index, "str")
    grouping = Grouping(posts, cleaned)
    keys, groups = (pd.array(each, dtype="str") for each in (grouping.keys, grouping.groups))
    posts = posts.drop(columns=GIVEN_GROUP, errors="ignore")
    return posts.assign(text=cleaned, key=keys, group=groups), grouping


def obeying_gates(posts: pd.DataFrame, tasks: Tasks) -> tuple[pd.DataFrame, Counts]:
    """Labels and their gates, made to agree.

    Under a negative gate a label is 0, whatever the file says. A positive label fills in an empty
    gate. Neither happens to a column that the post's language does not use.
    """
    labels, language = posts[tasks.columns].to_numpy(np.float32, copy=True), posts["language"]
    in_use = pd.DataFrame(np.isfinite(labels)).groupby(language.to_numpy()).transform("any")
    opened, overruled, unlearnt = np.zeros((3, len(posts)), bool)
    gated = [(tasks.span(task), tasks.columns.index(task.gate)) for task in tasks if task.gate]
    for span, gate in reversed(gated):
        positive = labels[:, span] == 1
        # A class such as "none" stands mostly under negative gates, and so opens none.
        shut, allowed = (positive[labels[:, gate] == value].sum(axis=0) for value in (0, 1))
        implied = positive[:, shut <= allowed].any(axis=1) & np.isnan(labels[:, gate])
        implied &= in_use[gate].to_numpy(bool)
        labels[implied, gate] = 1
        opened |= implied
    for span, gate in gated:
        under, closed = labels[:, span], labels[:, [gate]] == 0
        overruled |= (closed & (under == 1)).any(axis=1)
        under[closed & in_use.to_numpy(bool)[:, span]] = 0
        unlearnt |= np.isnan(labels[:, gate]) & np.isfinite(under).any(axis=1)
    return tasks.with_labels(posts, labels), {
        "label set to 0 under a negative gate": int(overruled.sum()),
        "empty gate set to 1 by a positive label under it": int(opened.sum()),
        "with an empty gate, and so not used to train the tasks under it": int(unlearnt.sum()),
    }


def absent_as_unknown(posts: pd.DataFrame, tasks: Tasks) -> pd.DataFrame:
    """A label with no positive in a language may never have been asked about there."""
    absent = posts.groupby("language")[tasks.columns].transform("max") == 0
    return tasks.with_labels(posts, posts[tasks.columns].mask(absent).to_numpy())


def for_training(posts: pd.DataFrame, tasks: Tasks) -> tuple[pd.DataFrame, Counts]:
    """The posts that can be learnt from, and a count of everything that happened to the rest."""
    no_text = posts["text"].str.strip() == ""
    no_label = posts[tasks.columns].isna().all(axis="columns") & ~no_text
    posts = posts[~no_text & ~no_label].reset_index(drop=True)
    (posts, overruled), unknown = obeying_gates(posts, tasks), {}
    for task in tasks:
        _refuse_unlearnable(posts[task.columns], task.name, task.kind == "multiclass")
        # A misspelt header looks just like a task that a language does not have.
        known = posts[task.columns].notna().any(axis="columns").groupby(posts["language"])
        if len(lacking := known.size()[~known.any()]):
            what = f"in languages with no label for {task.name} ({', '.join(lacking.index)})"
            unknown[what] = int(lacking.sum())
    return posts, {
        "dropped: no text": int(no_text.sum()),
        "dropped: no label": int(no_label.sum()),
        **unknown,
        **overruled,
    }


def count_groups(train: pd.DataFrame, tasks: Tasks) -> Counts:
    copies, largest = train["key"].duplicated(), int(train["group"].value_counts().max())
    return {
        "duplicate, kept in the same fold": int(copies.sum()),
        "kept in the fold of a near-duplicate or of its data.group": int(
            (train["group"].duplicated() & ~copies).sum()
        ),
        "in one group, which makes the folds uneven": largest
        * (largest > max(1, _LARGE_GROUP * len(train))),
        "duplicated with conflicting labels": conflicts(train, tasks)["key"].nunique(),
    }


def conflicts(posts: pd.DataFrame, tasks: Tasks) -> pd.DataFrame:
    """The posts whose duplicates have other labels, side by side."""
    copies = posts[posts["key"].duplicated(keep=False)]
    labels = copies.groupby("key")[tasks.columns]
    differ = (labels.transform("max") > labels.transform("min")).any(axis="columns")
    return copies[differ].sort_values("key", kind="stable")


def _refuse_unlearnable(labels: pd.DataFrame, task: str, multiclass: bool) -> None:
    if labels.isna().all(axis=None):
        raise UserError(
            f"no training post has a label for {task}; check tasks.{task} against the headers"
        )
    one_class = (labels.max() == 1).sum() < 2 if multiclass else (labels.nunique() < 2).all()
    if one_class:
        raise UserError(
            f"every labelled training post has the same labels for {task}; if an empty cell means "
            "no, set the task's empty_is_negative (--empty-is-negative)"
        )
