"""A post's parts, as rows that a member scores beside it."""

import numpy as np
import pandas as pd

from tailfold.data.sentences import part_spans, spans

# Within a post, each sentence's states take on some of the others' meaning. Among many sentences
# that piles up false alarms, so those of a longer post are read apart.
_FEW_SENTENCES = 4
_SHORT = 2000  # characters, since each part carries a copy of its post
_OWN = {"post": int, "start": int, "end": int, "text": "str", "context": "str"}


def with_parts(posts: pd.DataFrame) -> pd.DataFrame:
    """The posts, and after each its parts. `post` is its position, and `part` tells them apart.

    A part of a short post has that post's text as `context`, and its `start` and `end` there.
    """
    posts = posts.reset_index(drop=True).assign(post=np.arange(len(posts)), part=False)
    found = []
    for post, text in enumerate(posts["text"].tolist()):
        sentences = spans(text)
        context = text if len(sentences) <= _FEW_SENTENCES and len(text) <= _SHORT else None
        parts = [span for span in part_spans(text, sentences) if span != (0, len(text))]
        found += [(post, *span, text[slice(*span)], context) for span in parts]
    own = pd.DataFrame(found, columns=list(_OWN)).astype(_OWN)
    inherited = posts.drop(columns="text").iloc[own["post"]].reset_index(drop=True)
    rows = pd.concat([posts.assign(start=0, end=0), inherited.assign(**own, part=True)])
    return rows.sort_values("post", kind="stable", ignore_index=True)
