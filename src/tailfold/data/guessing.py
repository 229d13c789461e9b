"""Which of train's languages a post is in, for posts that do not say or name another.

Cleaning, the members, the stacker and the thresholds all differ by language, and must agree on it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from safetensors.numpy import load, save
from scipy import sparse

from tailfold.data.cleaning import undisguised, without_addresses
from tailfold.data.languages import UNDETERMINED
from tailfold.data.lexicon import NO_LEXICON, Lexicon
from tailfold.data.ngrams import chunks, count_ngrams

_LONGEST, _BUCKETS = 4, 2**16
_MOST_POSTS = 3000  # of a language
_SMOOTHING = 0.1


@dataclass(frozen=True)
class Guesser:
    """Naive Bayes over character n-grams, on text that has not been cleaned."""

    languages: list[str]
    log_probabilities: np.ndarray  # (buckets, languages)
    lexicon: Lexicon = NO_LEXICON  # for cleaning too; earlier models have none

    @classmethod
    def fit(cls, train: pd.DataFrame) -> Self:
        counts = {
            str(language): _ngrams(texts[:: -(-len(texts) // _MOST_POSTS)].tolist()).sum(axis=0)
            for language, texts in train["text"].groupby(train["language"])
        }
        seen = np.column_stack(list(counts.values())) + _SMOOTHING
        return cls(
            list(counts), np.log(seen / seen.sum(axis=0)).astype(np.float32), Lexicon.fit(train)
        )

    def serialised(self) -> bytes:
        ngrams = dict(zip(self.languages, self.log_probabilities.T.copy(), strict=True))
        return save(ngrams | self.lexicon.tensors())

    @classmethod
    def read(cls, content: bytes) -> Self:
        stored = load(content)
        languages = sorted(name for name in stored if "/" not in name)
        ngrams = np.column_stack([stored[name] for name in languages])
        return cls(languages, ngrams, Lexicon.read(stored))

    def plain(self, texts: list[str]) -> list[str]:
        """Without disguises, which make a post look like another language, or like none."""
        if not self.lexicon.vocabularies:
            return texts
        return [undisguised(text, UNDETERMINED, self.lexicon) for text in texts]

    def filled(self, posts: pd.DataFrame) -> pd.Series:
        """A language that train lacks stays, unless train's own `und` posts may be in it."""
        languages = posts["language"].copy()
        unnamed = (languages == UNDETERMINED) | (UNDETERMINED in self.languages)
        languages[unnamed] = self.nearest(posts[unnamed], self.languages)
        return languages

    def nearest(self, posts: pd.DataFrame, among: list[str]) -> pd.Series:
        """Each post's own language if it is `among` these, and else the likeliest of them."""
        languages = posts["language"].copy()
        places = [place for place, name in enumerate(self.languages) if name in among]
        if places and (lacking := ~languages.isin(among)).any():
            texts, best = posts["text"][lacking].tolist(), np.zeros(lacking.sum(), int)
            for part in chunks(texts) if len(places) > 1 else []:
                ngrams = _ngrams(self.plain(texts[part]))
                best[part] = (ngrams @ self.log_probabilities)[:, places].argmax(1)
            languages[lacking] = np.array(self.languages)[places][best]
        return languages


def _ngrams(texts: list[str]) -> sparse.csr_array:
    """Each counts once in a post, so that a repeated emoji does not outweigh its words."""
    found = count_ngrams(list(map(without_addresses, texts)), _LONGEST)
    parts = np.ones_like(found.data), found.indices % _BUCKETS, found.indptr
    return sparse.csr_array(parts, (len(texts), _BUCKETS))
