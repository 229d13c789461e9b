"""Files of embeddings: memory-mapped Arrow tables, in which a post is found by its text."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tailfold.errors import damaged
from tailfold.files import atomic

_ROWS_AT_ONCE = 4096
_FIELDS = {"key": pa.uint64(), "cut_short": pa.bool_(), "vector": pa.list_(pa.float16())}
_TOKEN_FIELDS = {"states": pa.large_list(pa.uint8()), "ends": pa.large_list(pa.int32())}


class Rows(NamedTuple):
    keys: np.ndarray
    cut_short: np.ndarray
    vectors: np.ndarray  # (posts, width) in fp16
    states: Sequence[np.ndarray] = ()  # for each post, (tokens, bytes), if they are kept
    # Beside them, the character at which each token ends; 0 or less for those that are not text.
    ends: Sequence[np.ndarray] = ()

    def take(self, rows: np.ndarray) -> "Rows":
        by_token = ([each[row] for row in rows if each] for each in (self.states, self.ends))
        return Rows(self.keys[rows], self.cut_short[rows], self.vectors[rows], *by_token)


class EmbeddingStore(NamedTuple):
    """Where the pipeline keeps one encoder's embeddings."""

    cache: Path
    identity: str  # a digest of the encoder's settings, revision and code
    files: Sequence[Path] = ()  # outputs of `embed`, which may be a teammate's


def keys_of(texts: Iterable[str]) -> np.ndarray:
    digests = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<u8")


def write_rows(
    path: Path, parts: Iterable[Rows], about: dict[str, str], states: bool = False
) -> None:
    schema = pa.schema(_FIELDS | (_TOKEN_FIELDS if states else {}), about)
    with atomic(path) as unfinished, pa.ipc.new_file(unfinished, schema) as file:
        for rows in parts:
            starts = np.arange(len(rows.keys) + 1) * rows.vectors.shape[1]
            columns = [
                rows.keys,
                rows.cut_short,
                pa.ListArray.from_arrays(starts, rows.vectors.ravel()),
            ]
            for arrays in (rows.states, rows.ends) if states else ():
                starts = np.cumsum([0, *(each.size for each in arrays)])
                columns.append(
                    pa.LargeListArray.from_arrays(starts, np.concatenate(arrays).ravel())
                )
            file.write_batch(pa.record_batch(columns, schema))


class Embeddings:
    def __init__(self, paths: Sequence[Path] = (), about: dict[str, str] | None = None) -> None:
        """With `about`, files that another encoder made are passed over."""
        tables = [_mapped(path) for path in paths]
        self.about = about or (_about(tables[0]) if tables else {})
        self._parts = [
            _rows(batch)
            for table in tables
            if _about(table) == self.about
            for batch in table.to_batches()
        ]
        self._starts = np.cumsum([0, *(len(part.keys) for part in self._parts)])
        keys = np.concatenate([np.empty(0, "u8"), *(part.keys for part in self._parts)])
        unique, self._first = np.unique(keys, return_index=True)
        self._index = pd.Index(unique)

    def has(self, keys: np.ndarray) -> np.ndarray:
        return np.asarray(self._index.get_indexer(keys) >= 0)

    def take(self, keys: np.ndarray) -> Rows:
        """Only these vectors are read from disk. States stay there until they are used."""
        if not self.has(keys).all():
            raise KeyError("a post has no embedding")
        places = self._first[self._index.get_indexer(keys)]
        part_of = np.searchsorted(self._starts, places, side="right") - 1
        within, width = places - self._starts[part_of], self._parts[0].vectors.shape[1]
        cut_short, vectors = np.empty(len(keys), bool), np.empty((len(keys), width), np.float16)
        for number in np.unique(part_of):
            rows, part = part_of == number, self._parts[number]
            cut_short[rows], vectors[rows] = (
                part.cut_short[within[rows]],
                part.vectors[within[rows]],
            )
        pairs = zip(part_of.tolist(), within.tolist(), strict=True)
        found = [(self._parts[part], row) for part, row in pairs if self._parts[part].states]
        states = [part.states[row] for part, row in found]
        return Rows(keys, cut_short, vectors, states, [part.ends[row] for part, row in found])

    def of(self, texts: list[str]) -> Rows:
        return self.take(keys_of(texts))

    def share(self, keys: np.ndarray, path: Path, vectors: bool) -> None:
        """Write these posts to a file for DVC. Without `vectors`, it only lists them."""
        parts = [keys[at : at + _ROWS_AT_ONCE] for at in range(0, len(keys), _ROWS_AT_ONCE)]
        listed = (
            Rows(part, np.zeros(len(part), bool), np.empty((len(part), 0), "f2")) for part in parts
        )
        write_rows(path, map(self.take, parts) if vectors else listed, self.about)


def _mapped(path: Path) -> pa.Table:
    try:
        return pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    except pa.ArrowInvalid as error:
        raise damaged(path, error, "delete it, and run `dvc repro` again") from None


def _rows(batch: pa.RecordBatch) -> Rows:
    states, ends = [], []
    if "ends" in batch.schema.names:
        edges = batch["ends"].offsets.to_numpy()
        states = np.split(batch["states"].values.to_numpy().reshape(edges[-1], -1), edges[1:-1])
        ends = np.split(batch["ends"].values.to_numpy(), edges[1:-1])
    vectors = batch["vector"].values.to_numpy()
    return Rows(
        batch["key"].to_numpy(),
        batch["cut_short"].to_numpy(zero_copy_only=False),
        vectors.reshape(len(batch), len(vectors) // len(batch)),
        states,
        ends,
    )


def _about(table: pa.Table) -> dict[str, str]:
    return {key.decode(): value.decode() for key, value in (table.schema.metadata or {}).items()}
