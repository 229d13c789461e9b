"""Telling the user what was found in their files, before any time is spent on them."""

import pandas as pd

from tailfold.data.languages import UNDETERMINED, iso_code
from tailfold.data.posts import count_groups, for_training, prepared
from tailfold.data.settings import Cleaning
from tailfold.tasks import Task, Tasks

_UNCLEANED = Cleaning(**dict.fromkeys(Cleaning.model_fields, False))


def describe(splits: dict[str, pd.DataFrame], tasks: Tasks) -> None:
    for split, posts in splits.items():
        if len(posts):
            labelled = posts[tasks.columns].notna().any(axis="columns").sum()
            languages = ", ".join(map(_language, posts["language"].unique()))
            print(f"{split}: {len(posts):,} posts, {labelled:,} labelled; language: {languages}")
    read = splits["train"]
    train, changes = for_training(read, tasks)
    changes |= count_groups(prepared(train, _UNCLEANED)[0], tasks)
    if any(changes.values()):
        print("train: " + "; ".join(f"{n:,} {what}" for what, n in changes.items() if n))
    for task in tasks:
        gate = f", gated by {task.gate.partition(':')[0]}" if task.gate else ""
        print(f"task {task.name}: {task.kind}{gate}")
        for label, column in zip(task.labels, task.columns, strict=True):
            positives, known = int(train[column].sum()), train[column].count()
            note = "" if positives else ", so it will never be predicted"
            print(f"  {label}: {positives:,} of {known:,}{note}")
        for note in _doubts(task, read, train):
            print(f"  {note}")


def _language(code: str) -> str:
    if code == UNDETERMINED:
        return "not known (--language names a column, and --default-language a code)"
    return code if iso_code(code.replace("_", "-").split("-")[0]) else f"{code} (not an ISO code)"


def _doubts(task: Task, read: pd.DataFrame, train: pd.DataFrame) -> list[str]:
    notes = []
    if task.negative:
        notes.append(f"These count as negative: {', '.join(task.negative)}")
    if task.kind == "multiclass" and all(label.isdecimal() for label in task.labels):
        notes.append(
            "If these are counts of annotators and not classes, start again with --cutoff."
        )
    only_marks = task.separator or (train[task.columns].min() == 1).any()
    asked = read[read[task.gate] == 1] if task.gate else read
    if only_marks and (empty := asked[task.columns].isna().any(axis="columns").sum()):
        notes.append(
            f"{empty:,} posts have an empty cell, which is taken as unknown. "
            "If it means no, start again with --empty-is-negative."
        )
    return notes
