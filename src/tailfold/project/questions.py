"""What `init` asks where a label column could be meant two ways, and the flags that answer."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tailfold.data.cells import fields_of, text_of
from tailfold.data.labels import MISSING, items, number, plain
from tailfold.errors import UserError
from tailfold.tasks import MAX_LABELS

Answers = list[tuple[Any, int]]  # a text, list or object, and how often it is given
_SEPARATORS, _ALSO_IN_NAMES = ",;|#", "_+/"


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


def refuse_nested(column: str, given: Answers) -> None:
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


def one_class(column: str, name: str, has_missing: bool) -> UserError:
    return UserError(
        f'every labelled post has the class "{name}" in "{column}". '
        + (
            f"If NA or the like means no, add --classes --positive '{name}'"
            if has_missing
            else f"If an empty cell means no, add --empty-is-negative --positive '{name}'"
        )
    )


def minus_one(column: str) -> UserError:
    return UserError(
        f'"{column}" holds -1. If that means unknown, add --unknown -1; if it is a class, name '
        "the one that you look for with --positive, or add --classes"
    )


def limited(column: str, values: list[str]) -> list[str]:
    if len(values) > MAX_LABELS:
        raise UserError(
            f'"{column}" has {len(values):,} different values, and the limit is {MAX_LABELS} '
            "classes. Is it an id or a text? For shares, add --cutoff; for lists, --separator"
        )
    return values


def about_values(column: str, values: list[str]) -> str:
    return f'"{column}" holds {", ".join(v[:40] for v in values[:6])}{", …" * (len(values) > 6)}'


def refuse_joined(column: str, values: list[str], flags: Labels) -> None:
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
                f"{about_values(column, values)}; add --separator '{separator}' for lists of "
                "labels, or add --classes if each value is a class"
            )


def refuse_ambiguous(column: str, values: list[str], posts: int, columns: int) -> None:
    about, otherwise = about_values(column, values), "or add --classes if each value is a class"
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
