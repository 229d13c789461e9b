"""The sentence and the words behind each flag, found by scoring the post without them."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import regex
from scipy.special import logit

from tailfold.data.sentences import Span, quotable_spans, word_spans

WORDS = 3
_SUREST = 1e-6
_BARE = regex.compile(r"[@#]?\P{P}(?:.*\P{P})?")  # a word without the punctuation around it
_COLUMNS = {
    "post": int,
    "label": "str",
    "probability": float,
    "sentence": "str",
    "start": int,
    "end": int,
    "words": object,
}

# From texts and their languages to probabilities of (texts, labels).
Score = Callable[[list[str], list[str]], np.ndarray]


def explanations(
    posts: pd.DataFrame, labels: pd.DataFrame, probabilities: pd.DataFrame, score: Score
) -> pd.DataFrame:
    """A row for each flag. `posts` have `language`, and `text` as the user wrote it."""
    flags = np.argwhere(labels.fillna(0).to_numpy(bool)).tolist()
    texts, languages = posts["text"].tolist(), posts["language"].tolist()

    def log_odds(variants: dict[tuple[int, ...], list[str]]) -> dict[tuple[int, ...], np.ndarray]:
        """Of each key's texts, in one call. A key starts with its post."""
        flat = [(text, languages[key[0]]) for key, each in variants.items() for text in each]
        found = score(*map(list, zip(*flat, strict=True))) if flat else np.empty((0, 0))
        found = logit(np.nan_to_num(found).clip(_SUREST, 1 - _SUREST))
        ends = np.cumsum([len(each) for each in variants.values()], dtype=int)
        return dict(zip(variants, np.split(found, ends), strict=False))

    parts = {post: quotable_spans(texts[post]) or [(0, len(texts[post]))] for post, _ in flags}
    alone = log_odds(
        {
            (post,): [texts[post][start:end] for start, end in spans]
            for post, spans in parts.items()
            if len(spans) > 1
        }
    )
    chosen = [
        (post, *parts[post][alone[post,][:, label].argmax() if (post,) in alone else 0])
        for post, label in flags
    ]
    words = {key: distinct_words(texts[key[0]], *key[1:]) for key in chosen}
    left = log_odds(
        {
            key: [without(texts[key[0]], *key[1:], spans) for spans in [[], *found.values()]]
            for key, found in words.items()
        }
    )
    rows = []
    for (post, label), key in zip(flags, chosen, strict=True):
        drops = left[key][0, label] - left[key][1:, label]
        order, candidates = np.argsort(-drops, kind="stable")[:WORDS], list(words[key])
        telling = [candidates[n] for n in order if drops[n] > 0]
        sentence, probability = texts[post][key[1] : key[2]], probabilities.iat[post, label]
        rows.append((post, labels.columns[label], probability, sentence, *key[1:], telling))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def distinct_words(text: str, start: int, end: int) -> dict[str, list[Span]]:
    """A repeated word is removed everywhere at once, or each copy would cover for the others."""
    found: dict[str, list[Span]] = {}
    for span in word_spans(text, start, end):
        if word := _BARE.search(text, *span):
            found.setdefault(word[0], []).append(word.span())
    return found


def without(text: str, start: int, end: int, removed: list[Span]) -> str:
    edges = [start, *(edge for span in removed for edge in span), end]
    return "".join(text[begin:stop] for begin, stop in zip(edges[::2], edges[1::2], strict=True))
