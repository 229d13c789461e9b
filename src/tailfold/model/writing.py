"""Writing a table chunk by chunk. The file appears only once it is whole."""

import os
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import date, time
from hashlib import file_digest, sha256
from itertools import count
from math import isfinite
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import xlsxwriter
from xlsxwriter.exceptions import XlsxFileError

from tailfold.data.cells import as_text
from tailfold.data.spreadsheets import defused
from tailfold.errors import UserError
from tailfold.files import atomic, write_bytes

Write = Callable[[pd.DataFrame], None]
_EXCEL_ROWS, _EXCEL_CELL, _EXCEL_DIGITS = 1_048_576, 32_767, 15


@contextmanager
def writing(path: Path, bom: bool = False) -> Iterator[Write]:
    """Excel needs a `bom`, a byte order mark, to read CSV as UTF-8."""
    writers: dict[str, Callable[[Path], AbstractContextManager[Write]]] = {
        ".csv": lambda file: _delimited(file, ",", bom),
        ".tsv": lambda file: _delimited(file, "\t", bom),
        ".parquet": _parquet,
        ".xlsx": _excel,
    }
    if path.suffix.lower() not in writers:
        raise UserError(f"{path}: the output's name must end in one of {', '.join(writers)}")
    _refuse_others_file(path)
    try:
        with atomic(path) as unfinished:
            with writers[path.suffix.lower()](unfinished) as write:
                yield write
            _refuse_others_file(path)  # which may have been saved in the meantime
            checksum = _checksum(unfinished)
    except XlsxFileError as error:
        raise UserError(f"cannot write {path} ({error})") from None
    with suppress(
        OSError, RuntimeError
    ):  # without a receipt, the next run refuses, which loses nothing
        write_bytes(_receipt(path), checksum)


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """A file of tailfold's own that holds posts, for a person to open in a spreadsheet."""
    with atomic(path) as unfinished, _delimited(unfinished, ",", bom=True) as write:
        write(table)


def _refuse_others_file(path: Path) -> None:
    """Only a checksum tells an earlier output from one whose labels a person has corrected."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    receipt = _receipt(path)
    if not (path.is_file() and receipt.exists() and receipt.read_bytes() == _checksum(path)):
        raise UserError(
            f"{path} exists, and is not an unchanged output of tailfold; "
            "choose another name, or delete it"
        )


def _receipt(path: Path) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(state, "tailfold/outputs", sha256(bytes(path.resolve())).hexdigest())


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return file_digest(file, "sha256").digest()


def _arrow(chunk: pd.DataFrame) -> pa.Table:
    arrays = [pa.array(cells, from_pandas=True) for _, cells in chunk.items()]
    return pa.table(arrays, list(chunk.columns))


def _with_text(chunk: pd.DataFrame, needs: Callable[[Any], bool]) -> pd.DataFrame:
    columns = [as_text(cells) if needs(cells.dtype) else cells for _, cells in chunk.items()]
    return pd.concat(columns, axis="columns")


@contextmanager
def _delimited(path: Path, separator: str, bom: bool) -> Iterator[Write]:
    def write(chunk: pd.DataFrame) -> None:
        table = defused(_with_text(chunk, lambda dtype: dtype.kind not in "iuf"))
        options = pyarrow.csv.WriteOptions(
            include_header=file.tell() == start, delimiter=separator, quoting_header="needed"
        )
        pyarrow.csv.write_csv(_arrow(table), file, options)

    with path.open("wb") as file:
        start = file.write(BOM_UTF8 * bom)
        yield write


@contextmanager
def _parquet(path: Path) -> Iterator[Write]:
    def write(chunk: pd.DataFrame) -> None:
        # A workbook's or JSON's column may change its type from row to row.
        table = _arrow(_with_text(chunk, pd.api.types.is_object_dtype))
        if not writers:
            writers.append(stack.enter_context(pq.ParquetWriter(path, table.schema)))
        writers[0].write_table(table)

    writers: list[pq.ParquetWriter] = []
    with ExitStack() as stack:
        yield write


@contextmanager
def _excel(path: Path) -> Iterator[Write]:
    def write(chunk: pd.DataFrame) -> None:
        header = [] if sheet.dim_rowmax is not None else [chunk.columns]
        for cells in [*header, *chunk.astype(object).to_numpy().tolist()]:
            if (row := next(rows)) == _EXCEL_ROWS:
                raise UserError(f"Excel holds {_EXCEL_ROWS:,} rows; write .csv or .parquet")
            for column, cell in enumerate(cells):
                if isinstance(cell, date | time):
                    sheet.write_datetime(row, column, cell)
                elif isinstance(cell, int | float) and isfinite(cell) and _is_exact(cell):
                    sheet.write(row, column, cell)
                elif text := cell if isinstance(cell, str) else as_text(pd.Series([cell]))[0]:
                    if len(text.encode("utf-16-le")) > 2 * _EXCEL_CELL:
                        raise UserError(
                            f"row {row + 1} is too long for Excel's cells of {_EXCEL_CELL:,} "
                            "characters, where an emoji counts as two; write .csv or .parquet"
                        )
                    sheet.write_string(row, column, text)  # and never as a formula or link

    options = {"constant_memory": True, "remove_timezone": True}
    with xlsxwriter.Workbook(path, options | {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        sheet, rows = book.add_worksheet(), count()
        yield write


def _is_exact(number: float) -> bool:
    """Excel would round a tweet's id."""
    return isinstance(number, float) or abs(number) < 10**_EXCEL_DIGITS
