"""Lists and objects in a cell. All formats give them as text, and they are parsed here alone."""

import ast
import json
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tailfold.data.formats.table import as_typed, key
from tailfold.errors import UserError

# NumPy prints its types' names, and no commas: Python would read ['a' 'b'] as ['ab'].
_ITEM = re.compile(
    r"\b(?:array|np\.\w+)(?=\()|,\s*dtype=[^)]*"
    r"""|('(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?|[\w.]+|[])])(\s+(?=['"\w[-]))?"""
)
_UNQUOTED = re.compile(r"""[\[{]([^][{}()'":]*)[]}]""")  # [rude, spam], or Postgres's {rude,spam}


def text_of(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(value)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, np.ndarray | tuple):
        return text_of(list(value))
    return "" if pd.isna(value) else str(as_typed(value))


def as_text(cells: pd.Series) -> pd.Series:
    if cells.dtype == "str":
        return cells
    if isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype.kind in "iuU":
        return cells.astype(pd.ArrowDtype(pa.string())).astype("str").fillna("")
    return pd.Series([text_of(cell) for cell in cells.tolist()], cells.index, "str", cells.name)


def parsed(cell: str) -> Any:
    """The list or object that the cell spells out, as JSON or Python does, or else the cell."""
    text = cell.strip()
    if text[:1] + text[-1:] not in ("[]", "{}", "()"):
        return cell
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):  # about unknown escapes
            value = ast.literal_eval(_ITEM.sub(lambda m: (m[1] or "") + "," * bool(m[2]), text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        bare = _UNQUOTED.fullmatch(text)
        return [item.strip() for item in bare[1].split(",") if item.strip()] if bare else cell
    if isinstance(value, set):
        return sorted(value, key=str)
    return list(value) if isinstance(value, list | tuple) else value if text[0] == "{" else cell


def field(value: Any, path: list[str]) -> Any:
    """What a nested value holds under these keys. A list of objects gives a list."""
    if not path:
        return value
    if isinstance(value, list):
        return [field(each, path) for each in value]
    found = (v for k, v in value.items() if key(k) == path[0]) if isinstance(value, dict) else []
    return field(next(iter(found), None), path[1:])


def nested_column(file: str, table: pd.DataFrame, name: str) -> pd.Series | None:
    """The cells that a name such as `data.text` stands for, if a column has such objects."""
    for header in table.columns:
        if key(name).startswith(f"{key(header)}."):
            path = key(name).removeprefix(f"{key(header)}.").split(".")
            values = dict(zip(table.index, map(parsed, as_text(table[header])), strict=True))
            broken = [row for row, each in values.items() if each and isinstance(each, str)]
            if broken and any(map(fields_of, values.values())):
                raise UserError(f'{file}, row {broken[0]}: "{header}" holds no valid object')
            found = [text_of(field(each, path)) for each in values.values()]
            return pd.Series(found, table.index, "str", name)
    return None


def fields_of(value: Any) -> list[str]:
    """The keys of an object, or of a list's first."""
    first = value[0] if isinstance(value, list) and value else value
    return list(map(str, first)) if isinstance(first, dict) else []
