"""The writing systems of a text's letters."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache

from tailfold.data.languages import without_placeholders

_ONE_SYSTEM = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "IDEOGRAPHIC": "CJK"}
_SAMPLE = 1000  # posts
_SEEN = 0.01  # the share of posts that must hold a script, for a few letters of it to be normal


def letters_by_script(text: str) -> Counter[str]:
    return Counter(_scripts(text))


def sampled_letters(texts: list[str]) -> list[Counter[str]]:
    return list(map(letters_by_script, texts[:: len(texts) // _SAMPLE + 1]))


def seen_scripts(posts: list[Counter[str]]) -> set[str]:
    holding = Counter(script for post in posts for script in post)
    return {script for script, count in holding.items() if count >= _SEEN * len(posts)}


def is_foreign(text: str, known: Collection[str]) -> bool:
    """Whether it has letters, and none is in a `known` script."""
    has_letters = False
    for script in _scripts(text):
        if script in known:
            return False
        has_letters = True
    return has_letters


def is_blank(text: str) -> bool:
    """Whether it has nothing but spaces, punctuation, invisible characters and placeholders."""
    return all(unicodedata.category(each)[0] in "ZPCM" for each in without_placeholders(text))


def _scripts(text: str) -> Iterator[str]:
    return filter(None, map(_script, without_placeholders(text)))


@cache
def _script(character: str) -> str | None:
    plain = unicodedata.normalize("NFKC", character)[0]
    if unicodedata.category(plain) not in ("Ll", "Lu", "Lo"):
        return None
    word = unicodedata.name(plain, "UNNAMED").split()[0]
    return _ONE_SYSTEM.get(word, word)
