"""Excel and OpenDocument workbooks."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from tailfold.data.formats.table import (
    ROWS_ABOVE_HEADER,
    NoHeader,
    Row,
    Table,
    as_typed,
    checked,
    in_chunks,
    is_header,
    key,
    named,
    with_gaps,
)
from tailfold.data.settings import Files
from tailfold.errors import UserError


class _Sheet(NamedTuple):
    name: str
    size: int
    header: list[str] | None  # None if it has no header row with the required columns
    rows: Iterator[Row]


def read_workbook(path: Path, required: Collection[str], files: Files) -> Table:
    """The named sheets, or else all that have the header. Several get the column `sheet`."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            wanted = _wanted(names, files.sheet or "")
            loaded = [book.get_sheet_by_name(n, load_merged_cells=False) for n in wanted or names]
    except CalamineError as error:
        raise UserError(f"{path} is not a workbook, or is damaged or locked ({error})") from None
    if not (filled := [sheet for sheet in loaded if sheet.height]):
        raise UserError(f"{path}: {f'the sheet {wanted[0]}' if wanted else 'every sheet'} is empty")
    opened = [_opened(path, sheet, required, files) for sheet in filled]
    sheets = opened if wanted else [sheet for sheet in opened if sheet.header] or opened
    is_clear = not files.sheet and sheets[0].header and _are_alike(sheets)
    if len(sheets) > 1 and not (wanted or is_clear):
        raise UserError(
            f"{path} has the sheets {', '.join(repr(sheet.name) for sheet in filled)}; "
            "name those with the posts in data.sheet (--sheet A,B)"
        )
    sheets = [_with_header(path, sheet, required, files) for sheet in sheets]
    read = [sheet.name for sheet in sheets]
    unread = [name for name in (names if wanted else [s.name for s in filled]) if name not in read]
    return Table(sum(sheet.size for sheet in sheets), _chunks(path, sheets), unread)


def _wanted(names: list[str], given: str) -> list[str]:
    """The setting may be for another workbook, which leaves none."""
    by_key = {key(name): name for name in names}
    asked = [given] if key(given) in by_key else given.split(",")
    return [name for each, name in by_key.items() if each in map(key, asked)]


def _opened(path: Path, sheet: CalamineSheet, required: Collection[str], files: Files) -> _Sheet:
    numbered = enumerate(sheet.iter_rows(), 1)
    rows = ((n, cells) for n, cells in numbered if any(str(cell).strip() for cell in cells))
    first = list(islice(rows, ROWS_ABOVE_HEADER + 1))
    for place, (_, cells) in enumerate(first):
        if is_header(cells, required):
            header = named(str(path), [*map(as_typed, cells)], files.header)
            return _Sheet(sheet.name, sheet.height, header, chain(first[place + 1 :], rows))
    return _Sheet(sheet.name, sheet.height, None, chain(first, rows))


def _are_alike(sheets: list[_Sheet]) -> bool:
    return len({frozenset(map(key, sheet.header or [])) for sheet in sheets}) == 1


def _with_header(path: Path, sheet: _Sheet, required: Collection[str], files: Files) -> _Sheet:
    if sheet.header:
        return sheet
    number, cells = next(sheet.rows, (1, []))
    header = checked(str(path), (files.header or [])[: len(cells)])
    if not is_header(header, required):
        raise NoHeader(str(path), required, ", ".join(map(str, cells)))
    return sheet._replace(header=header, rows=chain([(number, cells)], sheet.rows))


def _chunks(path: Path, sheets: list[_Sheet]) -> Iterator[pd.DataFrame]:
    columns = {key(name): name for sheet in sheets for name in sheet.header or [] if key(name)}
    for sheet in sheets:
        header = sheet.header or []
        rows = with_gaps(header, _under(path, header, sheet.rows))
        for chunk in in_chunks(header, rows, "object"):
            if len(sheets) == 1:
                yield chunk
                continue
            cells = {key(name): column.tolist() for name, column in chunk.items()}
            every = {name: cells.get(each, "") for each, name in columns.items()}
            every |= {} if "sheet" in columns else {"sheet": sheet.name}
            yield pd.DataFrame(every, [f"{n} of {sheet.name}" for n in chunk.index], dtype="object")


def _under(path: Path, header: list[str], rows: Iterable[Row]) -> Iterator[Row]:
    for number, cells in rows:
        if any(str(cell).strip() for cell in cells[len(header) :]):
            raise UserError(f"{path}, row {number}: a cell has no header; name its column")
        yield number, [*map(as_typed, cells[: len(header)])]
