"""Which known post a row is about. Both frames have `id`, `language`, `text` and `split`.

Ids are often row numbers, which every file starts again, so a short id counts only with its text.
"""

from collections import defaultdict

import numpy as np
import pandas as pd

from tailfold.data.cleaning import clean_all
from tailfold.data.duplicates import Fingerprints
from tailfold.data.languages import UNDETERMINED
from tailfold.data.settings import Cleaning

ABOUT = ["id", "language", "text", "split"]
_UNIQUE = r"[0-9a-f]{16}"  # within a platform's or a hashed id
_SCIENTIFIC = r"[1-9](?:[.,]\d+)?[Ee]\+\d\d"


def same_id(rows: pd.DataFrame, known: pd.DataFrame, cleaning: Cleaning) -> pd.DataFrame:
    """Each `row` and known `post` that share an id, by place, and whether the text `agrees`.

    The row's text may be missing, or be the post's as it was typed or as it was cleaned. A row may
    also have the `key` of the typed text, which outlasts a change to the cleaning.
    """
    pairs = _placed(rows, "row").merge(_placed(known, "post"), on="id", suffixes=("", "_known"))
    languages = pairs[["language", "language_known"]]
    is_open = (languages == UNDETERMINED).any(axis="columns")
    pairs = pairs[is_open | (pairs["language"] == pairs["language_known"])]
    agrees = (pairs["text"].str.strip() == "") | (pairs["text"] == pairs["text_known"])
    agrees |= pairs["id"].str.contains(_UNIQUE) & ~pairs["id"].str.endswith("000")
    if len(others := pairs[~agrees]):
        typed = others["text_known"].tolist()
        cleaned = clean_all(typed, others["language_known"].tolist(), cleaning)
        given, *forms = (Fingerprints.of(t).keys for t in (others["text"].tolist(), typed, cleaned))
        if "key" in rows:
            keys = rows["key"].to_numpy(object)[others["row"]]
            given = np.where(keys == "", given, keys)
        agrees[~agrees] = (given == np.stack(forms)).any(axis=0)
    return pairs.assign(agrees=agrees)


def rounded(ids: pd.Series) -> pd.Series:
    """A mask of the ids that a spreadsheet has cut to 15 digits, or shown as 1.79E+18."""
    long = ids.str.fullmatch(r"[1-9]\d{15,30}")
    is_cut = ids[long].str.fullmatch(r"\d{15}0+").all()
    return ids.str.fullmatch(_SCIENTIFIC) | (long & is_cut)


def unrounded(rows: pd.DataFrame, known: pd.DataFrame, cleaning: Cleaning) -> list[str]:
    """For rows with rounded ids, that of a known post with their text and about that id, or ""."""
    known = known[known["id"].str.fullmatch(r"\d{11,31}")]
    typed, by_key = known["text"].tolist(), defaultdict[str, list[str]](list)
    for texts in (typed, clean_all(typed, known["language"].tolist(), cleaning)):
        for key, name in zip(Fingerprints.of(texts).keys, known["id"], strict=True):
            by_key[key].append(name)
    values = [float(name.replace(",", ".")) for name in rows["id"]]
    found = []
    for key, value in zip(Fingerprints.of(rows["text"].tolist()).keys, values, strict=True):
        gap, name = min(((abs(int(n) / value - 1), n) for n in by_key[key]), default=(1, ""))
        found.append(name if gap < 0.01 else "")
    return found


def same_text(rows: pd.DataFrame, known: pd.DataFrame, places: np.ndarray) -> pd.Series:
    """By row, a post of its split with its very text, that is not among `places` already."""
    by = ["split", "text", *["language"] * bool((rows["language"] != UNDETERMINED).all())]
    free = _placed(known, "post")
    free = free[~free["post"].isin(places) & free["text"].isin(rows["text"]) & (free["text"] != "")]
    first, second = (t.assign(nth=t.groupby(by).cumcount()) for t in (rows[ABOUT], free))
    return first.reset_index(names="row").merge(second, on=[*by, "nth"]).set_index("row")["post"]


def _placed(posts: pd.DataFrame, name: str) -> pd.DataFrame:
    return posts[ABOUT].assign(**{name: np.arange(len(posts))})
