"""One pass of a frozen encoder over the texts that a cache lacks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from filelock import FileLock

from tailfold.members.embeddings import Embeddings, EmbeddingStore, Rows, keys_of, write_rows
from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.hardware import Hardware, keep_freed_memory
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.frozen import Encoder
from tailfold.members.frozen.states import StateReader
from tailfold.members.workers import Run, workers
from tailfold.progress import progress

_SHARD, _SHARD_TOKENS = 2048, 2**18  # an interrupted pass loses no more than this
_GPU_SHARDS = 8  # in one job, since a cluster loads the model anew for each
_TOKENIZED = 131_072  # posts whose tokens are in memory at once


@dataclass(frozen=True)
class Shard:
    settings: Encoder
    tokens: Tokens


def embed(
    settings: Encoder, texts: list[str], revision: str | None, store: EmbeddingStore
) -> Embeddings:
    """Posts that the store's files have from the same encoder and hardware are not run again."""
    pretrained = Pretrained.find(settings.model, revision)
    with workers(pretrained) as run:
        ((_, precision),) = run(_precision, [settings])
        folder = store.cache / sha256(f"{store.identity} {precision}".encode()).hexdigest()[:32]
        about = {"identity": folder.name}

        def known() -> Embeddings:
            return Embeddings([*sorted(folder.glob("*.arrow")), *store.files], about)

        distinct = np.array(list(dict.fromkeys(texts)), object)
        with FileLock(folder.with_suffix(".lock")):  # another experiment may be at the same
            missing = distinct[~known().has(keys_of(distinct))]
            for rows in _embedded(missing.tolist(), pretrained, settings, run, "cpu" in precision):
                write_rows(folder / f"{uuid4().hex}.arrow", [rows], about, settings.tokens)
        print(
            f"{settings.model} on {precision}: {len(missing):,} of {len(distinct):,} texts are new"
        )
        return known()


def _embedded(
    texts: list[str], pretrained: Pretrained, settings: Encoder, run: Run, on_cpu: bool
) -> Iterator[Rows]:
    size = max(1, min(_SHARD, _SHARD_TOKENS // settings.max_length))
    size *= 1 if on_cpu else _GPU_SHARDS
    for start in range(0, len(texts), _TOKENIZED):
        chunk = texts[start : start + _TOKENIZED]
        keys = keys_of(chunk)
        tokens = _tokens(chunk, pretrained.tokenizer(), settings)
        by_length = np.argsort(tokens.lengths, kind="stable")  # so that batches are full
        parts = [np.sort(by_length[at : at + size]) for at in range(0, len(chunk), size)]
        shards = [Shard(settings, tokens.take(rows)) for rows in parts]
        with progress("embedding", len(tokens.ids), "token") as bar:
            for place, (vectors, states) in run(_embed_shard, shards):
                rows = parts[place]
                yield Rows(
                    keys[rows], tokens.cut_short[rows], vectors, states, tokens.ends_of(rows)
                )
                bar.update(len(shards[place].tokens.ids))


class Embedder:
    """The same embeddings without a cache, for posts that are seen once."""

    def __init__(self, settings: Encoder, revision: str | None) -> None:
        self._settings, self._pretrained = settings, Pretrained.find(settings.model, revision)
        self._tokenizer = self._pretrained.tokenizer()
        self._reader = StateReader(self._pretrained, settings)

    def __call__(self, texts: list[str]) -> Rows:
        places, distinct = pd.factorize(np.array(texts, object))
        tokens = _tokens(list(distinct), self._tokenizer, self._settings)
        ends = tokens.ends_of(np.arange(len(distinct)))
        return Rows(keys_of(distinct), tokens.cut_short, *self._reader.read(tokens), ends).take(
            places
        )


def _tokens(texts: list[str], tokenizer: Any, settings: Encoder) -> Tokens:
    return Tokens.of(texts, tokenizer, settings.max_length, settings.prefix, ends=settings.tokens)


def _precision(_: Pretrained, settings: Encoder) -> str:
    """With int8, CPUs share their vectors: bf16 between the products adds next to no error."""
    hardware = Hardware.best()
    return "cpu, int8" if settings.int8 and hardware.has_int8 else str(hardware)


def _embed_shard(pretrained: Pretrained, shard: Shard) -> tuple[np.ndarray, list[np.ndarray]]:
    keep_freed_memory()
    return _loaded(pretrained, shard.settings.model_dump_json(), Hardware.best()).read(shard.tokens)


@lru_cache(maxsize=1)
def _loaded(pretrained: Pretrained, settings: str, _: Hardware) -> StateReader:
    return StateReader(pretrained, Encoder.model_validate_json(settings))
