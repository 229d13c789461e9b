"""Embeddings for a post's parts. A short post's are cut from its token states, at no cost."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tailfold.members.embeddings import Embeddings, Rows

Embed = Callable[[list[str]], Rows]


def embed_ahead(
    sources: dict[str, pd.DataFrame], embed: Callable[[list[str]], Embeddings], tokens: bool
) -> tuple[Embeddings, dict[str, list[str]]]:
    """All that `embedded_with_parts` will ask for, and each source's texts among it."""
    rows = pd.concat(sources)
    apart = rows["context"].isna() | (not tokens)
    embeddings = embed(rows["text"][apart].tolist())
    contexts = rows["context"][~apart].drop_duplicates()
    if len(contexts) and len(unread := contexts[embeddings.of(contexts.tolist()).cut_short]):
        embeddings = embed(rows["text"][rows["context"].isin(unread)].tolist())
    source = rows.index.get_level_values(0)
    return embeddings, {name: rows["text"][apart & (source == name)].tolist() for name in sources}


def embedded_with_parts(posts: pd.DataFrame, embed: Embed, tokens: bool) -> tuple[Rows, np.ndarray]:
    """A row for each, and a mask of those that were cut out: their vector is the whole post's."""
    texts, context = posts["text"], posts.get("context", pd.Series(None, posts.index, "str"))
    cut_out = context.notna().to_numpy() & tokens
    rows = embed(texts.mask(cut_out, context).tolist())
    states = list(rows.states)
    if len(unread := np.flatnonzero(cut_out & rows.cut_short)):
        apart = embed(texts.iloc[unread].tolist())
        rows.vectors[unread], rows.cut_short[unread] = apart.vectors, apart.cut_short
        cut_out[unread] = False
        for row, each in zip(unread, apart.states, strict=True):
            states[row] = each
    spans = posts[["start", "end"]].to_numpy() if cut_out.any() else np.empty(0)
    for place in np.flatnonzero(cut_out).tolist():
        ends, (start, end) = rows.ends[place], spans[place]
        states[place] = states[place][(ends <= 0) | ((ends > start) & (ends <= end))]
    return rows._replace(states=states, ends=()), cut_out
