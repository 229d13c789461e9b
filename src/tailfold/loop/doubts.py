"""The training labels that are most at odds with models that did not see them."""

from collections import Counter

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from tailfold.data.formats.table import key
from tailfold.data.settings import Files
from tailfold.tasks import Task, Tasks

# A spreadsheet rounds a tweet's id, and Label Studio makes 7 of 007, but neither touches this.
REFERENCE, REFERENCE_FORM = "corrects", r"^post (?P<id>.+) #(?P<key>\w+)$"


def doubts(train: pd.DataFrame, probabilities: np.ndarray, tasks: Tasks) -> np.ndarray:
    """(posts, labels): the probability that the label is wrong, or 0 where it is not in doubt.

    `probabilities` are out of fold, and conditional on the gate.
    """
    truth = tasks.targets(train)
    doubt = np.abs(truth - probabilities)
    # A rare label is improbable for most posts that have it, which is no reason to doubt them.
    positives = pd.DataFrame(np.where(truth == 1, doubt, np.nan))
    usual = positives.groupby(train["language"].to_numpy()).transform("mean").to_numpy()
    doubt = np.where((doubt > 0.5) & ((truth == 0) | (doubt >= usual)), doubt, 0)
    for task in tasks:
        if task.kind == "multiclass":  # where a post has one label, and not one for each class
            span = tasks.span(task)
            given, likeliest = truth[:, span] == 1, probabilities[:, span].max(axis=1)
            doubt[:, span] *= given & (probabilities[:, span] < likeliest[:, None])
    return doubt


def doubtful_table(
    train: pd.DataFrame, probabilities: np.ndarray, tasks: Tasks, files: Files
) -> pd.DataFrame:
    """A row for each post with a doubtful label, the worst first, in the user's own columns."""
    doubt = doubts(train, probabilities, tasks)
    highest = doubt.max(axis=1)
    rows = np.argsort(-highest, kind="stable")[: np.count_nonzero(highest)]
    posts, names = train.iloc[rows], np.array(tasks.names, object)
    table = {
        REFERENCE: "post " + posts["id"] + " #" + posts["key"],
        files.id or "id": posts["id"],
        files.language or "language": posts["language"],
        files.text: posts["text"],
        "doubt": highest[rows].astype(float).round(4),
        "doubtful": [", ".join(names[each > 0]) for each in doubt[rows]],
    }
    # One class cannot be written for a column that several tasks read; empty keeps the labels.
    uses = Counter(key(header) for task in tasks for header in task.headers)
    for task in tasks:
        columns = _cells(posts[task.columns].to_numpy(), task)
        for header, cells in zip(task.headers, columns, strict=True):
            table[header] = cells if uses[key(header)] == 1 else ""
    return pd.DataFrame(table).astype({"doubtful": "str"}).reset_index(drop=True)


def _cells(labels: np.ndarray, task: Task) -> list[ExtensionArray]:
    """Each of the task's columns, as the user writes it."""
    if task.kind == "multiclass" or (task.kind == "multilabel" and task.separator):
        names, separator = np.array(task.labels, object), task.separator or ""
        named = [separator.join(names[row == 1]) or "[]" for row in labels]
        return [pd.array(np.where(np.isnan(labels).any(axis=1), "", named), "str")]
    yes = task.positive[0] if task.positive else f"{max(task.cutoff or 1, 1):g}"
    no = task.negative[0] if task.negative else "0"
    return [pd.array(np.select([each == 1, each == 0], [yes, no], ""), "str") for each in labels.T]
