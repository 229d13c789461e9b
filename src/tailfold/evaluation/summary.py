"""metrics/summary.txt: the scores, then what a reader must know to trust them."""

from typing import Any

import pandas as pd

from tailfold.ensemble.decision import Decision
from tailfold.tasks import Tasks

Scores = dict[str, dict[str, dict[str, Any]]]  # by split, task and figure

_MARKS = {
    "macro_f1_shipped": "the score of model/, which lacks the imported members",
    "contaminated": "too high, as the pseudo-labels' teacher saw every fold",
    "transductive": "the test text was pseudo-labelled and trained on",
}


def summary_text(scores: Scores, notes: list[str]) -> str:
    rows = {(split, task): row for split, tasks in scores.items() for task, row in tasks.items()}
    lines = [pd.DataFrame.from_dict(rows, orient="index").to_string(na_rep="")]
    return "".join(f"{line}\n" for line in lines + [""] * bool(notes) + notes)


def notes_in(summary: str) -> list[str]:
    return summary.partition("\n\n")[2].splitlines()


def caveats(
    scores: Scores, labels: pd.DataFrame, copies: pd.DataFrame, shared: pd.DataFrame, tasks: Tasks
) -> list[str]:
    """`shared` counts each split's posts whose `data.group` is in train."""
    marks = {mark for by_task in scores.values() for row in by_task.values() for mark in row}
    lines = [f"{mark}: {meaning}." for mark, meaning in _MARKS.items() if mark in marks]
    if len(scores) == 1:
        lines.append("With no dev or test posts to score, these are train's, out of fold.")
    lines += [
        f"{split}: {count:,} posts have a copy in train, and are not scored; see copies.csv."
        for split, count in copies.groupby("split").size().items()
    ]
    lines += [
        f"{row.split}: {row.posts:,} scored posts share their data.group with train, so the score "
        "may be too high for new groups."
        for row in shared.itertuples()
    ]
    multilabel = labels["task"].isin([task.name for task in tasks if task.kind == "multilabel"])
    absent = labels[multilabel & (labels["positives"] == 0)]
    lines += [
        f"{split}: {count:,} pairs of label and language have no positive post, and count as F1 0."
        for split, count in absent.groupby("split", sort=False).size().items()
    ]
    return lines


def target_notes(decision: Decision, labels: pd.DataFrame, recall: str, tasks: Tasks) -> list[str]:
    """`recall` names the column of `labels` that belongs to this decision."""
    oof, lines = labels[(labels["split"] == "oof") & (labels["positives"] > 0)], []

    def lowest(column: str, words: str) -> str:
        recalls = oof[oof["task"] + ":" + oof["label"] == column].set_index("language")[recall]
        return f", {words} {recalls.min():.3f} in {recalls.idxmin()}" if recalls.count() > 1 else ""

    for column, found in decision.precision.items():
        aim = f"{column}: precision of at least {found.target:g}"
        bound = f"out-of-fold lower bound is {found.lower_bound:.3f}"
        if not found.reached:
            lines.append(f"{aim} cannot be reached, so no post is flagged; the best {bound}")
            continue
        left = f"leaves a recall of {found.recall:.3f} at threshold {found.threshold:.2f}"
        lines.append(f"{aim} {left}{lowest(column, 'and as little as')}; the {bound}")
    for column, met in decision.recall.items():
        aim = f"{column}: recall of at least {met.target:g}"
        if not met.reached:
            aim += " cannot be promised with so few positive posts; catching them all"
        cost = f"flags {met.flag_rate:.1%} of posts, with a precision of {met.precision:.3f}"
        opens = decision.gate == "hard" and tasks[column.partition(":")[0]].gate
        lines.append(
            f"{aim} {cost} at threshold {met.threshold:.3g}; the out-of-fold lower bound is "
            f"{met.lower_bound:.3f}{lowest(column, 'but recall is as little as')}"
            + ". Those posts get the gate's label too, unless ensemble.gate is soft"
            * bool(opens)
        )
    return lines
