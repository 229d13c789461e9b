"""JSON, JSON Lines and Parquet, whose columns are always named."""

import json
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from ftfy.fixes import fix_surrogates

from tailfold.data.formats.delimited import opened
from tailfold.data.formats.table import CHUNK_ROWS, NoHeader, Table, checked, in_chunks, is_header
from tailfold.data.settings import Files
from tailfold.errors import UserError

_LABEL_STUDIO = {"annotations", "completions", "predictions"}
_MAX_DOCUMENT = 500_000_000  # bytes of JSON that is not in lines, and so is held whole
Record = dict[str, Any]


def read_json(path: Path, required: Collection[str], files: Files) -> Table:
    whole = None if _is_in_lines(path, files) else _document(path, required, files)

    def records() -> Iterator[tuple[int, Record]]:
        numbered = _lines(path, files) if whole is None else enumerate(whole, 1)
        return ((number, _with_own_fields(record)) for number, record in numbered)

    keys: Record = {}
    size = 0
    for _, record in records():  # a key may first appear on the last line
        keys |= record
        size += 1
    header = _header(path, keys, required)
    rows = ((number, [record.get(name) for name in header]) for number, record in records())
    return Table(size, in_chunks(header, rows, "object"))


def _is_in_lines(path: Path, files: Files) -> bool:
    with opened(path, files.encoding) as lines:
        first = list(islice(filter(str.strip, lines), 2))
    return not first or (len(first) == 2 and first[0].lstrip()[0] + first[0].rstrip()[-1] == "{}")


def _lines(path: Path, files: Files) -> Iterator[tuple[int, Record]]:
    with opened(path, files.encoding) as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                if not isinstance(record := _loads(path, line, number), dict):
                    raise UserError(f"{path}, line {number}: JSON Lines has one {{...}} a line")
                yield number, record


def _loads(path: Path, text: str, line: int) -> Any:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        line += text.rstrip().count("\n", 0, error.pos)
        raise UserError(f"{path}, line {line}: JSON is broken here ({error.msg})") from None
    except (ValueError, RecursionError):
        raise UserError(f"{path}, line {line}: JSON is nested too deeply, or too long") from None
    if "\\ud" in text or "\\uD" in text:  # a tweet that was cut in the middle of an emoji
        return json.loads(fix_surrogates(json.dumps(value, ensure_ascii=False)))
    return value


def _document(path: Path, required: Collection[str], files: Files) -> list[Record]:
    if path.stat().st_size > _MAX_DOCUMENT:
        raise UserError(
            f"{path} is one JSON value of over {_MAX_DOCUMENT // 10**6} MB, the limit; "
            "save it as JSON Lines, with one {...} a line"
        )
    with opened(path, files.encoding) as lines:
        found = _records_in(_loads(path, lines.read(), 1), required)
    if not all(isinstance(record, dict | str) for record in found):
        raise UserError(f"{path} is JSON, but no list of objects with one for each post")
    return [{files.text: record} if isinstance(record, str) else record for record in found]


def _records_in(value: Any, required: Collection[str]) -> list[Any]:
    """From an array, perhaps under a key or under splits, objects by id, or pandas' columns."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [None]
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return [dict(zip(value["columns"], row, strict=False)) for row in value["data"]]
    kinds = set(map(type, value.values()))
    if is_header(_with_own_fields(value), required):
        if kinds == {dict} and "data" not in value:
            rows = dict.fromkeys(row for column in value.values() for row in column)
            return [{name: column.get(row) for name, column in value.items()} for row in rows]
        if kinds == {list} and len(set(map(len, value.values()))) == 1:
            return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
        return [value]
    if kinds == {dict}:
        return [{"id": name} | record for name, record in value.items()]
    lists = {
        name: [each for each in records if isinstance(each, dict)]
        for name, records in value.items()
        if isinstance(records, list) and records and isinstance(records[0], dict)
    }
    lists = {n: r for n, r in lists.items() if is_header(_with_own_fields(r[0]), required)} or lists
    if len(lists) > 1:
        return [{"key": name} | record for name, records in lists.items() for record in records]
    return next(iter(lists.values()), [value])


def _with_own_fields(record: Record) -> Record:
    """Label Studio and Argilla keep the columns that they were given, the id too, in an object."""
    if isinstance(own := record.get("data"), dict) and not _LABEL_STUDIO.isdisjoint(record):
        return record | own
    if isinstance(own := record.get("fields"), dict) and "responses" in record:
        return record | (record.get("metadata") or {}) | own
    return record


def read_parquet(path: Path, required: Collection[str], _: Files) -> Table:
    def chunks() -> Iterator[pd.DataFrame]:
        start = 1
        empty = [] if file.metadata.num_rows else [file.schema_arrow.empty_table()]
        try:
            for batch in empty or file.iter_batches(CHUNK_ROWS):
                chunk = batch.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
                yield chunk.set_axis(range(start, start + len(chunk)))
                start += len(chunk)
        except pa.ArrowException as error:
            raise UserError(f"{path} is damaged ({error})") from None

    try:
        file = pq.ParquetFile(path, pre_buffer=False)
    except pa.ArrowException as error:
        raise UserError(f"{path} is not a Parquet file ({error})") from None
    _header(path, dict.fromkeys(file.schema_arrow.names), required)
    checked(str(path), file.schema_arrow.names)
    return Table(file.metadata.num_rows, chunks())


def _header(path: Path, sample: Record, required: Collection[str]) -> list[str]:
    if not is_header(sample, required):
        names = (
            f"{name}.{inner}".rstrip(".")
            for name, value in sample.items()
            for inner in (value if isinstance(value, dict) and value else [""])
        )
        raise NoHeader(str(path), required, ", ".join(names), is_named=True)
    return checked(str(path), list(sample))
