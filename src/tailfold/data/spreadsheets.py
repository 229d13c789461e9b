"""CSV that is safe to open in a spreadsheet."""

import pandas as pd

_FORMULA = r"\s*[=+\-@＝＋－＠]"
_HARMLESS = r"\s*[-+]?\d*[.,]?\d*([eE][-+]?\d+)?%?\s*"


def defused(table: pd.DataFrame) -> pd.DataFrame:
    """An apostrophe goes before any text, or header, that a spreadsheet would run as a formula."""
    columns = [_defused(cells) if cells.dtype == "str" else cells for _, cells in table.items()]
    headers = _defused(pd.Series(table.columns, dtype="str")).tolist()
    return pd.concat(columns, axis="columns").set_axis(headers, axis="columns")


def _defused(cells: pd.Series) -> pd.Series:
    risky = _is_risky(cells)
    return cells.mask(risky, "'" + cells) if risky.any() else cells


def undefused(cells: pd.Series) -> pd.Series:
    """The cells that got an apostrophe from `defused`, without it. It leaves none risky."""
    if not (marked := cells.str.startswith("'")).any():
        return cells[:0]
    bare = cells[marked].str[1:]
    bare = bare[_is_risky(bare)]
    return bare[:0] if bare.empty or _is_risky(cells).any() else bare


def _is_risky(cells: pd.Series) -> pd.Series:
    return cells.str.match(_FORMULA) & ~cells.str.fullmatch(_HARMLESS)
