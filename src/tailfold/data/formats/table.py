"""What the readers share."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from tailfold.errors import UserError

MAX_CELL = 100_000  # characters
MAX_COLUMNS = 2_000
ROWS_ABOVE_HEADER = 20
CHUNK_ROWS = 8192
_CHUNK_CHARACTERS = 4_000_000

Row = tuple[int, Sequence[Any]]  # its number in a spreadsheet, and its cells


class Table(NamedTuple):
    size: int  # rows, roughly
    chunks: Iterator[pd.DataFrame]  # one or more, with headers and values as they were saved
    unread: Sequence[str] = ()  # a workbook's other sheets


class NoHeader(UserError):
    def __init__(
        self, name: str, required: Collection[str], first_row: str, is_named: bool = False
    ) -> None:
        """`is_named` is for a format whose columns always have names."""
        wanted = " and ".join(f'"{column}"' for column in required)
        found = (
            f"the first row is {first_row.strip()[:150]!r}" if first_row.strip() else "it is empty"
        )
        super().__init__(
            f"{name} has no field {wanted}; it has {first_row[:300] or 'none'}. "
            "Name the one with the posts with data.text (--text)"
            if is_named
            else f"{name}: found no header row with a column named {wanted}; {found}. "
            "Name the column with data.text (--text) or, in a file without a header, "
            "name them all with data.header (--header)"
        )


def key(header: object) -> str:
    return str(header).strip().casefold()


def as_typed(cell: object) -> object:
    """A workbook holds every number as a float, as does a column with gaps."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def is_header(cells: Iterable[object], required: Collection[str]) -> bool:
    """A nested field such as `data.text` needs only the column that holds it."""
    names = set(map(key, cells))
    return all(name in names or name.partition(".")[0] in names for name in map(key, required))


def named(name: str, found: Sequence[object], given: list[str] | None) -> list[str]:
    """A header row's names or, where they repeat, the given ones."""
    names = [each for each in map(key, found) if each]
    return checked(name, given[: len(found)] if given and len(set(names)) < len(names) else found)


def checked(name: str, header: Sequence[object]) -> list[str]:
    """Without the empty cells at its end."""
    names = [str(cell) for cell in header]
    while names and not names[-1].strip():
        names.pop()
    if len(names) > MAX_COLUMNS:
        raise UserError(f"{name} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}")
    if repeated := [each for each, n in Counter(map(key, names)).items() if each and n > 1]:
        raise UserError(
            f'{name}: there are two columns named "{repeated[0]}"; rename one, '
            "or name all the columns with data.header (--header)"
        )
    return names


def with_gaps(header: list[str], rows: Iterable[Row]) -> Iterable[Row]:
    """In a table of one column, an empty row between two others is an empty text."""
    return _with_gaps(rows) if len(header) == 1 else rows


def _with_gaps(rows: Iterable[Row]) -> Iterator[Row]:
    last = None
    for number, cells in rows:
        if last is not None:
            yield from ((gap, [""]) for gap in range(last + 1, number))
        yield (last := number), cells


def in_chunks(header: list[str], rows: Iterable[Row], dtype: str) -> Iterator[pd.DataFrame]:
    chunk: dict[int, Sequence[Any]] = {}
    characters = 0
    for number, cells in rows:
        if len(chunk) == CHUNK_ROWS or characters > _CHUNK_CHARACTERS:
            yield pd.DataFrame(list(chunk.values()), list(chunk), header, dtype=dtype)
            chunk, characters = {}, 0
        chunk[number] = cells
        characters += len(
            "".join(cells if dtype == "str" else [c for c in cells if type(c) is str])
        )
    yield pd.DataFrame(list(chunk.values()), list(chunk), header, dtype=dtype)
