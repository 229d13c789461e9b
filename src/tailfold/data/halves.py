"""Posts cut in two. A teacher's scores of the halves show which words matter."""

import numpy as np
import pandas as pd

_SHORTEST = 20  # characters
_LONGEST_WORD = 20  # past it, the script has no spaces


def halves(posts: pd.DataFrame, seed: int) -> pd.DataFrame:
    """`text` and `language` of both parts of each post, cut at a space near its middle."""
    posts = posts[posts["text"].str.len() >= _SHORTEST]
    shares = np.random.default_rng(seed).uniform(0.2, 0.7, len(posts))
    rows = []
    for text, language, share in zip(posts["text"], posts["language"], shares, strict=True):
        cut = int(share * len(text))
        cut = max(cut, text.find(" ", cut, cut + _LONGEST_WORD))
        rows += [(part.strip(), language) for part in (text[:cut], text[cut:]) if part.strip()]
    return pd.DataFrame(rows, columns=["text", "language"], dtype="str")
