"""A post's parts, as rows that a member scores beside it."""

from itertools import repeat

import pandas as pd

from tailfold.data.sentences import parts_of, spans

# Within a post, each sentence's states take on some of the others' meaning. Among many sentences
# that piles up false alarms, so those of a longer post are read apart.
_FEW_SENTENCES = 4
_SHORT = 2000  # characters, since each part carries a copy of its post
_OWN = {"post": int, "part": bool, "kind": "int8", "start": int, "end": int}
_OWN |= {"text": "str", "context": "str"}


def with_parts(posts: pd.DataFrame) -> pd.DataFrame:
    """The posts, and after each its parts. `post` is its position, and `part` tells them apart.

    A part of a short post has that post's text as `context`, and its `start` and `end` there.
    """
    found: list[tuple[int, bool, int, int, int, str, str | None]] = []
    for post, text in enumerate(posts["text"].tolist()):
        sentences = spans(text)
        context = text if len(sentences) <= _FEW_SENTENCES and len(text) <= _SHORT else None
        found.append((post, False, 0, 0, 0, text, None))
        found += [
            (post, True, kind, *span, text[slice(*span)], context)
            for span, kind in parts_of(text, sentences).items()
        ]
    columns = zip(_OWN.items(), zip(*found, strict=True) if found else repeat(()), strict=False)
    own = pd.DataFrame({name: pd.Series(values, dtype=kind) for (name, kind), values in columns})
    inherited = posts.loc[:, ~posts.columns.isin(_OWN)].take(own["post"])
    return pd.concat([inherited.reset_index(drop=True), own], axis="columns")
