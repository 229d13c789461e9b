"""A post's sentences and words, and the parts of it that are scored on their own."""

import re
from collections.abc import Iterable
from itertools import pairwise

import pandas as pd

from tailfold.data.scripts import PLACEHOLDER

Span = tuple[int, int]  # a start and an end, in characters

# A full stop needs a space after it, as links and decimals have none. Other scripts' stops do not.
_END = re.compile(r"[.!?…][\"'”’»)]{0,3}(?=\s)|[!?](?=\w)|[。！？؟۔।॥።፧။។]+[”」』]?|\n")
# Scripts without spaces are cut by length: a Chinese character says about as much as a short word.
_HAN_AND_KANA, _THAI_TO_KHMER = "\u3040-\u30ff\u3400-\u9fff", "\u0e00-\u109f\u1780-\u17ff"
_WORD = re.compile(
    rf"[{_HAN_AND_KANA}]|[{_THAI_TO_KHMER}]{{1,6}}|[^\s{_HAN_AND_KANA}{_THAI_TO_KHMER}]{{1,24}}"
)
_LETTER = re.compile(r"[^\W\d_]")
_LONG, _WINDOW, _OVERLAP = 40, 24, 6  # words


def spans(text: str) -> list[Span]:
    """Each sentence, without the spaces around it. A line break ends one too."""
    edges = [0, *(found.end() for found in _END.finditer(text)), len(text)]
    return [
        (end - len(piece), end - len(piece) + len(piece.rstrip()))
        for start, end in pairwise(edges)
        if (piece := text[start:end].lstrip())
    ]


def word_spans(text: str, start: int, end: int) -> list[Span]:
    return [found.span() for found in _WORD.finditer(text, start, end)]


def part_spans(text: str) -> list[Span]:
    """The sentences that have words, with long ones in overlapping windows."""
    return [
        (start, end)
        for sentence in spans(text)
        for start, end in _windows(text, *sentence)
        if end - start == len(text) or _LETTER.search(PLACEHOLDER.sub("", text[start:end]))
    ]


def parts_of(texts: Iterable[str]) -> pd.DataFrame:
    """`post` (its position), `start`, `end` and `text` of each part that is not its whole post."""
    rows = [
        (post, start, end, text[start:end])
        for post, text in enumerate(texts)
        for start, end in part_spans(text)
        if end - start < len(text)
    ]
    types = {"post": int, "start": int, "end": int, "text": "str"}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def _windows(text: str, start: int, end: int) -> list[Span]:
    if end - start <= _LONG or len(words := word_spans(text, start, end)) <= _LONG:
        return [(start, end)]
    steps = -(-(len(words) - _WINDOW) // (_WINDOW - _OVERLAP))
    firsts = [step * (len(words) - _WINDOW) // steps for step in range(steps + 1)]
    return [(words[first][0], words[first + _WINDOW - 1][1]) for first in firsts]
