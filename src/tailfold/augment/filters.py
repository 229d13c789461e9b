"""From raw replies to synthetic posts."""

import re
from html import unescape

import numpy as np
import pandas as pd

from tailfold.data.posts import cleaned
from tailfold.data.settings import Cleaning
from tailfold.tasks import Tasks

_WRAPPING = re.compile(r"^.*</think>|</?post>", re.DOTALL)
_PREAMBLE = re.compile(r"^\s*(?:sure|certainly|here(?:['’]s| is))\b[^\n]*:[ \t]*\n", re.IGNORECASE)
_REFUSAL = re.compile(
    r"\bI(?: can(?:not|['’]t)| won['’]t| will not|(?: am|['’]m) (?:unable|not able) to) "
    r"(?:help|assist|comply|fulfil|rewrite|write|create|generate|produce|provide)|\bas an AI\b",
    re.IGNORECASE,
)


def synthetic_posts(
    replies: pd.DataFrame, train: pd.DataFrame, taken: set[str], tasks: Tasks, steps: Cleaning
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The usable replies as posts in their source's group, and the reasons for the others.

    `taken` holds the groups of real posts, which a reply must not copy.
    """
    raw = replies["text"].fillna("").tolist()
    texts = [unescape(_PREAMBLE.sub("", _WRAPPING.sub("", text))).strip() for text in raw]
    posts = cleaned(replies.assign(text=texts), steps)
    keys = pd.MultiIndex.from_frame(replies[["language", "source"]])
    sources = train.set_index(["language", "id"]).reindex(keys).reset_index()

    faults = {
        "source not in train": sources["group"].isna(),
        "refused": (posts["finish_reason"] == "content_filter")
        | posts["text"].str.contains(_REFUSAL),
        "cut off": (posts["finish_reason"] == "length") | posts["text"].str.contains("<think>"),
        "empty": posts["text"] == "",
        "broken characters": posts["text"].str.contains("\ufffd"),
        "copy of a real post": posts["group"].isin(taken),
    }
    reason = pd.Series(np.select(list(faults.values()), list(faults), ""))
    reason[(reason == "") & posts["group"].where(reason == "").duplicated()] = "copy of a reply"

    kept = sources[["language", "group"]].assign(
        id=[f"synthetic_{row}" for row in range(len(posts))], text=posts["text"]
    )
    for task in tasks:
        # A rewrite was asked to keep one task's labels. Of the others, only its gate is certain.
        under = [other.name for other in tasks if other.gate in task.columns]
        asked = replies["task"].isin([task.name, *under])
        kept[task.columns] = sources[task.columns].where(asked, axis="index")
    counts = {f"dropped: {why}": int(n) for why, n in reason[reason != ""].value_counts().items()}
    return kept[reason == ""], {"kept": int((reason == "").sum()), **counts}
