"""Which replies are usable, and the synthetic posts that they make."""

import unicodedata
from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd

from tailfold.augment.replies import (
    FAILED,
    REFUSED,
    TOO_LONG,
    UNFINISHED,
    is_reasoning,
    is_refusal,
    standard_reason,
    unwrapped,
)
from tailfold.augment.scripts import Scripts
from tailfold.data.cleaning import clean_all
from tailfold.data.settings import Cleaning
from tailfold.tasks import Tasks

_LONGEST = 4  # times the source's bytes, beyond which a reply is an essay or a loop
_SLACK = {False: 200, True: 600}  # bytes; a translation may be into a wider script


class Judge:
    """`others` are texts of real posts beyond train, which a reply must not copy either."""

    def __init__(self, train: pd.DataFrame, steps: Cleaning, others: Iterable[str] = ()) -> None:
        self.train, self._steps = train, steps
        self._real = {_letters(text) for text in [*train["text"], *others]}
        self._scripts = cache(lambda code: Scripts(list(train["text"][train["language"] == code])))

    def sources(self, replies: pd.DataFrame) -> pd.DataFrame:
        keys = pd.MultiIndex.from_frame(replies[["source_language", "source"]])
        return self.train.set_index(["language", "id"]).reindex(keys).set_axis(replies.index)

    def verdicts(self, replies: pd.DataFrame) -> pd.DataFrame:
        """Each reply's clean `text`, whether it was `trimmed`, and its first `fault` or ""."""
        sources, raw = self.sources(replies), replies["text"].fillna("")
        originals, ended = sources["text"].fillna(""), replies["finish_reason"].map(standard_reason)
        bare = [unwrapped(*each) for each in zip(raw, originals, strict=True)]
        cleaned = clean_all(bare, replies["language"].tolist(), self._steps)
        texts = pd.Series(cleaned, replies.index, "str")
        moved = replies["language"] != replies["source_language"]
        rows = list(zip(texts, originals, moved, replies["language"], strict=True))
        letters, copied = texts.map(_letters), originals.map(_letters)
        faults = {
            "source not in train": sources["group"].isna(),
            "refused": (ended == REFUSED) | np.array([is_refusal(*r[:2]) for r in rows]),
            "too long for the model": ended == TOO_LONG,
            "failed at the endpoint": ended == FAILED,
            "cut off": (ended == "length") | texts.str.contains(UNFINISHED),
            "reasoning without a marked post": [is_reasoning(*row[:2]) for row in rows],
            "empty": letters == "",
            "broken characters": [
                text.count("\ufffd") > old.count("\ufffd") for text, old, *_ in rows
            ],
            "copy of its source": letters == copied,
            "copy of another post": letters.isin(self._real),
            "wrong script": [not self._scripts(row[3]).fit(*row[:3]) for row in rows],
            "far longer than its source": [
                len(text.encode()) > _LONGEST * len(old.encode()) + _SLACK[translated]
                for text, old, translated, _ in rows
            ],
            # One answer to three different posts is a refusal, in whatever language.
            "stock reply": copied.groupby(letters).transform("nunique") >= 3,
        }
        masks = [np.asarray(mask, bool) for mask in faults.values()]
        fault = pd.Series(np.select(masks, list(faults), ""), replies.index)
        fault[(fault == "") & letters.where(fault == "").duplicated()] = "copy of another reply"
        untagged = raw.str.replace("</?answer>", "", regex=True).str.strip()
        trimmed = (untagged != bare) & (fault == "")
        return pd.DataFrame({"text": texts, "trimmed": trimmed, "fault": fault})


def _letters(text: str) -> str:
    """What is left to compare once case, spacing and punctuation are set aside."""
    return "".join(filter(_is_letter, unicodedata.normalize("NFKC", text).casefold()))


@cache
def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN"


def inherited_labels(replies: pd.DataFrame, sources: pd.DataFrame, tasks: Tasks) -> pd.DataFrame:
    """A translation keeps every label. A rewrite keeps its task's and the gates above it."""
    labels = sources[tasks.columns].copy()
    asked = {task.name: replies["task"] == task.name for task in tasks}
    for task in reversed(list(tasks)):
        for other in tasks:
            if other.gate in task.columns:
                asked[task.name] |= asked[other.name]
        labels.loc[(replies["method"] == "paraphrase") & ~asked[task.name], task.columns] = np.nan
    return labels
