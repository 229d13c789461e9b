"""CSV, TSV and plain text, as people save them."""

import codecs
import csv
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TextIO

import pandas as pd

from tailfold.data.formats.table import (
    MAX_CELL,
    ROWS_ABOVE_HEADER,
    NoHeader,
    Row,
    Table,
    checked,
    in_chunks,
    is_header,
    named,
    with_gaps,
)
from tailfold.data.settings import Files
from tailfold.errors import UserError

Source = Path | zipfile.Path
_SEPARATORS = ",;\t|"
_MOST = 0.8
_WHOLE_LINE = "\x1f"  # a separator that no post holds
_LABELLED = ["label", "text"]
_FASTTEXT = re.compile(r"(?:__label__\S+\s+)*")


@dataclass(frozen=True)
class _Layout:
    skipped: int  # lines before the first post
    separator: str
    header: list[str]
    quoted: bool = True


def read_delimited(path: Source, required: Collection[str], files: Files) -> Table:
    csv.field_size_limit(MAX_CELL)
    with opened(path, files.encoding) as lines:
        first = [line[:MAX_CELL] for line in islice(lines, ROWS_ABOVE_HEADER + 1)]
        size = len(first) + sum(1 for _ in lines)
    if any(line.startswith("__label__") for line in first) and is_header(_LABELLED, required):
        return Table(size, _fasttext(path, files))
    layout = _find_layout(path, first, required, files)
    if layout.separator == "\t" and _is_unquoted(path, layout, files):
        layout = replace(layout, quoted=False)
    return Table(size - layout.skipped, _chunks(path, layout, files))


@contextmanager
def opened(path: Source, encoding: str) -> Iterator[TextIO]:
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with path.open("r", encoding=codec, newline="") as lines:
            yield lines
    except UnicodeError:
        text = path.read_bytes().decode(codec, "replace")
        line = text.count("\n", 0, max(0, text.find("\ufffd"))) + 1
        raise UserError(
            f"{path}, line {line}: not {encoding.upper()}; save the file as "
            '"CSV UTF-8", or name its encoding with data.encoding (--encoding)'
        ) from None


def _find_layout(
    path: Source, first: list[str], required: Collection[str], files: Files
) -> _Layout:
    """The header is the first row that has the required columns, and it settles the separator."""
    name, suffix = str(path), path.suffix.lower()
    filled = [line for line in first if line.strip()]
    for above, line in enumerate(first):
        for separator in _SEPARATORS:
            if is_header(cells := _cells(line, separator), required):
                if len(cells) == 1:
                    return _one_column(above + 1, checked(name, cells), first[above:], suffix)
                return _Layout(above + 1, separator, named(name, cells, files.header))
    if not filled:
        raise NoHeader(name, required, "")
    widths = {each: _usual_width(filled, each) for each in "\t;,|"}
    tabular = [each for each, width in widths.items() if width > 1]
    given = files.header or []
    is_text = suffix not in (".csv", ".tsv") and not tabular
    if (is_text or len(given) == 1) and is_header([files.text], required):
        if "\t" in tabular or (tabular and suffix == ".csv"):
            raise UserError(
                f"{name} has {widths[tabular[0]]} columns; name them all in data.header (--header)"
            )
        return _one_column(0, [files.text], filled, suffix)
    for separator in [*tabular, *widths]:
        # A file of posts to predict lacks the last columns, the labels.
        header = given[: len(_cells(filled[0], separator))]
        if len(header) > 1 and is_header(header, required):
            return _Layout(0, separator, checked(name, header))
    raise NoHeader(name, required, filled[0])


def _usual_width(lines: list[str], separator: str) -> int:
    """1 unless most lines agree: a post's own commas come and go, and a table's do not."""
    [(width, count)] = Counter(len(_cells(line, separator)) for line in lines).most_common(1)
    is_usual = count >= _MOST * len(lines) and (count > 2 or separator == "\t")
    return width if is_usual else 1


def _one_column(skipped: int, header: list[str], first: list[str], suffix: str) -> _Layout:
    """Quotes and commas are part of a post, unless the file is a CSV or TSV that quotes them."""
    if suffix == ".tsv":
        return _Layout(skipped, "\t", header)
    if suffix == ".csv" and all(len(cells) <= 1 for cells in csv.reader(first)):
        return _Layout(skipped, ",", header)
    return _Layout(skipped, _WHOLE_LINE, header, quoted=False)


