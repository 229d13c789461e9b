"""Finding copies of a post: an equal key, or a similar MinHash signature.

Both are made from the text as it was typed, so neither depends on cleaning or on the language.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from itertools import chain, islice, takewhile
from operator import eq
from typing import NamedTuple, Self
from unicodedata import normalize

import emoji
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from rensa import RMinHash

from tailfold.data.cleaning import without_addresses
from tailfold.data.languages import placeholders
from tailfold.data.ngrams import chunks, count_ngrams

# Lengths are in UTF-8 bytes, since a Chinese character says as much as three Latin letters.
_WORDLESS = 8  # under this, a post's emoji are part of what it says
_SHORT = 20  # under this, one changed word makes another post, and many people type the same
_LETTERS = 600  # that are compared; any two long texts share most of their trigrams
_BANDS, _BAND = 32, 3  # these find 98% of the pairs at the least similarity
_ROW_BITS, _MULTIPLIER = 23, np.uint64(0x9E3779B97F4A7C15)
LEAST_SIMILARITY = 0.5
_SURE_COPY = 0.85
_SHORT_WORD, _LONGEST_WORD = 4, 20  # letters; the first is for typos, and for text without spaces

_MAY_HOLD_PLACEHOLDERS = r"[@\[<{&]|://|(?i:www\.)|RT|URL|^rt"  # which spares most posts the search
_HASHTAG = re.compile(r"[#＃][^\s#＃]+")
_NOT_A_LETTER = r"[^\pL\pM\pN]+|[\x{FE00}-\x{FE0F}\x{0307}\x{20E3}]"


class Pairs(NamedTuple):
    first: np.ndarray  # rows
    second: np.ndarray
    similarity: np.ndarray  # the estimated Jaccard index of their trigrams


@dataclass(frozen=True)
class Fingerprints:
    keys: np.ndarray  # equal for posts that differ in case, punctuation, emoji or placeholders
    texts: np.ndarray  # without placeholders
    signatures: np.ndarray  # of the letters outside hashtags: (posts, bands * band)
    short: np.ndarray  # a mask

    @classmethod
    def of(cls, texts: list[str]) -> Self:
        bare, typed = list(texts), pd.Series(texts, dtype="str")
        for row in np.flatnonzero(typed.str.contains(_MAY_HOLD_PLACEHOLDERS)).tolist():
            bare[row] = _placeholder().sub(" ", without_addresses(texts[row]))
        letters = _letters(bare)
        tagged = [row for row, text in enumerate(bare) if "#" in text or "＃" in text]
        bodies = list(letters)
        untagged = _letters([_HASHTAG.sub("", bare[row]) for row in tagged])
        for row, body in zip(tagged, untagged, strict=True):
            bodies[row] = body if len(body.encode()) >= _WORDLESS else bodies[row]
        sizes = np.array([len(body.encode()) for body in bodies], int)
        for row in np.flatnonzero(sizes < _WORDLESS).tolist():
            symbols = "".join(sorted(set(bare[row]) & emoji.EMOJI_DATA.keys()))
            letters[row] = bodies[row] = letters[row] + symbols or texts[row].strip()
        keys = [blake2b(each.encode(), digest_size=8).hexdigest() for each in letters]
        signatures = _signatures([body[:_LETTERS] for body in bodies])
        return cls(np.array(keys, object), np.array(bare, object), signatures, sizes < _SHORT)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    def similar_pairs(self) -> Pairs:
        """Each post meets one other in each band, so the time is linear however many are alike."""
        found = []
        for band, rows in self._sorted_bands():
            same = np.diff(band >> 32) == 0
            found.append(self._compared(rows[:-1][same], self, rows[1:][same]))
        return _distinct(found)

    def similar_in(self, other: "Fingerprints") -> Pairs:
        """Pairs of a row here and a row of `other`."""
        found = [Pairs(np.empty(0, int), np.empty(0, int), np.empty(0))]
        bands = zip(self._sorted_bands(), other._sorted_bands(), strict=True)
        for (band, rows), (theirs, their_rows) in bands if len(self.keys) * len(other.keys) else []:
            after = np.searchsorted(theirs, band)
            for places in ((after - 1).clip(min=0), after.clip(max=len(theirs) - 1)):
                same = band >> 32 == theirs[places] >> 32
                found.append(self._compared(rows[same], other, their_rows[places[same]]))
        return _distinct(found)

    def are_copies(self, other: "Fingerprints", pairs: Pairs) -> np.ndarray:
        """A mask of the similar pairs that are the same post, and not just on the same subject."""
        copies = pairs.similarity >= _SURE_COPY
        firsts = _words(self.texts[pairs.first[~copies]])
        seconds = _words(other.texts[pairs.second[~copies]])
        copies[~copies] = list(map(_differ_in_a_word, firsts, seconds))
        return np.asarray(copies & ~self.short[pairs.first])

    def _sorted_bands(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each band, a sorted number for each post, and whose row that is.

        From the top: a hash of the band, one more value that sorts the likest together, the row.
        """
        rows, row_bits = np.arange(len(self.keys), dtype=np.uint64), 2**_ROW_BITS - 1
        for start in range(0, _BANDS * _BAND, _BAND):
            values = self.signatures.take(range(start, start + _BAND + 1), axis=1, mode="wrap")
            four = values.view("<u8")[:, 0]
            hashed = (four >> 16) * _MULTIPLIER >> 32 << 32
            ordered = np.sort(hashed | (four << _ROW_BITS) & 0xFFFFFFFF | rows)
            yield ordered, (ordered & row_bits).astype(int)

    def _compared(self, rows: np.ndarray, other: "Fingerprints", theirs: np.ndarray) -> Pairs:
        similarity = (self.signatures[rows] == other.signatures[theirs]).mean(axis=1)
        least = np.where(self.short[rows] | other.short[theirs], 1, LEAST_SIMILARITY)
        return Pairs(*(each[similarity >= least] for each in (rows, theirs, similarity)))


