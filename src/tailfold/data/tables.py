"""One table in any format, as text cells under lower-case headers."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

from tailfold.data.cells import as_text, fields_of, nested_column, parsed
from tailfold.data.formats.delimited import Source, read_delimited
from tailfold.data.formats.records import read_json, read_parquet
from tailfold.data.formats.table import MAX_CELL, Table, key
from tailfold.data.formats.workbook import read_workbook
from tailfold.data.settings import PLAIN, Files
from tailfold.data.spreadsheets import undefused
from tailfold.errors import UserError

MAX_ROWS = 2_000_000  # that are held at once; `tailfold predict` has no such limit
DELIMITED = (".csv", ".tsv")
_Reader = Callable[[Any, Collection[str], Files], Table]
_READERS: dict[str, _Reader] = {
    **dict.fromkeys((*DELIMITED, ".tab", ".txt", ""), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
    ".parquet": read_parquet,
}
FORMATS = "a .csv, .tsv, .txt, .xlsx, .json, .jsonl or .parquet file"
_AROUND = '\ufeff" '  # a second file's first header keeps its byte order mark, and so its quotes
_NOTES = re.compile(
    r"(readme|licen[cs]e|copying|citation|changelog|notice|notes|todo|authors|makefile)"
    r"([-_ ][^.]*)?(\.txt)?|.*\.(md|dvc|ini|db)",  # such as desktop.ini and Thumbs.db
    re.IGNORECASE,
)


def is_table(path: PurePath) -> bool:
    is_folder = isinstance(path, Path) and path.is_dir()
    return path.suffix.lower() in _READERS and not (is_folder or is_hidden(path) or is_note(path))


def is_hidden(path: PurePath) -> bool:
    """Editors, Excel and macOS leave such companions beside the real files."""
    return path.name.startswith((".", "~$", "__MACOSX"))


def is_note(path: PurePath) -> bool:
    return bool(_NOTES.fullmatch(path.name))


def open_table(path: Source, required: Collection[str], files: Files = PLAIN) -> Table:
    """Its header is the first row that has the `required` columns, which may be nested fields."""
    if isinstance(path, Path) and not path.is_file():
        raise UserError(f"{path} is not a file")
    read: _Reader = _READERS.get(path.suffix.lower()) or read_delimited
    table = read(path, required, files)
    return table._replace(chunks=_with_nested(str(path), table.chunks, required))


def _with_nested(
    name: str, chunks: Iterator[pd.DataFrame], required: Collection[str]
) -> Iterator[pd.DataFrame]:
    for number, chunk in enumerate(chunks):
        for wanted in (each for each in required if key(each) not in map(key, chunk.columns)):
            cells = nested_column(name, chunk, wanted)
            if cells is None or (not number and len(cells) and not cells.any()):
                raise UserError(f'{name} has no field "{wanted}"; correct data.text (--text)')
            chunk[wanted] = cells
        yield chunk


def read_table(
    path: Source,
    required: Collection[str],
    files: Files = PLAIN,
    counts: Counter[str] | None = None,
) -> pd.DataFrame:
    """Indexed by the row number that a spreadsheet shows. `counts` gains what was left out."""
    counts = Counter() if counts is None else counts
    opened, chunks, rows = open_table(path, required, files), [], 0
    for chunk in opened.chunks:
        refuse_too_many(str(path), rows := rows + len(chunk))
        chunks.append(as_cells(chunk))
    if opened.unread:
        counts[f"sheets not read ({', '.join(opened.unread)})"] += len(opened.unread)
    table = pd.concat(chunks)
    if len(again := _header_rows(table, required)):
        counts["dropped: the header again"] += len(again)
        table = table.drop(index=again)
    for header, cells in table.items() if path.suffix.lower() in DELIMITED else []:
        if len(bare := undefused(cells)):
            what = "cells whose leading ' was removed, as before @ or = in a spreadsheet"
            counts[what] += len(bare)
            table.loc[bare.index, [str(header)]] = bare.to_frame()
    return table


def _header_rows(table: pd.DataFrame, required: Collection[str]) -> pd.Index:
    """Those that repeat the header, as where files were joined end to end."""
    first = key(next(iter(required)))
    short = table[first][table[first].str.len() < len(first) + 5]
    found = short.index[short.str.strip(_AROUND).str.casefold() == first]
    if found.empty:
        return found
    rows = table.loc[found]
    same = rows.apply(lambda cells: cells.str.strip(_AROUND).str.casefold() == cells.name)
    return rows.index[same.sum(axis="columns") > 1]


def refuse_too_many(name: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise UserError(
            f"{name} has over {MAX_ROWS:,} rows, the limit; `tailfold predict` takes any number"
        )


def as_cells(chunk: pd.DataFrame) -> pd.DataFrame:
    named = {key(header): as_text(cells) for header, cells in chunk.items() if key(header)}
    return pd.DataFrame(named, chunk.index)


def texts_in(name: str, table: pd.DataFrame, files: Files) -> pd.Series:
    """The posts. One that is a list of words has them joined by spaces."""
    texts = table[key(files.text)]
    refuse_cells(name, texts, texts.str.len() > MAX_CELL, f"is over {MAX_CELL:,} characters")
    nested = texts.str.startswith("[") | texts.str.startswith("{")
    if not nested.any():
        return texts
    nested[nested] = texts[nested].str.match(r"""\[\]$|(\[?\{|\[)['"]""")
    values = [parsed(cell) for cell in texts[nested]]
    if values and len(values) == (texts != "").sum() and all(map(fields_of, values)):
        fields = ", ".join(f"{files.text}.{each}" for each in fields_of(values[0]))
        advice = f"is an object; name its field with data.text (--text), as one of {fields}"
        refuse_cells(name, texts, nested, advice)
    if values:
        texts = texts.copy()
        texts[nested] = list(map(_joined, values, texts[nested]))
    return texts


def _joined(value: Any, cell: str) -> str:
    is_words = isinstance(value, list) and all(isinstance(word, str) for word in value)
    return " ".join(value) if is_words else cell


def refuse_cells(name: str, cells: pd.Series, wrong: pd.Series, why: str) -> None:
    if wrong.any():
        row = wrong.idxmax()
        raise UserError(f'{name}, row {row}: "{cells[row][:60]}" in column "{cells.name}" {why}')
