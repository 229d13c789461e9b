"""A post's sentences and words, and the parts of it that are scored on their own."""

import re
from itertools import pairwise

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
# In words. A long post may lack stops, so its long sentences are read in overlapping windows.
_LONG_POST, _LONG_SENTENCE, _WINDOW, _STRIDE = 40, 16, 10, 7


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


def part_spans(text: str, sentences: list[Span] | None = None) -> list[Span]:
    """The sentences or windows that have words."""
    parts = spans(text) if sentences is None else sentences
    if len(text) > _LONG_POST and len(_WORD.findall(text)) > _LONG_POST:
        parts = [window for sentence in parts for window in _windows(text, *sentence)]
    return [
        (start, end)
        for start, end in parts
        if end - start == len(text) or _LETTER.search(PLACEHOLDER.sub("", text[start:end]))
    ]


def _windows(text: str, start: int, end: int) -> list[Span]:
    if len(words := word_spans(text, start, end)) <= _LONG_SENTENCE:
        return [(start, end)]
    steps = -(-(len(words) - _WINDOW) // _STRIDE)
    firsts = [step * (len(words) - _WINDOW) // steps for step in range(steps + 1)]
    return [(words[first][0], words[first + _WINDOW - 1][1]) for first in firsts]
