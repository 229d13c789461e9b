"""Tasks and their names, from the columns that the flags name."""

import re

import pandas as pd

from tailfold.data.formats.table import key
from tailfold.data.labels import plain
from tailfold.errors import UserError
from tailfold.project.columns import ANNOTATOR, Task, task_of
from tailfold.project.questions import (
    Labels,
)

_VAGUE = re.compile("labels?|accept|cats|classes|choices|value|responses|annotations?|y")


def infer_tasks(table: pd.DataFrame, flags: Labels) -> dict[str, Task]:
    if missing := [column for column in flags.columns if key(column) not in table]:
        raise UserError(
            f'no training file has a column "{missing[0]}"; they have {", ".join(table)}'
        )
    found: list[Task] = []
    for group, are_votes in _groups(flags):
        if are_votes:
            name = group[0] if len(group) == 1 else _common_name(group) or "majority"
            found.append(task_of(name, _counts(table, group), flags, votes=group))
            continue
        own = {c: task_of(c, _counts(table, [c]), flags, columns=len(group)) for c in group}
        numeric = [
            c for c, task in own.items() if set(task) <= {"kind", "labels", "cutoff", "unknown"}
        ]
        if len(numeric) > 1:
            merged = {k: v for column in numeric for k, v in own[column].items()}
            unknown = sorted({each for c in numeric for each in own[c].get("unknown", [])})
            merged |= {"kind": "multilabel", "labels": numeric}
            found.append(merged | ({"unknown": unknown} if unknown else {}))
            own = {column: task for column, task in own.items() if column not in numeric}
        found += own.values()
    if flags.gate and found[0]["kind"] != "binary":
        raise UserError(f'the gate "{flags.gate}" must be binary; name its class with --positive')
    used = {plain(name) for task in found for name in task.get("positive", [])}
    if unused := [name for name in flags.positive if plain(name) not in used]:
        raise UserError(f'--positive names "{unused[0]}", which no label column holds')

    tasks: dict[str, Task] = {}
    for task in found:
        names = (f"{_name(task)}{n if n > 1 else ''}" for n in range(1, len(tasks) + 2))
        gate = {"gate": next(iter(tasks))} if flags.gate and tasks else {}
        marks = flags.empty_is_negative and task["kind"] != "multiclass"
        empty = {"empty_is_negative": True} if marks else {}
        tasks[next(name for name in names if name not in tasks)] = task | empty | gate
    return tasks


def are_numbered_alike(columns: list[str] | tuple[str, ...]) -> bool:
    """Such as label1 and label2, or rater_a and rater_b."""
    stems = {re.sub(r"\d+|(?<=[-_ .])[a-z]$", "", key(column)) for column in columns}
    return len(columns) > 1 and len(stems) == 1


def _groups(flags: Labels) -> list[tuple[list[str], bool]]:
    """Each flag's columns, the gate's first, and whether they hold votes on one label."""
    groups = [([flags.gate], [flags.gate] in flags.votes)] if flags.gate else []
    for group in [*flags.votes, *(group for group in flags.groups if group not in flags.votes)]:
        by_name = are_numbered_alike(group) and ANNOTATOR.search(re.sub(r"\d", "", key(group[0])))
        if rest := [column for column in group if key(column) != key(flags.gate or "")]:
            groups.append((rest, group in flags.votes or bool(by_name)))
    return groups


def _name(task: Task) -> str:
    def spelt(wish: str) -> str:
        return re.sub(r"[^a-z0-9]+", "_", wish.lower()).strip("_").lstrip("0123456789_")

    labels, column = task["labels"], task.get("column", "").removesuffix(".responses")
    wishes = [labels[0]] if task["kind"] == "binary" else [column]
    if task["kind"] == "multilabel":
        listed = "_".join(labels) if len(labels) < 4 else f"{labels[0]}_and_{len(labels) - 1}_more"
        wishes = [
            each for each in (column, _common_name(labels)) if not _VAGUE.fullmatch(key(each))
        ]
        wishes += [listed] if spelt(labels[0]) else []
    return next(filter(None, map(spelt, wishes)), "task")


def _common_name(names: list[str]) -> str:
    """The words that they all have, such as "target" in target_race and target_age."""
    words = [re.findall(r"[^\W\d_]{3,}", name) for name in names]
    shared = [word for word in words[0] if all(word in each for each in words)]
    return "_".join(word for word in shared if not ANNOTATOR.search(word.lower()))


def _counts(table: pd.DataFrame, columns: list[str]) -> dict[str, int]:
    cells = pd.concat([table[key(column)] for column in columns]).dropna().str.strip()
    return {str(cell): n for cell, n in cells[cells != ""].value_counts(sort=False).items()}
