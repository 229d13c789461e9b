"""Disguises that people use to get a post past a filter, for measuring how many flags survive.

Each depends only on the text and the seed, and returns the text unchanged where it has nothing to
work on, such as digits for Chinese. The tables are kept apart from cleaning's, which they test.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from random import Random

_WORD = re.compile(r"\S+")
_ADDRESS = re.compile(r"^@|://|www\.|\[.*\]|&\w+;")  # or a placeholder, or an HTML entity
_INVISIBLE = "\u200b\u200c\u200d\u2060\u00ad\ufeff"
_STYLES = ("MATHEMATICAL BOLD", "MATHEMATICAL SANS-SERIF ITALIC", "FULLWIDTH", "CIRCLED")
_LATIN, _CYRILLIC = "aceopxyABCEHKMOPTX", "асеорхуАВСЕНКМОРТХ"
_LOOK_ALIKES = str.maketrans(
    _LATIN + _CYRILLIC + "ijsv" + "οινΑΕΟΤ" + "كيهکیہ",
    _CYRILLIC + _LATIN + "іјѕν" + "oivAEOT" + "کیھكيه",
)
_DIGITS = str.maketrans("aeiostAEIOST" + "озчбОЗЧ" + "اهعح", "431057431057" + "0346034" + "1537")


def invisible(text: str, seed: int = 0) -> str:
    """With a zero-width character after half of the letters."""
    rng = Random(f"{seed} {text}")
    return _letters(text, lambda letter: letter + rng.choice(_INVISIBLE) * (rng.random() < 0.5))


def compatibility(text: str, seed: int = 0) -> str:
    """In one fancy alphabet, such as 𝐛𝐨𝐥𝐝, and with Arabic in presentation forms."""
    forms = _forms("ARABIC") | _forms(Random(f"{seed} {text}").choice(_STYLES))
    return _letters(text, lambda letter: forms.get(letter, letter))


def look_alikes(text: str, seed: int = 0) -> str:
    """With half of the letters that have a twin in another alphabet swapped for it."""
    return _half_swapped(text, _LOOK_ALIKES, seed)


def digits(text: str, seed: int = 0) -> str:
    """With half of the letters that resemble a digit swapped for it: h4te."""
    return _half_swapped(text, _DIGITS, seed)


def spaced(text: str, seed: int = 0) -> str:
    """With the letters of half of the words set apart, by spaces, dots or dashes: h a t e."""
    rng = Random(f"{seed} {text}")
    gap = rng.choice("  .-")

    def apart(word: str) -> str:
        return re.sub(r"(?<=[^\W\d_])(?=[^\W\d_])", gap, word) if rng.random() < 0.5 else word

    return _words(text, apart)


DISGUISES: dict[str, Callable[[str, int], str]] = {
    "invisible characters": invisible,
    "compatibility forms": compatibility,
    "look-alike letters": look_alikes,
    "digits for letters": digits,
    "spaced letters": spaced,
}


def _half_swapped(text: str, table: dict[int, int], seed: int) -> str:
    rng = Random(f"{seed} {text}")
    return _letters(text, lambda letter: letter.translate(table) if rng.random() < 0.5 else letter)


def _letters(text: str, change: Callable[[str], str]) -> str:
    return _words(text, lambda word: "".join(change(c) if c.isalpha() else c for c in word))


def _words(text: str, change: Callable[[str], str]) -> str:
    return _WORD.sub(lambda word: word[0] if _ADDRESS.search(word[0]) else change(word[0]), text)


@cache
def _forms(style: str) -> dict[str, str]:
    """For each letter, a compatibility form whose Unicode name starts with `style`."""
    blocks = *range(0x24B6, 0x24EA), *range(0xFE80, 0xFF5B), *range(0x1D400, 0x1D6A4)
    forms = [c for c in map(chr, blocks) if unicodedata.name(c, "").startswith(style)]
    return {unicodedata.normalize("NFKC", form): form for form in reversed(forms)}
