"""Tasks from the values in the user's label columns. What could be meant two ways is asked."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tailfold.data.cells import fields_of, text_of
from tailfold.data.formats.table import key
from tailfold.data.labels import MISSING, ZERO_ONE, answers, items, number, plain
from tailfold.errors import UserError
from tailfold.tasks import MAX_LABELS

Task = dict[str, Any]  # as in params.yaml
Answers = list[tuple[Any, int]]  # a text, list or object, and how often it is given
_SEPARATORS, _ALSO_IN_NAMES = ",;|#", "_+/"
_SLIPS = 0.1  # of lists, which may name a label twice by mistake
_NO_ANSWER = ("none", "?", "-", "--", ".", "unknown", "skip", "skipped")  # among 0s and 1s
_ANNOTATOR = re.compile("annotat|rater|rating|coder|worker|judg|vote|labell?er|reader|^ann?\\b")
_VAGUE = re.compile("labels?|accept|cats|classes|choices|value|responses|annotations?|y")


@dataclass(frozen=True)
class Labels:
    """What the flags say."""

    groups: list[list[str]]
    gate: str | None = None
    positive: list[str] = field(default_factory=list)
    cutoff: float | None = None
    separator: str | None = None
    classes: bool = False
    empty_is_negative: bool = False
    unknown: list[str] = field(default_factory=list)
    votes: list[list[str]] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        return [c for group in [[self.gate or ""], *self.groups, *self.votes] for c in group if c]


def infer_tasks(table: pd.DataFrame, flags: Labels) -> dict[str, Task]:
    if missing := [column for column in flags.columns if key(column) not in table]:
        raise UserError(
            f'no training file has a column "{missing[0]}"; they have {", ".join(table)}'
        )
    found: list[Task] = []
    for group, are_votes in _groups(flags):
        if are_votes:
            name = group[0] if len(group) == 1 else _common_name(group) or "majority"
            found.append(_task(name, _counts(table, group), flags, votes=group))
            continue
        own = {c: _task(c, _counts(table, [c]), flags, columns=len(group)) for c in group}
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
        by_name = are_numbered_alike(group) and _ANNOTATOR.search(re.sub(r"\d", "", key(group[0])))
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
    return "_".join(word for word in shared if not _ANNOTATOR.search(word.lower()))


def _counts(table: pd.DataFrame, columns: list[str]) -> dict[str, int]:
    cells = pd.concat([table[key(column)] for column in columns]).dropna().str.strip()
    return {str(cell): n for cell, n in cells[cells != ""].value_counts(sort=False).items()}


def _task(
    column: str,
    cells: dict[str, int],
    flags: Labels,
    columns: int = 1,
    votes: list[str] | None = None,
) -> Task:
    whole = _split([(a, n) for cell, n in cells.items() for a in answers(cell, 0)], flags.separator)
    votes = votes or ([column] if _hold_votes(column, whole, flags) else [])
    unknown = {*map(plain, flags.unknown), *([] if flags.classes else MISSING), ""}
    unknown -= set(map(plain, flags.positive))
    given = [(answer, n) for cell, n in cells.items() for answer in answers(cell, len(votes))]
    has_missing = any(isinstance(a, str) and plain(a) in MISSING for a, _ in given)
    given = [(a, n) for a, n in given if plain(text_of(a)) not in unknown]
    if len(votes) != 1:
        given = _split(given, flags.separator)
    elif flags.separator and any(isinstance(a, str) and flags.separator in a for a, _ in given):
        raise UserError(f'"{column}" lists votes; save them with one of , ; | # between them')
    _refuse_nested(column, given)
    lists = [answer for answer, _ in given if isinstance(answer, list)]
    # Among lists of one label, [] is a post without an answer, except in Prodigy's `accept`.
    none_is_a_label = key(column) == "accept" or (flags.empty_is_negative and not flags.positive)
    if any(isinstance(answer, dict) for answer, _ in given):
        task = _from_objects(column, given, flags)
    elif any(len(each) > 1 for each in lists) or ([] in lists and none_is_a_label):
        task = _from_lists(column, given, unknown, flags)
    else:
        task = _from_values(column, _names(given, unknown), flags, columns, has_missing)
    if marks := [*flags.unknown, *task.pop("unknown", [])]:
        task["unknown"] = marks
    return task | ({"votes": votes} if votes else {})


def _hold_votes(column: str, given: Answers, flags: Labels) -> bool:
    """A list of labels has none twice, and a vector has a number for each label."""
    lists = [each for each, _ in given if isinstance(each, list) and each]
    if any(isinstance(item, list) for each in lists for item in each):
        return True
    if not _are_vectors(lists):
        several = [(each, n) for each, n in given if isinstance(each, list) and len(each) > 1]
        repeats = sum(n for each, n in several if len(set(map(text_of, each))) < len(each))
        return repeats > _SLIPS * sum(n for _, n in several)
    return bool(_ANNOTATOR.search(key(column))) and not flags.cutoff


def _are_vectors(lists: list[list[Any]]) -> bool:
    if len(set(map(len, lists))) != 1 or len(lists[0]) < 2:
        return False
    values = {text_of(item) for each in lists for item in each} - {""}
    return not np.isnan([number(value) for value in values]).any()


def _split(given: Answers, separator: str | None) -> Answers:
    """In a column of classes such as sexual_orientation, no part of a cell stands in another."""
    if not separator:
        return given
    parts = [plain(i) for a, _ in given if isinstance(a, str) for i in items(a, separator)]
    if len(set(parts)) == len(parts):
        return given
    return [(items(a, separator) if isinstance(a, str) else a, n) for a, n in given]


def _refuse_nested(column: str, given: Answers) -> None:
    for answer, _ in given:
        inner = list(answer.values()) if isinstance(answer, dict) else answer
        if isinstance(answer, str) and not re.match(r"[\[{]|(c|array|list|set)\(", answer):
            continue
        values = [] if isinstance(answer, str) else list(map(text_of, inner))
        is_flat = not any(isinstance(each, list | dict) for each in inner)
        are_numbers = all(
            plain(each) in ("", *MISSING) or np.isfinite(number(each)) for each in values
        )
        # An object's values are marks, and a list that mixes names with numbers is a span.
        needs_numbers = isinstance(answer, dict) or any(type(each) is int for each in inner)
        if isinstance(answer, str) or not is_flat or (needs_numbers and not are_numbers):
            fields = ", ".join(f"{column}.{each}" for each in fields_of(answer))
            raise UserError(
                f'"{column}" holds objects; name the field with the labels in --labels, '
                f"as one of {fields}"
                if fields
                else f'"{column}" holds {text_of(answer)[:60]}, which is no label or list of labels'
            )


def _names(given: Answers, unknown: set[str]) -> Counter[str]:
    """How often each value, item or key is given."""
    names: Counter[str] = Counter()
    for answer, count in given:
        for name in map(text_of, [answer] if isinstance(answer, str) else answer):
            if plain(name) not in unknown:
                names[name.strip()] += count
    return names


def _from_objects(column: str, given: Answers, flags: Labels) -> Task:
    """Such as {"rude": 1, "spam": 0}."""
    names = _limited(column, _spellings(_names(given, {""})))
    values = [text_of(v) for a, _ in given if isinstance(a, dict) for v in a.values()]
    cutoff = _cutoff(column, values, flags)
    if binary := _with_positive(column, names, flags, alone=True):
        if cutoff:
            raise UserError(f'for one label of "{column}", use --labels {column}.LABEL')
        return binary
    if flags.classes and not cutoff:
        return {"kind": "multiclass", "labels": names, "column": column}
    if len(names) == 1:
        return {"kind": "binary", "labels": names, "column": column} | cutoff
    return _multilabel(column, names, flags) | cutoff


def _from_lists(column: str, given: Answers, unknown: set[str], flags: Labels) -> Task:
    lists = [answer if isinstance(answer, list) else [answer] for answer, _ in given]
    names = _spellings(_names(given, unknown))
    if _are_vectors(lists):
        positions = _limited(column, [f"{column}_{n + 1}" for n in range(len(lists[0]))])
        otherwise = ", or name it with --votes in place of --labels if each is an annotator's vote"
        return _multilabel(column, positions, flags) | _cutoff(column, names, flags, otherwise)
    if binary := _with_positive(column, names, flags, alone=True):
        return binary | {"separator": flags.separator or "|"}
    if not names:
        raise UserError(f'every list in "{column}" is empty, so no post has a label')
    return _multilabel(column, _limited(column, names), flags)


def _multilabel(column: str, labels: list[str], flags: Labels) -> Task:
    separator = flags.separator or "|"
    return {"kind": "multilabel", "labels": labels, "column": column, "separator": separator}


def _cutoff(column: str, values: list[str], flags: Labels, otherwise: str = "") -> Task:
    """The setting, where a list's or an object's numbers are not 0s and 1s."""
    others = set(map(plain, values)) - {*ZERO_ONE, *map(plain, flags.unknown), *MISSING, ""}
    if others == {"-1"}:
        raise _minus_one(column)
    if others and not flags.cutoff:
        raise UserError(
            f'"{column}" holds several numbers for each post, such as {min(others)}; '
            f"say from which one a label is positive with --cutoff{otherwise}"
        )
    return {"cutoff": flags.cutoff} if others else {}


def _with_positive(column: str, values: list[str], flags: Labels, alone: bool) -> Task | None:
    """The binary task for --positive, if that names any of the values."""
    positive = [name for name in values if plain(name) in map(plain, flags.positive)]
    if not positive:
        return None
    negative = _limited(column, [name for name in values if name not in positive])
    typos = [name for name in negative if plain(name).strip(".!'\"") in map(plain, positive)]
    if typos and not flags.classes:
        raise UserError(
            f"{_about(column, values)}; add --positive {shlex.quote(typos[0])} if that is "
            "the same class, or --classes if not"
        )
    binary = {"kind": "binary", "labels": [column]}
    if alone and len(positive) == 1 and np.isnan(number(positive[0])):
        binary |= {"labels": positive, "column": column}
    return binary | {"positive": positive, "negative": negative}


def _from_values(
    column: str, counts: Counter[str], flags: Labels, columns: int, has_missing: bool
) -> Task:
    values = _spellings(counts)
    if not flags.classes:
        _refuse_joined(column, values, flags)
    if binary := _with_positive(column, values, flags, alone=columns == 1):
        if not binary["negative"] and not flags.empty_is_negative:
            raise _one_class(column, values[0], has_missing)
        return binary
    binary = {"kind": "binary", "labels": [column]}
    numbers = np.array([number(name) for name in values])
    strays = [name for name in values if plain(name) not in ZERO_ONE]
    is_lone = list(numbers[numbers < 0]) == [-1] and len(values) > 1
    if is_lone and (flags.cutoff or not flags.classes):
        raise _minus_one(column)
    if flags.cutoff and not all(map(str.isalpha, values)) and not np.isnan(numbers).any():
        if flags.cutoff > 1 and values[0].endswith("%"):
            raise UserError(
                f'"{column}" holds percentages, so give --cutoff as a share, such as 0.5'
            )
        return binary | {"cutoff": flags.cutoff}
    if not strays:
        return binary
    are_gaps = len(values) - len(strays) > 1 and set(map(plain, strays)) <= set(_NO_ANSWER)
    if are_gaps and not flags.classes:
        return binary | {"unknown": strays}
    # A few stray words among 0s and 1s are typos, which the reading then names by row.
    known = sum(count for name, count in counts.items() if plain(name) in ZERO_ONE)
    if known > 0.9 * counts.total() and np.isnan(number(strays[0])) and not flags.classes:
        return binary
    _limited(column, values)
    if len(values) == 1:
        raise _one_class(column, values[0], has_missing)
    if not flags.classes:
        _refuse_ambiguous(column, values, counts.total(), columns)
    return {"kind": "multiclass", "labels": values, "column": column}


def _one_class(column: str, name: str, has_missing: bool) -> UserError:
    return UserError(
        f'every labelled post has the class "{name}" in "{column}". '
        + (
            f"If NA or the like means no, add --classes --positive '{name}'"
            if has_missing
            else f"If an empty cell means no, add --empty-is-negative --positive '{name}'"
        )
    )


def _minus_one(column: str) -> UserError:
    return UserError(
        f'"{column}" holds -1. If that means unknown, add --unknown -1; if it is a class, name '
        "the one that you look for with --positive, or add --classes"
    )


def _spellings(counts: Counter[str]) -> list[str]:
    """Each distinct value once, as it is most often typed."""
    rarest_first = sorted(counts, key=counts.__getitem__)
    return [name for _, name in sorted({plain(each): each for each in rarest_first}.items())]


def _limited(column: str, values: list[str]) -> list[str]:
    if len(values) > MAX_LABELS:
        raise UserError(
            f'"{column}" has {len(values):,} different values, and the limit is {MAX_LABELS} '
            "classes. Is it an id or a text? For shares, add --cutoff; for lists, --separator"
        )
    return values


def _about(column: str, values: list[str]) -> str:
    return f'"{column}" holds {", ".join(v[:40] for v in values[:6])}{", …" * (len(values) > 6)}'


def _refuse_joined(column: str, values: list[str], flags: Labels) -> None:
    """Cells that are lists give themselves away by parts that stand in other cells too."""
    alone = set(map(plain, values))
    words = [value for value in values[: 10 * MAX_LABELS] if np.isnan(number(value))]
    # Beside --positive, not_hate is a class.
    for separator in _SEPARATORS + ("" if flags.positive else _ALSO_IN_NAMES + " "):
        lists = [set(map(plain, items(name, separator))) for name in words if separator in name]
        lists = [each for each in lists if len(each) > 1]
        is_shared = separator in _SEPARATORS and any(each & alone for each in lists)
        if is_shared or any(each <= alone or lists.count(each) > 1 for each in lists):
            raise UserError(
                f"{_about(column, values)}; add --separator '{separator}' for lists of labels, "
                "or add --classes if each value is a class"
            )


def _refuse_ambiguous(column: str, values: list[str], posts: int, columns: int) -> None:
    about, otherwise = _about(column, values), "or add --classes if each value is a class"
    numbers = np.array([number(name) for name in values])
    if not np.isnan(numbers).any() and (columns > 1 or (numbers % 1).any()):
        lists = "add --separator , for lists of labels, " * any("," in name for name in values)
        raise UserError(
            f"{about}; say from which one a post is positive with --cutoff, {lists}{otherwise}"
        )
    if len(values) == 2:
        raise UserError(f"{about}; name the one that you look for with --positive, {otherwise}")
    if len(values) > max(20, posts / 2):
        raise UserError(f"{about}, and nearly every post has its own. Is it an id or a text?")
    is_numeric = np.isfinite(numbers)
    if {"0", "1"} <= set(map(plain, values)) and not is_numeric.all():
        word = values[int(is_numeric.argmin())]
        raise UserError(f"{about}; add --unknown '{word}' if that is no label, {otherwise}")
