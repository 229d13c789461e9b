"""Which known post a row is about. Both frames have `id`, `language`, `text` and `split`.

Ids are often row numbers, which every file starts again, so an id counts only with its text.
"""

import numpy as np
import pandas as pd

from tailfold.data.cleaning import clean_all
from tailfold.data.duplicates import Fingerprints
from tailfold.data.languages import UNDETERMINED
from tailfold.data.settings import Cleaning

ABOUT = ["id", "language", "text", "split"]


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
    if len(others := pairs[~agrees]):
        typed = others["text_known"].tolist()
        cleaned = clean_all(typed, others["language_known"].tolist(), cleaning)
        given, *forms = (Fingerprints.of(t).keys for t in (others["text"].tolist(), typed, cleaned))
        if "key" in rows:
            keys = rows["key"].to_numpy(object)[others["row"]]
            given = np.where(keys == "", given, keys)
        agrees[~agrees] = (given == np.stack(forms)).any(axis=0)
    return pairs.assign(agrees=agrees)


def same_text(rows: pd.DataFrame, known: pd.DataFrame, places: np.ndarray) -> pd.Series:
    """By row, a post of its split with its very text, that is not among `places` already."""
    by = ["split", "text", *["language"] * bool((rows["language"] != UNDETERMINED).all())]
    free = _placed(known, "post")
    free = free[~free["post"].isin(places) & free["text"].isin(rows["text"]) & (free["text"] != "")]
    first, second = (t.assign(nth=t.groupby(by).cumcount()) for t in (rows[ABOUT], free))
    return first.reset_index(names="row").merge(second, on=[*by, "nth"]).set_index("row")["post"]


def _placed(posts: pd.DataFrame, name: str) -> pd.DataFrame:
    return posts[ABOUT].assign(**{name: np.arange(len(posts))})
