"""Reading words in which digits, symbols or another alphabet's letters stand in for letters."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import chain, islice, product
from statistics import mode
from typing import NamedTuple

import regex

from tailfold.data.lexicon import LONGEST_WORD, WORD, Vocabulary

# Habits that Unicode's confusables lack: each character, and then the letters that it stands for.
_STAND_INS = {
    "LATIN": "4a @a 3e €e 1ilı !iı |li 0oö 5sş $sş 7t 8b 9gğ 6gb 2z ηn μu ωw πn пn иu ьb шw яr",
    "CYRILLIC": "0о 3зе 4ча @а 6б 1и 5с $с 7т 8в 9я uи nп bь rг wш",
    "GREEK": "0ο 1ι 3ε 4α @α 7τ nη wω",
    "ARABIC": "1ا 2ءأ 3ع 5خه 6ط 7ح 8قغ 9صقو 0ه ١ا ۱ا ٥ه ۵ه ٤ع ٩و",
}
ALPHABETS = tuple(_STAND_INS)
_MOST_READINGS = 81
_ESTABLISHED = 3  # times in train, from which a spelling such as mp3 is a word
_ONE_AS_L = re.compile(r"(?<=[aeiouıöü])1|1(?=[aeiouıöü])", re.IGNORECASE)
_AMOUNT = re.compile(r"[$€]?\d{2,}[^\W\d]{1,2}")  # 100k
_DOMAIN = re.compile(r"\.[a-z]{2}")


class _Reading(NamedTuple):
    word: str
    evidence: int  # of a disguise: 2 is enough, 1 may be chance, and -1 speaks against one


def in_plain_letters(text: str, vocabulary: Vocabulary) -> str:
    """One clear disguise, or two likely ones, gets all of a post's words read as disguised."""
    characters = set(text)
    odd = {c for c in characters if _may_stand_in(c, vocabulary.alphabet)}
    if not odd:
        return text
    suspects = {word for word in WORD.findall(text) if not odd.isdisjoint(word)}
    if not any(c.isalpha() for word in suspects for c in word):
        return text
    usual, letters = script(vocabulary.alphabet[:1]), list(filter(str.isalpha, characters))
    scripts = sorted(
        ALPHABETS,
        key=lambda each: (
            -sum(bool(_letters_for(c, each, vocabulary.alphabet)) for c in letters),
            each != usual,
        ),
    )
    readings: dict[str, _Reading] = {}
    # A stray Cyrillic letter is no reason to read the post's numbers as words.
    lettered = {w for w in suspects if w.isalpha() or (w[0] == "@" and not w.isascii())}
    for words in (lettered, suspects - lettered):
        read = {word: _read(word, scripts, vocabulary) for word in words}
        evidence = [reading.evidence for reading in read.values()]
        if sum(each for each in evidence if each > 0) >= max(2, evidence.count(-1)):
            readings |= read

    def plain(found: regex.Match[str]) -> str:
        is_address = "@" in found[0] and _DOMAIN.match(text, found.end())
        return readings[found[0]].word if found[0] in readings and not is_address else found[0]

    return WORD.sub(plain, text) if readings else text


def _read(word: str, scripts: list[str], vocabulary: Vocabulary) -> _Reading:
    """The commonest word that this could be, or else its likeliest spelling."""
    if len(word) > LONGEST_WORD:
        return _Reading(word, 0)
    spellings = {each: _spellings(word, each, vocabulary.alphabet) for each in scripts}
    best = max(chain([word], *spellings.values()), key=vocabulary.count)
    typed, letters = vocabulary.count(word), list(filter(str.isalpha, word))
    if not letters or typed >= _ESTABLISHED or _AMOUNT.fullmatch(word):
        return _Reading(best, 0)
    if word[0] == "@" and best == word:  # a handle, in which digits mean nothing
        name = _read(word[1:], scripts, vocabulary) if word[1:].isalpha() else _Reading(word[1:], 0)
        return _Reading(f"@{name.word}", max(name.evidence, 0))
    written_in = mode(map(script, letters))
    guess = next(chain(spellings[scripts[0]], spellings.get(written_in, [])), None)
    if len({script(c) for c in letters if c.lower() != c.upper()}) > 1 and (guess or best != word):
        return _Reading(best if best != word else str(guess), 2)
    if best != word:
        # Rai1 and 5min hold a word and a number.
        bare = word.strip("0123456789@$€!|")
        clear = len(word) > 3 or bare == word != "".join(letters)
        beats_bare = vocabulary.count(best) > vocabulary.count(bare)
        return _Reading(best, beats_bare * ((len(word) > 2) + clear))
    # Many such words make a post Franco-Arabic, say, and not disguised.
    is_foreign = not guess or script(guess[0]) != script(vocabulary.alphabet[:1])
    return _Reading(guess or word, -(is_foreign and not typed))


