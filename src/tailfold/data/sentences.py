"""A post's sentences and words, and the parts of it that are scored on their own."""

import re
from enum import IntEnum
from itertools import pairwise

from tailfold.data.languages import without_placeholders

Span = tuple[int, int]  # a start and an end, in characters

# A full stop needs a space after it, as links and decimals have none. Other scripts' stops do not.
# A link's length is bounded, or a post of `://` alone would take quadratic time.
_END = re.compile(
    r"(?P<within>://\S{0,2000}\w|\b(?:[A-Z]\.[A-Z]|Mrs?|Ms|Dr)\.)"
    r"|[.!?…][\"'”’»)]{0,3}(?=\s)|[!?](?=\w)|[。！？؟۔।॥።፧။។]+[”」』]?|\n"
)
# Scripts without spaces are cut by length. Spaced letters are one word.
_HAN_AND_KANA, _THAI_TO_KHMER = "\u3040-\u30ff\u3400-\u9fff", "\u0e00-\u109f\u1780-\u17ff"
_WORD = re.compile(
    rf"[{_HAN_AND_KANA}]{{1,2}}|[{_THAI_TO_KHMER}]{{1,6}}|(?:[^\W\d] ){{2,23}}[^\W\d]\b"
    rf"|[^\s{_HAN_AND_KANA}{_THAI_TO_KHMER}]{{1,24}}"
)
_LETTER = re.compile(r"[^\W\d_]")
# In words. A long post may lack stops, so its long sentences are also read in overlapping windows.
_LONG_POST, _LONG_SENTENCE, _RUN_ON, _LONGEST_SENTENCE, _LONGEST_PAIR = 40, 16, 50, 100, 30
_WINDOW, _STRIDE, _OPENING = 10, 7, 5


class Part(IntEnum):
    """The kinds of part. Their numbers are stored with the members' votes."""

    SENTENCE = 0
    PAIR = 1  # of short sentences in a row
    CLAUSE = 2  # words that may well be a sentence without its stop
    WINDOW = 3  # other words of a sentence


def spans(text: str) -> list[Span]:
    """Each sentence, without the spaces around it. A line break ends one too."""
    edges = [0, *(end.end() for end in _END.finditer(text) if not end["within"]), len(text)]
    return [
        (end - len(piece), end - len(piece) + len(piece.rstrip()))
        for start, end in pairwise(edges)
        if (piece := text[start:end].lstrip())
    ]


def word_spans(text: str, start: int, end: int) -> list[Span]:
    return [found.span() for found in _WORD.finditer(text, start, end)]


def parts_of(text: str, sentences: list[Span] | None = None) -> dict[Span, Part]:
    """The parts that are scored beside a post. Each has a word, and none is the whole post."""
    sentences = spans(text) if sentences is None else sentences
    if len(text) <= _LONG_POST or len(_WORD.findall(text)) <= _LONG_POST:
        parts = dict.fromkeys(sentences, Part.SENTENCE)
    else:
        words = [word_spans(text, *sentence) for sentence in sentences]
        parts = {}
        for own, following in zip(words, [*words[1:], []], strict=True):
            if len(own) > _LONG_SENTENCE:
                kind = Part.CLAUSE if len(own) > _RUN_ON else Part.WINDOW
                parts |= dict.fromkeys(map(_extent, _windows(own)), kind)
            # A short insult without a stop is the opening of a longer sentence.
            parts[_extent(own[:_OPENING])] = Part.CLAUSE
            if len(own + following) <= _LONGEST_PAIR:
                parts[_extent(own + following)] = Part.PAIR
            if len(own) <= _LONGEST_SENTENCE:
                parts[_extent(own)] = Part.SENTENCE
    parts.pop((0, len(text)), None)
    return {span: kind for span, kind in parts.items() if _has_words(text[slice(*span)])}


def quotable_spans(text: str) -> list[Span]:
    """Each sentence that has a word, or the windows of one that runs on.

    A short post is among them as a whole, since its sentences may offend only together.
    """
    pieces = []
    for sentence in spans(text):
        words = word_spans(text, *sentence)
        pieces += [words] if len(words) <= _RUN_ON else _windows(words)
    found = [span for span in map(_extent, pieces) if _has_words(text[slice(*span)])]
    is_short = len(found) > 1 and len(word_spans(text, 0, len(text))) <= _RUN_ON
    return [*found, (found[0][0], found[-1][1])] if is_short else found


def _windows(words: list[Span]) -> list[list[Span]]:
    steps = -(-(len(words) - _WINDOW) // _STRIDE)
    firsts = [step * (len(words) - _WINDOW) // steps for step in range(steps + 1)]
    return [words[first : first + _WINDOW] for first in firsts]


def _extent(words: list[Span]) -> Span:
    return words[0][0], words[-1][1]


def _has_words(text: str) -> bool:
    return bool(_LETTER.search(without_placeholders(text)))
