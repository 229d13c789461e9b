"""Undoing what hides a word from a model but not from a reader, and leaving real spelling alone."""

import math
import unicodedata
from functools import cache

import emoji
import regex

from tailfold.data.lexicon import LONGEST_WORD, Vocabulary
from tailfold.data.lookalikes import ALPHABETS, in_plain_letters, script

# With the marks that underline a letter or strike it through.
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\u0305\u0332-\u0338]")
_IN_EMOJI = (
    r"(?<=[\p{ExtPict}\p{EMod}])\ufe0f|\ufe0f(?=\u20e3)"
    r"|(?<=[\p{ExtPict}\p{EMod}]\ufe0f?)\u200d(?=\p{ExtPict})"
    r"|(?<=\U0001f3f4)[\U000e0061-\U000e007a]{4,6}\U000e007f"
)
_BRAHMIC, _UNSPACED = r"[[\p{L}\p{M}]--\p{InSC=Other}]", r"\p{Line_Break=Complex_Context}"
_IN_SPELLING = (
    rf"(?<={_BRAHMIC})[\u200c\u200d]|[\u200c\u200d](?={_BRAHMIC})"
    rf"|(?<={_UNSPACED})\u200b|\u200b(?={_UNSPACED})"
    r"|(?<=\p{Mongolian})[\u180b-\u180f]|(?P<cursive>(?<=\p{scx=Arabic})\u200c|\u200c(?=\p{Arabic}))"
)
_HIDDEN = regex.compile(
    rf"(?V1)(?={_INVISIBLE.pattern})(?:(?P<emoji>{_IN_EMOJI})|(?P<spelling>{_IN_SPELLING})|.)"
)
_NOT_IN_WORD = regex.compile(r"\W")  # joiners count as \w
_VIRAMA = 9  # its combining class
_RIDDLED = 0.25  # of the characters; no script has so many joiners
# A prefix such as الـ keeps its tatweel.
_TATWEEL = regex.compile(r"(?<=[\p{L}\p{M}])ـ++(?:(?=[\p{L}\p{M}])|(?<=[\p{L}\p{M}]{5}))")
_LETTER_NAME = regex.compile(
    r"(?:LATIN LETTER SMALL CAPITAL|(?:NEGATIVE \w+|PARENTHESIZED) LATIN \w+ LETTER) ([A-Z])"
)
# Thai, Lao, Hangul and others are spelt with characters that NFKC would change.
_STYLED = ("LATIN", "CJK", "GREEK")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_EAST_ASIAN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")

_IN_WORD, _GAP = r"[\p{L}\p{M}\p{N}@$]", r"[-._*/+~·•–—]"
_LETTER = rf"(?P<letter>(?={_IN_WORD})\X)(?!{_IN_WORD})"
_SPACED = regex.compile(
    rf"(?<!{_IN_WORD}){_LETTER}(?:(?:{_GAP}{{1,3}}{_LETTER})+"
    rf"|(?P<gap> ?{_GAP} |  +){_LETTER}(?:(?P=gap){_LETTER})+"
    rf"|(?P<spaces>(?: {_LETTER}(?!{_GAP}{_IN_WORD}(?!{_IN_WORD})))+))"
)
_WITHOUT_SPACES = regex.compile(rf"[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}{_UNSPACED}]")
_UNKNOWN_WORD, _UNKNOWN_LETTER = 10, 3  # in nats


def in_plain_characters(text: str, vocabulary: Vocabulary) -> str:
    """Without invisible characters, compatibility forms and tatweel."""
    if text.isascii():
        return text
    characters, typed = set(text), text
    if any(map(_is_invisible, characters)):
        text = _visible(text, vocabulary)
    forms = {c: plain for c in characters if (plain := _unstyled(c)) != c}
    if forms.keys() - emoji.EMOJI_DATA.keys():  # 🅰 and Ⓜ are letters only among their like
        text = text.translate(str.maketrans(forms))
        text = text if _EAST_ASIAN.search(text) else text.translate(_FULL_WIDTH)
    if "ـ" in text:
        text = _TATWEEL.sub("", text)
    if text == typed:
        return text
    # In pieces, since it takes quadratic time on a pile of accents.
    pieces = (text[start : start + 2000] for start in range(0, len(text), 2000))
    return "".join(unicodedata.normalize("NFC", piece) for piece in pieces)


def in_plain_words(text: str, vocabulary: Vocabulary) -> str:
    """With spaced letters joined, and digits and look-alikes turned into the letters meant."""
    return in_plain_letters(_joined(text, vocabulary), vocabulary)


@cache
def _is_invisible(character: str) -> bool:
    return bool(_INVISIBLE.match(character))


