"""Groups of posts that must share a fold: copies, near-copies, and the user's `data.group`."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tailfold.data.duplicates import LEAST_SIMILARITY, Fingerprints, Pairs
from tailfold.data.settings import GIVEN_GROUP

# A chain of similar posts that would fill a fold is a template, not one post. Its weakest links
# are cut until it falls apart.
_LARGEST_SHARE, _LARGEST_ANYWAY = 0.2, 10
_CUTS = (0.6, 0.7, 0.8, 0.9, 1.0, np.inf)
_VARIANTS = 5  # from which differing labels show a template, and not a slip


class Matches(NamedTuple):
    """What posts have in common with another split."""

    original: np.ndarray  # the row there that a post is a real copy of, or -1
    shared_group: np.ndarray  # a mask, by `data.group`
    group: np.ndarray  # of the likest post there, or None

    @property
    def copy(self) -> np.ndarray:
        return self.original >= 0


class Grouping:
    """The `keys` and `groups` of posts as they were read, given their `cleaned` texts."""

    def __init__(self, posts: pd.DataFrame, cleaned: pd.Series) -> None:
        fingerprints = Fingerprints.of(posts["text"].tolist())
        self.keys = fingerprints.keys
        self._given = posts.get(GIVEN_GROUP, pd.Series("", posts.index)).fillna("").to_numpy(object)
        # A wording is a distinct key. In the order of the keys, the rows' order has no effect.
        self._wording, _ = pd.factorize(self.keys, sort=True)
        ranked = np.lexsort((fingerprints.signatures[:, 0], self._wording))
        self._rows = ranked[np.diff(self._wording[ranked], prepend=-1) > 0]
        self._distinct = fingerprints.take(self._rows)
        self._similar = self._distinct.similar_pairs()
        # Cleaning also mends broken encodings, which keys leave alone.
        self._texts = cleaned.to_numpy(object)
        self.groups = self._named(self._components(fingerprints.short))

    def matches(self, other: "Grouping", labels: np.ndarray | None = None) -> Matches:
        """With the `labels` of `other`, posts that only share a template with it are no copies."""
        pairs = self._distinct.similar_in(other._distinct)
        pairs = Pairs(*(each[np.argsort(pairs.similarity, kind="stable")] for each in pairs))
        real = self._distinct.are_copies(other._distinct, pairs)
        real &= ~other._templates(labels)[pairs.second]
        # For each wording, a row of `other`. Later assignments are the better matches.
        likest, original = np.full((2, len(self._rows)), -1)
        likest[pairs.first] = other._rows[pairs.second]
        original[pairs.first[real]] = other._rows[pairs.second[real]]
        equal = pd.Index(other._distinct.keys, object).get_indexer(self._distinct.keys)
        likest[equal >= 0] = original[equal >= 0] = other._rows[equal[equal >= 0]]

        row_of = {text: row for row, text in enumerate(other._texts)}
        same_text = np.array([row_of.get(text, -1) for text in self._texts], int)
        found = (same_text >= 0) & ~self._distinct.short[self._wording]
        likest, original = (
            np.where(found, same_text, rows[self._wording]) for rows in (likest, original)
        )
        named = other._given != ""
        group_of = dict(zip(other._given[named], other.groups[named], strict=True))
        by_given = np.array(list(map(group_of.get, self._given)), object)
        by_copy = np.array([*other.groups, None], object)[likest]
        return Matches(original, pd.notna(by_given), np.where(likest >= 0, by_copy, by_given))

    def _components(self, short: np.ndarray) -> np.ndarray:
        # "Thanks!" stands in every thread, and would join them all.
        linking = ~short | (self._given == "")
        anchors = np.full(len(self._rows), -1)
        anchors[self._wording[linking]] = np.flatnonzero(linking)
        certain = np.hstack(
            [
                _links(self.keys, linking),
                _links(self._texts, ~short),
                _links(self._given, self._given != ""),
            ]
        )
        similar = np.stack([anchors[self._similar.first], anchors[self._similar.second]])
        usable = (similar >= 0).all(axis=0)
        cores = _connected(len(self.keys), certain)
        first, second = cores[similar[:, usable]]
        return _unchained(cores, Pairs(first, second, self._similar.similarity[usable]))

    def _named(self, components: np.ndarray) -> np.ndarray:
        """Each group is called after its first key or `data.group`, whatever the rows' order."""
        names = np.where(self._given == "", self.keys, _hashed(self._given))
        ranks, ordered = pd.factorize(names, sort=True)
        return np.asarray(ordered[pd.Series(ranks).groupby(components).transform("min")], object)

    def _templates(self, labels: np.ndarray | None) -> np.ndarray:
        """A mask of the wordings whose look-alikes are too many, or too mixed, to be one post."""
        family = _connected(len(self._rows), np.stack(self._similar[:2]))
        sizes = np.bincount(family)[family]
        templates = sizes > _largest(len(self._rows))
        if labels is not None:
            by_family = pd.DataFrame(labels[self._rows]).groupby(family)
            mixed = (by_family.max() > by_family.min()).any(axis="columns").to_numpy()[family]
            templates |= mixed & (sizes >= _VARIANTS)
        return np.asarray(templates)


def _unchained(cores: np.ndarray, similar: Pairs) -> np.ndarray:
    """Each post's component, once the `similar` pairs have joined the posts' `cores`."""
    sizes, edges = np.bincount(cores), np.stack(similar[:2])
    kept = similar.similarity >= LEAST_SIMILARITY
    for cut in _CUTS:
        components = _connected(len(sizes), edges[:, kept])
        joined = pd.Series(sizes).groupby(components)
        too_large = (joined.sum() - joined.max()).to_numpy() >= _largest(len(sizes))
        if not too_large.any():
            break
        kept &= ~too_large[components[similar.first]] | (similar.similarity >= cut)
    return np.asarray(_connected(len(sizes), edges[:, kept])[cores])


def _largest(count: int) -> float:
    return max(_LARGEST_SHARE * count, _LARGEST_ANYWAY)


def _links(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(2, links), from each row under the mask to the first one with its value."""
    rows = np.flatnonzero(mask)
    codes = pd.factorize(values[rows])[0]
    return np.stack([rows, rows[np.unique(codes, return_index=True)[1]][codes]])


def _connected(nodes: int, edges: np.ndarray) -> np.ndarray:
    graph = coo_array((np.ones(edges.shape[1], bool), tuple(edges)), (nodes, nodes))
    return np.asarray(connected_components(graph, directed=False)[1])


def _hashed(values: np.ndarray) -> np.ndarray:
    """Authors' names must not reach metrics/, which is in git."""
    return np.asarray(pd.util.hash_array(values).astype(str), object)
