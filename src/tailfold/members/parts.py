"""A post's parts, as rows that a member scores beside it."""

import numpy as np
import pandas as pd

from tailfold.data.sentences import parts_of

# Within a post, each sentence's states take on some of the others' meaning. Among many sentences
# that piles up false alarms, so those of a longer post are read apart.
FEW_PARTS = 4
_SHORT = 2000  # characters, since each part carries a copy of its post


def with_parts(posts: pd.DataFrame) -> pd.DataFrame:
    """The posts, and after each its parts. `post` is its position, and `part` tells them apart.

    A part of a short post has that post's text as `context`, and its `start` and `end` there.
    """
    posts = posts.reset_index(drop=True).assign(post=np.arange(len(posts)), part=False)
    parts = parts_of(posts["text"])
    post = parts["post"].to_numpy()
    short = (np.bincount(post, minlength=len(posts)) <= FEW_PARTS) & (
        posts["text"].str.len() <= _SHORT
    )
    inherited = posts.drop(columns="text").iloc[post].reset_index(drop=True)
    context = posts["text"].where(short).iloc[post].reset_index(drop=True)
    parts = inherited.assign(**parts, context=context, part=True)
    rows = pd.concat([posts.assign(start=0, end=0), parts])
    return rows.sort_values("post", kind="stable", ignore_index=True)