def _visible(text: str, vocabulary: Vocabulary) -> str:
    """Joiners stay where a script is spelt with them, unless the post is full of them."""

    def is_spelling(found: regex.Match[str]) -> bool:
        if not found["cursive"] or "\u200c" in vocabulary.alphabet:
            return bool(found["spelling"])
        # Persian is full of non-joiners. In Arabic or Urdu, one inside a known word hides it.
        before = text[max(0, found.start() - LONGEST_WORD) : found.start()]
        after = text[found.end() : found.end() + LONGEST_WORD]
        halves = _NOT_IN_WORD.split(before)[-1], _NOT_IN_WORD.split(after)[0]
        return not vocabulary.count("".join(halves).replace("\u200c", ""))

    def is_out_of_place(found: regex.Match[str]) -> bool:
        around = text[max(0, found.start() - 1) : found.end() + 1]
        if found[0] == "\u200d":
            return _VIRAMA not in map(unicodedata.combining, around)
        return around[0].isalpha() and not is_spelling(found)

    hidden = [found for found in _HIDDEN.finditer(text) if not found["emoji"]]
    riddled = len(hidden) > max(3, _RIDDLED * len(text))
    riddled |= sum(map(is_out_of_place, hidden)) > max(2, len(hidden) / 3)
    return str(
        _HIDDEN.sub(lambda f: f[0] if f["emoji"] or (is_spelling(f) and not riddled) else "", text)
    )


@cache
def _unstyled(character: str) -> str:
    """The letters or digit that a compatibility form stands for. Punctuation, ² and ™ stay."""
    if named := _LETTER_NAME.fullmatch(unicodedata.name(character, "")):
        return str(named[1]).lower()
    plain = unicodedata.normalize("NFKC", character)
    style = unicodedata.decomposition(character).partition(" ")[0]
    if style in ("<isolated>", "<initial>", "<medial>", "<final>"):
        return plain if plain.isalpha() else character
    if style in ("<font>", "<wide>"):
        return plain if plain.isalnum() else character
    is_letter = len(plain) == 1 and plain.isalpha() and script(plain) in _STYLED
    return plain if is_letter and style.startswith("<") and character > "ÿ" else character


def _joined(text: str, vocabulary: Vocabulary) -> str:
    """One run that clearly spells a word gets all of a post's runs joined, however short."""
    runs = [run for run in _SPACED.finditer(text) if any(map(str.isalpha, run[0]))]
    if all(len(run.captures("letter")) < 3 for run in runs):
        return text
    words = {run.start(): _words(run, vocabulary) for run in runs}
    if not any(_is_clear(word, vocabulary) for each in words.values() for word in each):
        return text
    joined = {start: " ".join(map("".join, each)) for start, each in words.items()}
    return str(_SPACED.sub(lambda run: joined.get(run.start(), run[0]), text))


def _is_clear(letters: list[str], vocabulary: Vocabulary) -> bool:
    """Whether these are a word in disguise, and not initials, or words of one syllable."""
    word, size = "".join(letters), sum(letter[0].isalpha() for letter in letters)
    if _WITHOUT_SPACES.match(word):
        return size >= (5 if script(word[0]) == "CJK" else 14)
    if size == 3:
        return not word.isupper() and vocabulary.count(word) > 1
    return size > 3 and (
        all(script(c) in ALPHABETS for c in word if c.isalpha()) or vocabulary.count(word) > 0
    )


def _words(run: regex.Match[str], vocabulary: Vocabulary) -> list[list[str]]:
    """The likeliest division of a run's letters into words, by Viterbi over word counts."""
    letters, text = run.captures("letter"), run.string
    # Where the gaps between words differ from those between letters, a run is a word.
    wide = "  " in (text[max(0, run.start() - 2) : run.start()], text[run.end() : run.end() + 2])
    is_word = (wide or not run["spaces"]) and len(letters) <= 20
    if is_word or not vocabulary.total or _WITHOUT_SPACES.match(letters[0]):
        return [letters]

    def cost(start: int, end: int) -> float:
        if count := vocabulary.count("".join(letters[start:end])):
            return math.log(vocabulary.total / count)
        return _UNKNOWN_WORD + _UNKNOWN_LETTER * (end - start)

    best = [(0.0, 0)]  # for each prefix, its cost and where its last word starts
    for end in range(1, len(letters) + 1):
        starts = range(max(0, end - LONGEST_WORD), end)
        best.append(min((best[start][0] + cost(start, end), start) for start in starts))
    words, end = [], len(letters)
    while end:
        words.append(letters[best[end][1] : end])
        end = best[end][1]
    return words[::-1]
