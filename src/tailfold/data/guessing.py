"""Which of train's languages a post is in, for posts that do not say or name another.

Cleaning, the members, the stacker and the thresholds all differ by language, and must agree on it.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from safetensors.numpy import load, save
from scipy import sparse

from tailfold.data.cleaning import clean, undisguised, without_addresses
from tailfold.data.languages import FOREIGN, UNDETERMINED
from tailfold.data.lexicon import NO_LEXICON, Lexicon
from tailfold.data.ngrams import chunks, count_ngrams
from tailfold.data.scripts import is_foreign, sampled_letters, seen_scripts
from tailfold.data.settings import Cleaning

_LONGEST, _BUCKETS = 4, 2**16
_MOST_POSTS = 3000  # of a language
_SMOOTHING = 0.1
_CLEAR_LEAD = 30  # in log-likelihood; a name or a borrowed word has less
_NUMBERS = re.compile(r"\b\d+\b")
_PLAIN = Cleaning(ftfy=False, disguises=False)
_SCRIPTS = "_scripts"  # stored beside the languages


@dataclass(frozen=True)
class Guesser:
    """Naive Bayes over character n-grams, on text that has not been cleaned."""

    languages: list[str]
    log_probabilities: np.ndarray  # (buckets, languages)
    scripts: frozenset[str]  # of train's posts; an earlier release stored none
    lexicon: Lexicon = NO_LEXICON  # for cleaning too; earlier models have none

    @classmethod
    def fit(cls, train: pd.DataFrame) -> Self:
        counts, scripts = {}, set[str]()
        for language, texts in train["text"].groupby(train["language"]):
            sample = texts[:: -(-len(texts) // _MOST_POSTS)].tolist()
            counts[str(language)] = _ngrams(sample).sum(axis=0)
            cleaned = [clean(text, str(language), _PLAIN) for text in sample[::10] + sample[:100]]
            scripts |= seen_scripts(sampled_letters(cleaned))
        seen = np.column_stack(list(counts.values())) + _SMOOTHING
        log_probabilities = np.log(seen / seen.sum(axis=0)).astype(np.float32)
        return cls(list(counts), log_probabilities, frozenset(scripts), Lexicon.fit(train))

    def serialised(self) -> bytes:
        ngrams = dict(zip(self.languages, self.log_probabilities.T.copy(), strict=True))
        scripts = np.frombuffer(" ".join(sorted(self.scripts)).encode(), np.uint8)
        return save(ngrams | {_SCRIPTS: scripts} | self.lexicon.tensors())

    @classmethod
    def read(cls, content: bytes) -> Self:
        stored = load(content)
        scripts = frozenset(bytes(stored.pop(_SCRIPTS, b"")).decode().split())
        languages = sorted(name for name in stored if "/" not in name)
        ngrams = np.column_stack([stored[name] for name in languages])
        return cls(languages, ngrams, scripts, Lexicon.read(stored))

    def plain(self, texts: list[str]) -> list[str]:
        """Without disguises, which make a post look like another language, or like none."""
        if not self.lexicon.vocabularies:
            return texts
        return [undisguised(text, UNDETERMINED, self.lexicon) for text in texts]

    def foreign(self, texts: Iterable[str]) -> np.ndarray:
        """A mask of the texts that are wholly in scripts that train lacks."""
        return np.array([bool(self.scripts) and is_foreign(t, self.scripts) for t in texts], bool)

    def filled(self, posts: pd.DataFrame) -> pd.Series:
        """A language that train lacks stays, unless train's own `und` posts may be in it.

        A post that names none, and is in no script of train's, is `FOREIGN`.
        """
        languages = posts["language"].copy()
        unnamed = (languages == UNDETERMINED) | (UNDETERMINED in self.languages)
        if not unnamed.any():
            return languages
        texts = posts["text"][unnamed & (languages == UNDETERMINED)].map(without_addresses)
        languages[unnamed] = self.nearest(posts[unnamed], self.languages)
        suspects = texts[self.foreign(texts)]
        languages[suspects.index[self.foreign(self.plain(suspects.tolist()))]] = FOREIGN
        return languages

    def nearest(self, posts: pd.DataFrame, among: list[str]) -> pd.Series:
        """Each post's own language if it is `among` these, and else the likeliest of them."""
        languages = posts["language"].copy()
        places = [place for place, name in enumerate(self.languages) if name in among]
        if places and (lacking := ~languages.isin(among)).any():
            texts, best = posts["text"][lacking].tolist(), np.zeros(lacking.sum(), int)
            for part in chunks(texts) if len(places) > 1 else []:
                best[part] = self._likelihoods(self.plain(texts[part]))[:, places].argmax(1)
            languages[lacking] = np.array(self.languages)[places][best]
        return languages

    def of_parts(self, texts: list[str], languages: np.ndarray, among: list[str]) -> np.ndarray:
        """Each part's language: its post's, unless it is clearly in another `among` these."""
        places = [place for place, name in enumerate(self.languages) if name in among]
        names, result = pd.Index(self.languages)[places], languages.astype(object)
        for part in chunks(texts) if len(places) > 1 else []:
            found, own = self._likelihoods(texts[part])[:, places], names.get_indexer(result[part])
            lead = found.max(axis=1) - found[np.arange(len(own)), own]
            clear = (own >= 0) & (lead > _CLEAR_LEAD)
            result[part] = np.where(clear, names[found.argmax(axis=1)], result[part])
        return result

    def _likelihoods(self, texts: list[str]) -> np.ndarray:
        """(texts, languages) in logs. Digits would tell only which language uses them most."""
        ngrams = _ngrams([_NUMBERS.sub(" ", text) for text in texts])
        return np.asarray(ngrams @ self.log_probabilities)


def _ngrams(texts: list[str]) -> sparse.csr_array:
    """Each counts once in a post, so that a repeated emoji does not outweigh its words."""
    found = count_ngrams(list(map(without_addresses, texts)), _LONGEST)
    parts = np.ones_like(found.data), found.indices % _BUCKETS, found.indptr
    return sparse.csr_array(parts, (len(texts), _BUCKETS))