def _spellings(word: str, target: str, alphabet: str) -> list[str]:
    """The ways to write a word in the letters of the `target` script, the likeliest first."""
    options = [_letters_for(character, target, alphabet) for character in word]
    for one in _ONE_AS_L.finditer(word) if target == "LATIN" else []:
        options[one.start()] = "l" + options[one.start()].replace("l", "")
    spellings = map("".join, islice(product(*options), _MOST_READINGS))
    shouted = word.isupper() and sum(map(str.isupper, word)) > 1
    return list(map(str.upper, spellings) if shouted else spellings)


@cache
def script(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0] if character else ""


@lru_cache(2**16)
def _may_stand_in(character: str, alphabet: str) -> bool:
    usual = script(alphabet[:1]) or "LATIN"
    if script(character) == usual:
        return usual in ALPHABETS and _letters_for(character, usual, alphabet) != character
    return any(_letters_for(character, each, alphabet) not in character for each in ALPHABETS)


@lru_cache(2**16)
def _letters_for(character: str, target: str, alphabet: str) -> str:
    """The letters of the `target` script that a character could be, the likeliest first."""
    if unicodedata.category(character).startswith("M"):
        return character

    def is_usual(letter: str) -> bool:
        return letter.isascii() or letter.lower() in alphabet

    twins = [c for c in _twins(character) if script(c) == target and c.isalpha()]
    if script(character) == target and character.isalpha():
        usual = sorted(filter(is_usual, twins), key=lambda c: alphabet.find(c.lower()))
        return character if is_usual(character) else "".join(usual) + character
    options = list(dict.fromkeys([*_stand_ins(target).get(character, ""), *twins]))
    is_foreign = target not in map(script, alphabet)
    return "".join(list(filter(is_usual, options)) or options[:is_foreign])


@cache
def _stand_ins(target: str) -> dict[str, str]:
    return {entry[0]: entry[1:] for entry in _STAND_INS[target].split()}


@cache
def _twins(letter: str) -> list[str]:
    """Letters that look like this one, or whose capitals do, with the same accents."""
    if not letter.isalpha():
        return []
    decomposed = unicodedata.normalize("NFD", letter)
    base, accents = decomposed[0], decomposed[1:]
    alike = sorted(_confusables(base), key=lambda c: (c.isupper() != base.isupper(), c))
    alike += sorted(c.lower() for c in _confusables(base.upper()[0]) if base.islower())
    composed = (unicodedata.normalize("NFC", c + accents) for c in alike)
    return [c for c in dict.fromkeys(composed) if len(c) == 1 and c != letter]


def _confusables(character: str) -> set[str]:
    """By Unicode's UTS #39, which ties each character to one prototype."""
    from confusable_homoglyphs.confusables import confusables_data

    def linked(key: str) -> set[str]:
        # The package wraps right-to-left characters in direction marks.
        entries = confusables_data.get(key) or confusables_data.get(f"\u200e{key}\u200e", [])
        return {entry["c"].strip("\u200e") for entry in entries}

    # Arabic letters that differ in their dots share a prototype of two characters.
    near = {c for c in linked(character) if len(c) == 1}
    found = near.union(*map(linked, near))
    return {c for c in found if len(c) == 1 and unicodedata.is_normalized("NFKC", c)}