def _words(texts: np.ndarray) -> list[list[str]]:
    parts = [_HASHTAG.sub("", text).split() for text in texts]
    letters = iter(_letters(list(chain.from_iterable(parts))))
    return [list(filter(None, islice(letters, len(words)))) for words in parts]


def _differ_in_a_word(first: list[str], second: list[str]) -> bool:
    joined = "".join(first), "".join(second)
    one_of_several = _differing(first, second) <= 1 and min(len(first), len(second)) > 2
    longest = _LONGEST_WORD if one_of_several else _SHORT_WORD
    return _differing(*joined) <= min(longest, max(map(len, joined)) / 3)


def _differing(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of what is left of the longer, without the start and the end that they share."""
    start = sum(takewhile(bool, map(eq, first, second)))
    end = sum(takewhile(bool, map(eq, first[start:][::-1], second[start:][::-1])))
    return max(len(first), len(second)) - start - end


def _distinct(found: list[Pairs]) -> Pairs:
    first, second, similarity = map(np.concatenate, zip(*found, strict=True))
    _, places = np.unique(first.astype(np.int64) << 32 | second, return_index=True)
    return Pairs(first[places], second[places], similarity[places])


@cache
def _placeholder() -> re.Pattern[str]:
    """Retweet marks, HTML entities, and what corpora put in place of a handle or a link."""
    words = "|".join(map(re.escape, sorted({*placeholders(), "url"})))
    return re.compile(
        rf"[\[<{{](?i:{words})[\]>}}]|&#?\w{{2,6}};|RT\b(?<!\wRT)|^rt\b|(?:HTTP)?URL\b"
    )


def _letters(texts: list[str]) -> list[str]:
    # Turkish pairs I with ı and İ with i, which casefold alone keeps apart.
    folded = [normalize("NFKC", text).casefold().replace("ı", "i") for text in texts]
    letters = pc.replace_substring_regex(pa.array(folded, pa.large_string()), _NOT_A_LETTER, "")
    return list(letters.to_pylist())


def _signatures(texts: list[str]) -> np.ndarray:
    signatures = np.empty((len(texts), _BANDS * _BAND), "<u2")
    for part in chunks(texts):
        trigrams = count_ngrams(texts[part], longest=3, shortest=3)
        hashes, starts = trigrams.indices.astype(np.uint64), trigrams.indptr.astype(np.uint64)
        digests = RMinHash.digest_matrix_from_flat_token_hashes(hashes, starts, _BANDS * _BAND, 0)
        signatures[part] = np.array(digests.to_rows(), np.uint32)  # the low half is enough
    return signatures
