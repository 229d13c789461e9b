"""How often each word occurs in train, which settles what a disguised word stands for."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self
from zlib import crc32

import numpy as np
import pandas as pd
import regex

# With the symbols that stand in for letters.
WORD = regex.compile(r"(?:[\p{L}\p{M}\p{N}$€]+|@(?!USER|URL)|(?<![!|.?])[!|]{1,2}(?=\w))+")
LONGEST_WORD = 30
_ALL = "*"  # languages together
_MOST_POSTS, _MOST_WORDS = 100_000, 200_000  # of a language
_USUAL = 0.001  # the share of a language's letters from which one is in its alphabet


@dataclass(frozen=True)
class Vocabulary:
    """Of one language. Its words are hashed, so that a model holds no readable text."""

    words: np.ndarray = field(default_factory=lambda: np.zeros((2, 0), np.uint32))  # hash, count
    alphabet: str = ""  # in lower case, the commonest letter first

    @classmethod
    def fit(cls, tokens: Counter[str]) -> Self:
        words: Counter[int] = Counter()
        letters: Counter[str] = Counter()
        for token, count in tokens.most_common(_MOST_WORDS):
            letters.update(token.lower())
            for word in WORD.findall(token):
                words[_hashed(word)] += count
        spelling = [(c, n) for c, n in letters.most_common() if c.isalpha() or c == "\u200c"]
        least = _USUAL * sum(n for _, n in spelling)
        table = np.array(sorted(words.items()), np.uint32).reshape(-1, 2).T.copy()
        return cls(table, "".join(c for c, n in spelling if n >= least))

    def count(self, word: str) -> int:
        hashes, wanted = self.words[0].data, _hashed(word)
        place = bisect_left(hashes, wanted)
        return int(self.words[1, place]) if place < len(hashes) and hashes[place] == wanted else 0

    @cached_property
    def total(self) -> int:
        return int(self.words[1].sum())


NO_WORDS = Vocabulary()


@dataclass(frozen=True)
class Lexicon:
    vocabularies: dict[str, Vocabulary] = field(default_factory=dict)

    @classmethod
    def fit(cls, train: pd.DataFrame) -> Self:
        tokens = {
            str(language): _tokens(texts[:: -(-len(texts) // _MOST_POSTS)])
            for language, texts in train["text"].groupby(train["language"])
        }
        together: Counter[str] = Counter()
        for each in tokens.values():
            together.update(each)
        tokens = {**(tokens if len(tokens) > 1 else {}), _ALL: together}
        return cls({language: Vocabulary.fit(each) for language, each in tokens.items()})

    def of(self, language: str) -> Vocabulary:
        return self.vocabularies.get(language) or self.vocabularies.get(_ALL, NO_WORDS)

    def tensors(self) -> dict[str, np.ndarray]:
        """Named with a slash, which no language's name has."""
        tensors = {}
        for language, each in self.vocabularies.items():
            tensors[f"words/{language}"] = each.words
            tensors[f"alphabet/{language}"] = np.frombuffer(each.alphabet.encode(), np.uint8)
        return tensors

    @classmethod
    def read(cls, tensors: dict[str, np.ndarray]) -> Self:
        languages = [name.removeprefix("words/") for name in tensors if name.startswith("words/")]
        return cls(
            {
                name: Vocabulary(
                    tensors[f"words/{name}"], bytes(tensors[f"alphabet/{name}"]).decode()
                )
                for name in languages
            }
        )


NO_LEXICON = Lexicon()


def _tokens(texts: Iterable[str]) -> Counter[str]:
    return Counter(token for text in texts for token in text.split() if "://" not in token)


def _hashed(word: str) -> int:
    # Turkish İ becomes an i with a second dot.
    return crc32(word.lower().replace("\u0307", "").encode())