def _fasttext(path: Source, files: Files) -> Iterator[pd.DataFrame]:
    def cells(line: str) -> list[object]:
        labels = next(_FASTTEXT.finditer(line))[0]
        return [re.findall(r"__label__(\S+)", labels) or None, line[len(labels) :].rstrip("\r\n")]

    with opened(path, files.encoding) as lines:
        rows = ((number, cells(line)) for number, line in enumerate(lines, 1) if line.strip())
        yield from in_chunks(_LABELLED, rows, "object")


def _cells(line: str, separator: str) -> list[str]:
    if separator == "\t":  # where a post may well begin with a lone quote
        return [cell.strip('"') for cell in line.rstrip("\r\n").split("\t")]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _is_unquoted(path: Source, layout: _Layout, files: Files) -> bool:
    """Plain TSV has no quoting. It shows in that every line is a whole row, yet quotes go wrong."""
    odd_quotes = False
    with opened(path, files.encoding) as lines:
        for line in filter(str.strip, islice(lines, layout.skipped, None)):
            if line.count("\t") != len(layout.header) - 1:
                return False
            for cell in line.rstrip("\r\n").split("\t") if '"' in line else []:
                whole = (
                    len(cell) > 1 and cell[-1] == '"' and '"' not in cell[1:-1].replace('""', "")
                )
                odd_quotes |= cell.startswith('"') and not whole
    return odd_quotes


def _chunks(path: Source, layout: _Layout, files: Files) -> Iterator[pd.DataFrame]:
    with opened(path, files.encoding) as lines:
        rows = with_gaps(layout.header, _rows(str(path), lines, layout))
        for chunk in in_chunks(layout.header, rows, "str"):
            _refuse_merged_rows(str(path), chunk, layout.separator)
            yield chunk


def _rows(name: str, lines: TextIO, layout: _Layout) -> Iterator[Row]:
    number, width = layout.skipped, len(layout.header)
    reader = csv.reader(
        islice(lines, layout.skipped, None),
        delimiter=layout.separator,
        quoting=csv.QUOTE_MINIMAL if layout.quoted else csv.QUOTE_NONE,
        strict=True,
    )
    try:
        for cells in reader:
            number += 1
            # In a table of one column, a pair of quotes is how an empty text is saved.
            if not any(map(str.strip, cells)) and (width > 1 or cells != [""]):
                continue
            if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                raise UserError(
                    f"{name}, row {number}: {len(cells)} cells under {width} headers; "
                    "give every column a name and a cell, "
                    f"and quote text that holds {layout.separator!r}"
                )
            yield number, cells[:width]
    except csv.Error as error:
        raise UserError(
            f"{name}, row {number + 1}: a cell is over {MAX_CELL:,} characters, "
            "or a quote is not closed"
            if "field limit" in str(error)
            else f"{name}, row {number + 1}: a quote is not closed or not doubled ({error})"
        ) from None


def _refuse_merged_rows(name: str, chunk: pd.DataFrame, separator: str) -> None:
    """Two stray quotes make one valid cell of all the rows between them.

    Such a cell gives itself away: its first line ends, and its last line begins, as a row does,
    with values that those columns have elsewhere.
    """
    columns = [cells for _, cells in chunk.items()]
    seen: list[set[str]] = []
    for at, cells in enumerate(columns):
        broken = cells.str.contains("\n", regex=False)
        for number, cell in cells[broken].items() if broken.any() else []:
            lines, after = cell.splitlines(), len(columns) - at - 1
            first, last = lines[0].split(separator), lines[-1].split(separator)
            if len(lines) < 2 or len(first) <= after or len(last) <= at:
                continue
            seen = seen or [set(column.tolist()) - {""} for column in columns]
            others = [*last[:at], "", *first[len(first) - after :]]
            repeats = any(other in column for other, column in zip(others, seen, strict=True))
            if repeats or (at and _follows(last[0], columns[0][number], len(lines) - 1)):
                raise UserError(
                    f"{name}, row {number}: a stray quote joins this row to those below it; "
                    "put the text in quotes, and double the quotes inside it"
                )


def _follows(cell: str, own: str, rows: int) -> bool:
    """Whether `cell` is the id that stands so many rows below `own`. Ids do not repeat."""
    match = re.fullmatch(r"(\D*)(\d{1,30})", own)
    return match is not None and cell == match[1] + str(int(match[2]) + rows).zfill(len(match[2]))
