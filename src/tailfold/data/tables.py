"""One table as people save it, read as text cells."""

import csv
import io
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import pandas as pd

from tailfold.errors import UserError

MAX_CELL = 100_000  # characters
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 20


def read_file(path: Path, required: Collection[str]) -> pd.DataFrame:
    """A CSV or Parquet file, as `read_table` gives it."""
    if path.suffix.lower() != ".parquet":
        return read_table(str(path), path.read_bytes(), required)
    try:
        table = pd.read_parquet(path)
    except ValueError as error:
        raise UserError(f"{path} is not a Parquet file ({error})") from None
    table = table.reset_index(drop=table.index.names == [None])
    table = table.rename(columns=lambda header: str(header).strip().casefold())
    if table.columns.has_duplicates or not set(required) <= set(table):
        raise UserError(f"{path} needs the columns {', '.join(required)}, and no name twice")
    return table.astype("str").fillna("").set_axis(range(1, len(table) + 1))


def read_table(name: str, content: bytes, required: Collection[str]) -> pd.DataFrame:
    """Cells as typed, under lower-case headers, indexed by the row number a spreadsheet shows.

    The header is the first row that has the `required` columns, which also settles the separator.
    """
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(f'{name}, line {line}: not UTF-8; save the file as "CSV UTF-8"') from None
    csv.field_size_limit(MAX_CELL)
    lines = io.StringIO(text, newline="")
    above, separator, header = _find_header(name, lines, required)
    if repeated := [cell for cell in header if cell and header.count(cell) > 1]:
        raise UserError(f'{name}: there are two columns named "{repeated[0]}"; rename one')

    last_named = max(place for place, cell in enumerate(header) if cell) + 1
    rows, number = {}, above + 1
    try:
        for cells in csv.reader(lines, delimiter=separator, strict=True):
            number += 1
            if not "".join(cells).strip():
                continue
            if len(cells) < last_named or "".join(cells[last_named:]).strip():
                raise UserError(
                    f"{name}, row {number}: {len(cells)} cells under {last_named} headers; "
                    f"give every column a cell, and quote text that holds {separator!r}"
                )
            rows[number] = cells[:last_named]
    except csv.Error as error:
        raise UserError(
            f"{name}, row {number + 1}: a quote is not closed or not doubled, "
            f"or a cell is over {MAX_CELL:,} characters ({error})"
        ) from None
    _refuse_merged_rows(name, rows, separator)
    return pd.DataFrame(list(rows.values()), list(rows), header[:last_named], dtype="str")


def _refuse_merged_rows(name: str, rows: dict[int, list[str]], separator: str) -> None:
    """Two stray quotes make one valid cell of all the rows between them.

    Such a cell gives itself away: its first line ends, and its last line begins, as a row does,
    with values that those columns have elsewhere.
    """
    broken = [(n, at) for n, row in rows.items() for at, cell in enumerate(row) if "\n" in cell]
    seen = [set(column) - {""} for column in zip(*rows.values(), strict=True)] if broken else []
    for number, at in broken:
        lines, after = rows[number][at].splitlines(), len(seen) - at - 1
        first, last = lines[0].split(separator), lines[-1].split(separator)
        whole_rows = len(lines) > 1 and len(first) > after and len(last) > at
        others = [*last[:at], "", *first[len(first) - after :]]
        if whole_rows and any(cell in column for cell, column in zip(others, seen, strict=True)):
            raise UserError(
                f"{name}, row {number}: a stray quote joins this row to those below it; "
                "put the text in quotes, and double the quotes inside it"
            )


def _find_header(
    name: str, lines: io.StringIO, required: Collection[str]
) -> tuple[int, str, list[str]]:
    for above, line in enumerate(islice(lines, _ROWS_ABOVE_HEADER + 1)):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[:MAX_CELL]], delimiter=separator, skipinitialspace=True))
            header = [cell.strip().casefold() for cell in cells]
            if set(required) <= set(header):
                return above, separator, header
    wanted = " and ".join(f'"{column}"' for column in required)
    raise UserError(f"{name}: found no header row with a column named {wanted}")
