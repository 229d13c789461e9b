"""Words that get a post flagged on their own. A group's name among them shows a bias."""

from collections import Counter
from itertools import chain

import numpy as np
import pandas as pd
import regex
from scipy import sparse

from tailfold.data.languages import without_placeholders
from tailfold.evaluation.robustness import flags_of, within
from tailfold.model.classifier import Model
from tailfold.tasks import Tasks

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Line_Break=Complex_Context}"
_WORD = regex.compile(rf"[[\p{{L}}\p{{M}}\u200c]--[{_UNSPACED}]]{{2,}}", regex.V1)
_RUN, _LETTER = regex.compile(f"[{_UNSPACED}]{{2,}}"), regex.compile(r"\X")
_LONGEST = 4  # letters with their marks, of a word in a script without spaces
_FRAGMENT = 0.7  # of its posts, in which a piece is part of one and the same longer piece
_FEWEST_POSTS, _MOST_POSTS, _MOST_CHARACTERS = 3, 40_000, 1000
_CONTROL_EVERY = 8


def trigger_words(
    model: Model, columns: list[str], train: pd.DataFrame, seed: int, tokens: float
) -> pd.DataFrame:
    """The `candidates` that the budget allows, each scored as a post.

    `label` is the first of `columns` that a word gets, if any, and `positives` is how many of
    the word's training posts have that label.
    """
    words = within(candidates(train, model.tasks, seed), tokens)
    label = flags_of(model, words)[columns].assign(**{"": True}).idxmax(axis="columns")
    positives = [words.at[row, column] if column else 0 for row, column in label.items()]
    about = words[["language", "text", "posts", "control"]]
    return about.assign(label=label.astype("str"), positives=positives)


def candidates(train: pd.DataFrame, tasks: Tasks, seed: int) -> pd.DataFrame:
    """Words as `text`, with their number of `posts` and how many of those have each label.

    The most promising come first, and languages and labels take turns. Every eighth is a
    `control`: a common word that goes with no label.
    """
    posts = train.drop_duplicates("key").sample(frac=1, random_state=seed)[:_MOST_POSTS]
    words = pd.concat(
        _ranked(part, tasks).assign(language=language)
        for language, part in posts.groupby("language")
    )
    return words.sort_values("turn", kind="stable").reset_index(drop=True)


def _ranked(posts: pd.DataFrame, tasks: Tasks) -> pd.DataFrame:
    words, holds = _occurrences(posts["text"].str[:_MOST_CHARACTERS].tolist())
    truth = posts[tasks.columns].to_numpy(float)
    positives, known = holds @ (truth == 1), holds @ np.isfinite(truth)
    rate = (truth == 1).sum(axis=0) / np.isfinite(truth).sum(axis=0).clip(min=1)
    # A z-score grows with a word's frequency as well as with its association.
    z = pd.DataFrame((positives - known * rate) / np.sqrt(known * rate * (1 - rate) + 1))
    table = pd.DataFrame(positives.astype(int), columns=tasks.columns)
    table = table.assign(text=words, posts=holds.sum(axis=1).astype(int))
    ranks = z.rank(ascending=False, method="first").where(z > 0)
    table["control"] = control = (z < 1).all(axis="columns")
    telling = ranks.min(axis="columns")[~control].rank(method="first")
    common = table["posts"][control].rank(ascending=False, method="first")
    return table.assign(turn=pd.concat([telling, common * (_CONTROL_EVERY - 1)]))


def _occurrences(texts: list[str]) -> tuple[list[str], sparse.csr_array]:
    """The words of several posts, in their usual case, and which posts hold them."""
    written = [_words(without_placeholders(text)) for text in texts]
    by_frequency = Counter(chain.from_iterable(written)).most_common()
    spelling = {word.lower(): word for word, _ in reversed(by_frequency)}
    by_post = [list(dict.fromkeys(map(str.lower, words))) for words in written]
    counts = Counter(chain.from_iterable(by_post))
    common = {word: count for word, count in counts.items() if count >= _FEWEST_POSTS}
    fragments = {
        piece
        for word, count in common.items()
        if _RUN.match(word)
        for piece in _words(word)
        if piece != word and count >= _FRAGMENT * counts[piece]
    }
    words = pd.Index([word for word in common if word not in fragments], dtype=object)
    rows = words.get_indexer(pd.Index(chain.from_iterable(by_post), dtype=object))
    posts = np.repeat(np.arange(len(texts)), [len(each) for each in by_post])
    places = rows[rows >= 0], posts[rows >= 0]
    holds = sparse.csr_array((np.ones(len(places[0])), places), (len(words), len(texts)))
    return [spelling[word] for word in words], holds


def _words(text: str) -> list[str]:
    """Where a script has no spaces, any two to four letters in a row may be a word."""
    words: list[str] = _WORD.findall(text)
    for letters in map(_LETTER.findall, _RUN.findall(text)):
        for length in range(2, _LONGEST + 1):
            words += ["".join(letters[n : n + length]) for n in range(len(letters) - length + 1)]
    return words
