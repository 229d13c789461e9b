"""Telling the user what was found in their files, before any time is spent on them."""

import pandas as pd

from tailfold.data.exports import SET_ASIDE
from tailfold.data.languages import UNDETERMINED, iso_code
from tailfold.data.posts import count_groups, for_training, prepared
from tailfold.data.reading import TIED, Notes
from tailfold.data.settings import Cleaning
from tailfold.project.inferring import are_numbered_alike
from tailfold.tasks import Task, Tasks

_UNCLEANED = Cleaning(**dict.fromkeys(Cleaning.model_fields, False))
_MANY = 0.02  # of the posts


def describe(splits: dict[str, pd.DataFrame], notes: dict[str, Notes], tasks: Tasks) -> None:
    for split, posts in splits.items():
        if len(posts):
            labelled = posts[tasks.columns].notna().any(axis="columns").sum()
            languages = ", ".join(map(_language, posts["language"].unique()))
            print(f"{split}: {len(posts):,} posts, {labelled:,} labelled; language: {languages}")
    read = splits["train"]
    train, changes = for_training(read, tasks)
    changes |= count_groups(prepared(train, _UNCLEANED)[0], tasks)
    for split, each in notes.items():
        counts = {**each.counts, **(changes if split == "train" else {})}
        if any(counts.values()):
            print(f"{split}: " + "; ".join(f"{n:,} {what}" for what, n in counts.items() if n))
    if changes["duplicated with conflicting labels"] > _MANY * len(train):
        print("If a post has a row for each annotator, start again with --rows-are-votes --id ''.")
    alphas = notes["train"].agreement.alphas(tasks)
    for task in tasks:
        gate = f", gated by {task.gate.partition(':')[0]}" if task.gate else ""
        print(f"task {task.name}: {task.kind}{gate}")
        for label, column in zip(task.labels, task.columns, strict=True):
            positives, known = int(train[column].sum()), train[column].count()
            note = "" if positives else ", so it will never be predicted"
            print(f"  {label}: {positives:,} of {known:,}{note}")
        if found := alphas.get(task.name):
            print(
                f"  The majority of annotators decides. On the {found['posts']:,} posts with "
                f"several votes, their agreement (Krippendorff's alpha) is {found['alpha']:.2f}."
            )
        explained = notes["train"].counts[SET_ASIDE] + notes["train"].counts[TIED.format(task.name)]
        for note in _doubts(task, read, train, explained):
            print(f"  {note}")


def _language(code: str) -> str:
    if code == UNDETERMINED:
        return "not known (--language names a column, and --default-language a code)"
    return code if iso_code(code.replace("_", "-").split("-")[0]) else f"{code} (not an ISO code)"


def _doubts(task: Task, read: pd.DataFrame, train: pd.DataFrame, explained: int) -> list[str]:
    """`explained` posts lack a label for another reason than an empty cell."""
    notes = []
    if task.negative:
        notes.append(f"These count as negative: {', '.join(task.negative)}")
    if (
        task.kind == "multiclass"
        and not task.votes
        and all(label.isdecimal() for label in task.labels)
    ):
        notes.append(
            "If these are counts of annotators and not classes, start again with --cutoff."
        )
    if task.separator and task.labels[0] == f"{task.headers[0]}_1":
        notes.append(
            "Each position in the list is a label, which you can rename in params.yaml. If each "
            f"is an annotator's vote, start again with --votes {task.headers[0]} for --labels."
        )
    elif are_numbered_alike(task.headers):
        notes.append("If these are annotators, start again with --votes in place of --labels.")
    only_marks = task.separator or (train[task.columns].min() == 1).any()
    asked = read[read[task.gate] == 1] if task.gate else read
    if (
        only_marks
        and (empty := asked[task.columns].isna().any(axis="columns").sum() - explained) > 0
    ):
        notes.append(
            f"{empty:,} posts have an empty cell, which is taken as unknown. "
            "If it means no, start again with --empty-is-negative."
        )
    return notes
