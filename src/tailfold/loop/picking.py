"""Active learning: the posts most worth labelling, from a pool that is seen a chunk at a time.

Languages and labels take turns to put their most uncertain posts on a shortlist. From that come
the posts whose n-grams recur on it, and are rare among the labelled posts and the earlier picks.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from tailfold.data.cleaning import without_addresses
from tailfold.data.duplicates import Fingerprints
from tailfold.data.grouping import Grouping
from tailfold.data.ngrams import count_ngrams
from tailfold.tasks import Tasks

_CANDIDATES, _LONGEST_SHORTLIST = 5, 24_000  # for each pick, and in all
_WAITING = 8192  # posts that are checked for copies together
_STEPS = 15  # in a language; each sees the picks of the steps before
_MOST_LABELLED = 5000  # posts of a language whose n-grams are counted
_LONGEST, _CHARACTERS, _BUCKETS = 5, 400, 2**20
_BEST_ODDS = 1.5  # a little over even, since a positive teaches more than a negative does
_LENGTH_POWER = 0.8  # a long post has more new n-grams, but its label says less about each


def pick(
    pool: Iterable[pd.DataFrame],
    labelled: pd.DataFrame,
    tasks: Tasks,
    count: int,
    counts: Counter[str],
) -> pd.DataFrame:
    """At most `count` rows of the pool, the best first. `counts` gains what was passed over.

    All frames have `text` and `language`. The pool's label columns hold probabilities, and its
    index is unique. With none of its chunks there, the result has no columns.
    """
    size = max(count, min(_CANDIDATES * count, _LONGEST_SHORTLIST))
    shortlist = _Shortlist(labelled, tasks, size, counts)
    for chunk in pool:
        shortlist.offer(chunk)
    posts = shortlist.settled()
    if len(posts) <= count:
        return posts
    # The first turns say how many picks each language and label has.
    places, uncertainty = np.arange(count), _uncertainty(posts, tasks).to_numpy()
    labels = _turns(posts, tasks).argmin(axis=1)
    for language, rows in posts.groupby("language").indices.items():
        if len(turns := rows[rows < count]):
            known = labelled["text"][labelled["language"] == language]
            texts = posts["text"].iloc[rows]
            places[turns] = rows[_covering(texts, uncertainty[rows], labels[turns], known)]
    return posts.iloc[places]


class _Shortlist:
    """The `size` posts with the earliest turns, without copies of each other or labelled posts."""

    def __init__(
        self, labelled: pd.DataFrame, tasks: Tasks, size: int, counts: Counter[str]
    ) -> None:
        self._tasks, self._size, self._counts = tasks, size, counts
        self._labelled = Grouping(labelled[["text"]], labelled["text"])
        self._labels = labelled[tasks.columns].to_numpy()
        self._kept: list[pd.DataFrame] = []
        self._waiting: list[pd.DataFrame] = []
        # By language and label, the most uncertain post that has missed the list.
        self._missed = pd.DataFrame(columns=tasks.columns, dtype=float)

    def offer(self, posts: pd.DataFrame) -> None:
        """Most of a large pool cannot beat a post that has missed, and is never fingerprinted."""
        floor = self._missed.reindex(posts["language"], fill_value=-1).to_numpy()
        self._waiting.append(posts[(_uncertainty(posts, self._tasks) > floor).any(axis="columns")])
        if sum(map(len, self._waiting)) >= max(_WAITING, self._size):
            self.settled()

    def settled(self) -> pd.DataFrame:
        """In the order of their turns."""
        if any(map(len, self._waiting)):
            new, self._waiting = pd.concat(self._waiting), []
            known = Grouping(new[["text"]], new["text"]).matches(self._labelled, self._labels).copy
            self._counts["labelled already, or nearly the same as such a post"] += int(known.sum())
            posts = self._ordered(pd.concat([*self._kept, new[~known]]))
            distinct = _without_copies(posts["text"].tolist())
            self._counts["copies of another"] += len(posts) - len(distinct)
            posts = self._ordered(posts.iloc[distinct])
            self._kept, missed = [posts[: self._size]], posts[self._size :]
            missed = _uncertainty(missed, self._tasks).set_axis(missed["language"])
            self._missed = pd.concat([self._missed, missed]).groupby(level=0).max()
        return self._kept[0] if self._kept else pd.DataFrame()

    def _ordered(self, posts: pd.DataFrame) -> pd.DataFrame:
        highest = _uncertainty(posts, self._tasks).max(axis="columns")
        return posts.iloc[np.lexsort((-highest, _turns(posts, self._tasks).min(axis=1)))]


def _uncertainty(posts: pd.DataFrame, tasks: Tasks) -> pd.DataFrame:
    """Highest for a label with the `_BEST_ODDS`, and 0 where no member votes on it."""
    probabilities = posts[tasks.columns].astype(float)
    probabilities /= probabilities + _BEST_ODDS * (1 - probabilities)
    return (probabilities * (1 - probabilities)).fillna(0)


def _turns(posts: pd.DataFrame, tasks: Tasks) -> np.ndarray:
    """(posts, labels): when each label would call the post. Every task has as many turns."""
    uncertainty = _uncertainty(posts, tasks)
    ranks = uncertainty.groupby(posts["language"]).rank(method="first", ascending=False)
    widths = [len(task.labels) for task in tasks for _ in task.labels]
    return np.where(uncertainty > 0, (ranks - 0.5) * widths, np.inf)


def _without_copies(texts: list[str]) -> np.ndarray:
    """The rows that are no copy of an earlier one."""
    if not texts:
        return np.empty(0, int)
    fingerprints = Fingerprints.of(texts)
    rows = np.flatnonzero(~pd.Series(fingerprints.keys).duplicated())
    while True:  # a pass compares a post with only some of its many copies
        left = fingerprints.take(rows)
        pairs = left.similar_pairs()
        copies = np.sort(np.column_stack(pairs[:2])[left.are_copies(left, pairs)])
        if not len(copies):
            return rows
        kept = np.ones(len(rows), bool)
        for earlier, later in sorted(copies.tolist()):
            kept[later] &= not kept[earlier]
        rows = rows[kept]


def _covering(
    texts: pd.Series, uncertainty: np.ndarray, labels: np.ndarray, labelled: pd.Series
) -> np.ndarray:
    """A row of `texts` for each of the `labels`, greedily. `uncertainty` is (texts, labels)."""
    ngrams = _ngrams(texts)
    frequency, seen = ngrams.sum(axis=0), np.ones(_BUCKETS, np.float32)
    if len(labelled):
        seen += _ngrams(labelled[:: -(-len(labelled) // _MOST_LABELLED)]).sum(axis=0)
    idf = np.log((len(texts) + min(len(labelled), _MOST_LABELLED) + 1) / (frequency + seen))
    worth = ((frequency - 1).clip(min=0) * idf**2).astype(np.float32)
    weights = uncertainty**2 / ngrams.sum(axis=1)[:, None] ** _LENGTH_POWER
    picks, free = np.empty(len(labels), int), np.ones(len(texts), bool)
    for step in np.array_split(np.arange(len(labels)), min(_STEPS, len(labels))):
        gain = ngrams @ (worth / seen**2)
        for label in np.unique(labels[step]):
            turns = step[labels[step] == label]
            best = np.argsort(-np.where(free, weights[:, label] * gain, -1), kind="stable")
            picks[turns] = best[: len(turns)]
            free[picks[turns]] = False
        seen += ngrams[picks[step]].sum(axis=0)
    return picks


def _ngrams(texts: pd.Series) -> sparse.csr_array:
    """(posts, buckets): 1 where a post has the n-gram."""
    found = count_ngrams([without_addresses(text)[:_CHARACTERS] for text in texts], _LONGEST)
    parts = np.ones_like(found.data), found.indices % _BUCKETS, found.indptr
    return sparse.csr_array(parts, (len(texts), _BUCKETS))
