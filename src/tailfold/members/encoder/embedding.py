"""One pass of a frozen encoder over the texts that a cache lacks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from threading import local
from typing import Any
from uuid import uuid4

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor, nn

from tailfold.errors import UserError
from tailfold.members.embeddings import Embeddings, Rows, keys_of, write_rows
from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.hardware import Hardware, out_of_memory
from tailfold.members.encoder.inference import infer
from tailfold.members.encoder.int8 import measuring, quantize
from tailfold.members.encoder.precision import prepare
from tailfold.members.encoder.pretrained import Pretrained, layer_stack
from tailfold.members.settings import Encoder
from tailfold.members.workers import Run, workers
from tailfold.progress import progress

# Raise this when a change to this folder alters the vectors. Hashing the code instead would
# throw away hours of work at every edit. Stored members still need the vectors that they know.
_VERSION = 2
_SHARD = 2048  # posts; an interrupted pass loses no more than these
_TOKENIZED = 131_072  # posts whose tokens are in memory at once


@dataclass(frozen=True)
class Shard:
    settings: Encoder
    tokens: Tokens


def embed(
    settings: Encoder, texts: list[str], cache: Path, earlier: Callable[[], Iterable[Path]] = list
) -> Embeddings:
    """`earlier` gives files that may hold some of the posts, such as those a teammate made."""
    pretrained = Pretrained.find(settings.model)
    with workers(pretrained) as run:
        ((_, precision),) = run(_precision, [settings])
        identity = [_VERSION, pretrained.revision, settings.layers, settings.max_length, precision]
        folder = cache / sha256(repr(identity).encode()).hexdigest()[:32]
        about = {"revision": pretrained.revision, "identity": folder.name}

        def known(*others: Path) -> Embeddings:
            return Embeddings([*sorted(folder.glob("*.arrow")), *others], about)

        distinct = np.array(list(dict.fromkeys(texts)), object)
        keys, others, missing = keys_of(distinct), [], distinct[:0]
        if not known().has(keys).all():
            with FileLock(folder.with_suffix(".lock")):  # another experiment may be at the same
                others = list(earlier())
                missing = distinct[~known(*others).has(keys)]
                for rows in _embedded(missing.tolist(), pretrained, settings, run):
                    write_rows(folder / f"{uuid4().hex}.arrow", [rows], about)
        print(f"{settings.model} on {precision}: {len(missing):,} of {len(keys):,} posts are new")
        return known(*others)


def _embedded(
    texts: list[str], pretrained: Pretrained, settings: Encoder, run: Run
) -> Iterator[Rows]:
    for start in range(0, len(texts), _TOKENIZED):
        own = texts[start : start + _TOKENIZED]
        keys, tokens = keys_of(own), Tokens.of(own, pretrained.tokenizer(), settings.max_length)
        by_length = np.argsort(tokens.lengths, kind="stable")  # so that batches are full
        parts = [np.sort(by_length[at : at + _SHARD]) for at in range(0, len(own), _SHARD)]
        shards = [Shard(settings, tokens.take(rows)) for rows in parts]
        with progress("embedding", len(tokens.ids), "token") as bar:
            for place, vectors in run(_embed_shard, shards):
                yield Rows(keys[parts[place]], shards[place].tokens.cut_short, vectors)
                bar.update(len(shards[place].tokens.ids))


class Embedder:
    """The same vectors without a cache, for posts that are seen once."""

    def __init__(self, settings: Encoder, revision: str | None) -> None:
        pretrained = Pretrained.find(settings.model, revision)
        self._tokenizer, self._max_length = pretrained.tokenizer(), settings.max_length
        self._pooled = _Pooled(pretrained, settings)

    def __call__(self, texts: list[str]) -> Rows:
        tokens = Tokens.of(texts, self._tokenizer, self._max_length)
        return Rows(keys_of(texts), tokens.cut_short, self._pooled.vectors(tokens))


def _precision(_: Pretrained, settings: Encoder) -> str:
    """With int8, CPUs share their vectors: bf16 between the products adds next to no error."""
    hardware = Hardware.best()
    return "cpu, int8" if settings.int8 and hardware.has_int8 else str(hardware)


def _embed_shard(pretrained: Pretrained, shard: Shard) -> np.ndarray:
    return _loaded(pretrained, shard.settings.model_dump_json()).vectors(shard.tokens)


@lru_cache(maxsize=1)
def _loaded(pretrained: Pretrained, settings: str) -> "_Pooled":
    return _Pooled(pretrained, Encoder.model_validate_json(settings, extra="ignore"))


class _Pooled:
    """The mean state of each chosen layer, then the last one's first token and maximum.

    Layers above it never run. Batches have no padding, so there is nothing to mask.
    """

    def __init__(self, pretrained: Pretrained, settings: Encoder) -> None:
        self._hardware, self._encoder = Hardware.best(), pretrained.encoder()
        stack = layer_stack(self._encoder)
        default = [max(1, round(len(stack) * share)) for share in (0.5, 0.75)]
        layers = sorted(set(settings.layers or default))
        if layers[-1] > len(stack):
            raise UserError(f"`layers` has {layers[-1]}, but {settings.model} has {len(stack)}")
        del stack[layers[-1] :]
        if settings.int8 and self._hardware.has_int8:
            quantize(stack, self._ranges(stack, settings.max_length), rough=True)
        with out_of_memory("choose a smaller model, or lower layers"):
            prepare(self._encoder, self._hardware)
        self._thread = local()
        for layer in layers:
            stack[layer - 1].register_forward_hook(self._keep)

    def vectors(self, tokens: Tokens) -> np.ndarray:
        with out_of_memory("lower the member's max_length"):
            rows = np.arange(len(tokens.lengths))
            return infer(self._pool, tokens, rows, self._hardware, len).numpy()

    def _ranges(self, stack: nn.ModuleList, max_length: int) -> dict[str, Tensor]:
        """From random tokens, so that a post's vector depends on no other post."""
        shape, words = (8, min(16, max_length)), self._encoder.get_input_embeddings().num_embeddings
        with measuring(stack) as ranges:
            self._encoder(
                input_ids=torch.tensor(np.random.RandomState(0).randint(words, size=shape))
            )
        return ranges

    def _keep(self, _: nn.Module, __: object, output: Any) -> None:
        self._thread.states.append(output[0] if isinstance(output, tuple) else output)

    def _pool(self, ids: Tensor) -> Tensor:
        states = self._thread.states = []
        with self._hardware.autocast():
            self._encoder(input_ids=ids)
        parts = [*(each.float().mean(1) for each in states), states[-1][:, 0], states[-1].amax(1)]
        largest = torch.finfo(torch.float16).max
        return torch.cat(parts, dim=1).float().clamp(-largest, largest).half()
