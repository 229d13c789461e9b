"""What the out-of-fold probabilities say about themselves, and about the labels."""

import numpy as np
import pandas as pd
from scipy.special import logit

from tailfold.tasks import Tasks

_BINS = 10
_FEWEST_IN_BIN = 10
_SUSPECTS = 30
_DOUBT = 0.8  # how sure the model must be that a label is wrong
_EVIDENCE = 4  # times as likely as the label's base rate alone makes it
_LEAST_AUC = 0.7
FEWEST_IN_CLASS = 10  # with fewer, one post moves a label's F1 by 0.05 or more


def calibration(
    train: pd.DataFrame, probabilities: np.ndarray, tasks: Tasks
) -> dict[str, pd.DataFrame]:
    """For each task, the share of labels that hold among those of about one probability."""
    curves, joint = {}, tasks.unconditional(probabilities)
    for task in tasks:
        columns = joint[:, tasks.span(task)].ravel(), train[task.columns].to_numpy().ravel()
        pairs = pd.DataFrame(np.column_stack(columns), columns=["probability", "share"]).dropna()
        bins = pairs.groupby((pairs["probability"] * _BINS).astype(int).clip(upper=_BINS - 1))
        curves[task.name] = bins.mean().assign(labels=bins.size())[bins.size() >= _FEWEST_IN_BIN]
    return curves


def suspects(train: pd.DataFrame, probabilities: np.ndarray, tasks: Tasks) -> pd.DataFrame:
    """The posts whose label is most at odds with models that did not see them.

    `probabilities` are conditional on the gate. Labels take turns, so that none fills the list.
    """
    truth = tasks.targets(train)
    doubt = np.nan_to_num(np.abs(truth - probabilities))
    rows, labels = np.nonzero((doubt >= _DOUBT) & _has_grounds(train, truth, probabilities))
    found = pd.DataFrame({"row": rows, "place": labels, "doubt": doubt[rows, labels]})
    found = found.assign(given=truth[rows, labels] == 1, probability=probabilities[rows, labels])
    found = found.sort_values("doubt", ascending=False, kind="stable").drop_duplicates("row")
    turn = found.groupby(["place", "given"]).cumcount()
    found = found.loc[turn.sort_values(kind="stable").index[:_SUSPECTS]]
    posts = train[["id", "language", "text"]].iloc[found["row"]].set_axis(found.index)
    return found.join(posts).assign(label=[tasks.names[place] for place in found["place"]])


def _has_grounds(train: pd.DataFrame, truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """(posts, labels): where the model knows the label, and the text speaks against it.

    A rare label is improbable for nearly every post, which is no reason to doubt one.
    """
    known = np.isfinite(truth) & np.isfinite(probabilities)
    grounds = np.zeros(truth.shape, bool)
    for rows in train.groupby("language").indices.values():
        yes, no = (known[rows] & (truth[rows] == value) for value in (1, 0))
        ranks = pd.DataFrame(np.where(known[rows], probabilities[rows], np.nan)).rank().to_numpy()
        positives, negatives = yes.sum(axis=0).clip(min=1), no.sum(axis=0).clip(min=1)
        auc = (np.where(yes, ranks, 0).sum(axis=0) / positives - (positives + 1) / 2) / negatives
        distinct = ~train["key"].iloc[rows].duplicated().to_numpy()
        fewest = np.minimum(yes[distinct].sum(axis=0), no[distinct].sum(axis=0))
        evidence = logit(probabilities[rows]) - np.log(positives / negatives)
        against = np.where(yes, -evidence, evidence) >= np.log(_EVIDENCE)
        grounds[rows] = against & (auc >= _LEAST_AUC) & (fewest >= FEWEST_IN_CLASS)
    return grounds
