"""The kind of task that one column's values, lists or objects make."""

import re
import shlex
from collections import Counter
from typing import Any

import numpy as np

from tailfold.data.cells import text_of
from tailfold.data.formats.table import key
from tailfold.data.labels import MISSING, ZERO_ONE, answers, items, number, plain
from tailfold.errors import UserError
from tailfold.project.questions import (
    Answers,
    Labels,
    about_values,
    limited,
    minus_one,
    one_class,
    refuse_ambiguous,
    refuse_joined,
    refuse_nested,
)

Task = dict[str, Any]  # as in params.yaml
_SLIPS = 0.1  # of lists, which may name a label twice by mistake
_NO_ANSWER = ("none", "?", "-", "--", ".", "unknown", "skip", "skipped")  # among 0s and 1s
ANNOTATOR = re.compile("annotat|rater|rating|coder|worker|judg|vote|labell?er|reader|^ann?\\b")


def task_of(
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
    refuse_nested(column, given)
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
    return bool(ANNOTATOR.search(key(column))) and not flags.cutoff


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
    names = limited(column, _spellings(_names(given, {""})))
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
        positions = limited(column, [f"{column}_{n + 1}" for n in range(len(lists[0]))])
        otherwise = ", or name it with --votes in place of --labels if each is an annotator's vote"
        return _multilabel(column, positions, flags) | _cutoff(column, names, flags, otherwise)
    if binary := _with_positive(column, names, flags, alone=True):
        return binary | {"separator": flags.separator or "|"}
    if not names:
        raise UserError(f'every list in "{column}" is empty, so no post has a label')
    return _multilabel(column, limited(column, names), flags)


def _multilabel(column: str, labels: list[str], flags: Labels) -> Task:
    separator = flags.separator or "|"
    return {"kind": "multilabel", "labels": labels, "column": column, "separator": separator}


def _cutoff(column: str, values: list[str], flags: Labels, otherwise: str = "") -> Task:
    """The setting, where a list's or an object's numbers are not 0s and 1s."""
    others = set(map(plain, values)) - {*ZERO_ONE, *map(plain, flags.unknown), *MISSING, ""}
    if others == {"-1"}:
        raise minus_one(column)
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
    negative = limited(column, [name for name in values if name not in positive])
    typos = [name for name in negative if plain(name).strip(".!'\"") in map(plain, positive)]
    if typos and not flags.classes:
        raise UserError(
            f"{about_values(column, values)}; add --positive {shlex.quote(typos[0])} if that is "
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
        refuse_joined(column, values, flags)
    if binary := _with_positive(column, values, flags, alone=columns == 1):
        if not binary["negative"] and not flags.empty_is_negative:
            raise one_class(column, values[0], has_missing)
        return binary
    binary = {"kind": "binary", "labels": [column]}
    numbers = np.array([number(name) for name in values])
    strays = [name for name in values if plain(name) not in ZERO_ONE]
    is_lone = list(numbers[numbers < 0]) == [-1] and len(values) > 1
    if is_lone and (flags.cutoff or not flags.classes):
        raise minus_one(column)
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
    limited(column, values)
    if len(values) == 1:
        raise one_class(column, values[0], has_missing)
    if not flags.classes:
        refuse_ambiguous(column, values, counts.total(), columns)
    return {"kind": "multiclass", "labels": values, "column": column}


def _spellings(counts: Counter[str]) -> list[str]:
    """Each distinct value once, as it is most often typed."""
    rarest_first = sorted(counts, key=counts.__getitem__)
    return [name for _, name in sorted({plain(each): each for each in rarest_first}.items())]
