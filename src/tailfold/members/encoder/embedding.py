"""One pass of a frozen encoder over the texts that a cache lacks."""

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
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.inference import infer
from tailfold.members.encoder.int8 import quantize
from tailfold.members.encoder.pretrained import Pretrained, layer_stack, revision_of
from tailfold.members.settings import Encoder
from tailfold.progress import progress

# Raise this when a change to this folder alters the vectors. Hashing the code instead would
# throw away hours of work at every edit.
_VERSION = 1
_SHARD = 2048  # posts; an interrupted pass loses no more than these
_TOKENIZED = 131_072  # posts whose tokens are in memory at once


def embed(settings: Encoder, texts: list[str], cache: Path) -> Embeddings:
    hardware, revision = Hardware.best(), revision_of(settings.model)
    int8 = settings.int8 and hardware.has_int8
    precision = "cpu, int8" if int8 else str(hardware)
    identity = [_VERSION, revision, settings.layers, settings.max_length, precision]
    folder = cache / sha256(repr(identity).encode()).hexdigest()[:32]
    with FileLock(folder.with_suffix(".lock")):
        distinct = np.array(list(dict.fromkeys(texts)), object)
        missing = distinct[~Embeddings(sorted(folder.glob("*.arrow"))).has(keys_of(distinct))]
        print(
            f"{settings.model} on {precision}: {len(missing):,} of {len(distinct):,} posts are new"
        )
        if len(missing):
            pretrained = Pretrained.load(settings.model, revision)
            pooled = _Pooled(pretrained.encoder.to(hardware.device), settings, hardware, int8)
            for start in range(0, len(missing), _TOKENIZED):
                own = missing[start : start + _TOKENIZED].tolist()
                tokens = Tokens.of(own, pretrained.tokenizer, settings.max_length)
                _write_shards(pooled, tokens, keys_of(own), folder, revision)
        return Embeddings(sorted(folder.glob("*.arrow")))


class _Pooled:
    """The mean state of each chosen layer, then the last one's first token and maximum.

    Layers above it never run. Batches have no padding, so there is nothing to mask.
    """

    def __init__(self, encoder: Any, settings: Encoder, hardware: Hardware, int8: bool) -> None:
        self.hardware, self._encoder, self._int8 = hardware, encoder.eval(), int8
        stack = layer_stack(encoder)
        default = [max(1, round(len(stack) * share)) for share in (0.5, 0.75)]
        layers = sorted(set(settings.layers or default))
        if layers[-1] > len(stack):
            raise UserError(f"`layers` has {layers[-1]}, but {settings.model} has {len(stack)}")
        del stack[layers[-1] :]
        if int8:
            quantize(stack)
            encoder.set_attn_implementation("eager")  # on short posts, a CPU is faster with it
        self._thread = local()
        for layer in layers:
            stack[layer - 1].register_forward_hook(self._keep)

    def _keep(self, _: nn.Module, __: object, output: Any) -> None:
        self._thread.states.append(output[0] if isinstance(output, tuple) else output)

    def __call__(self, ids: Tensor, mask: Tensor) -> Tensor:
        states = self._thread.states = []
        with self.hardware.autocast(enabled=not self._int8):
            self._encoder(input_ids=ids, attention_mask=mask)
        parts = [*(each.float().mean(1) for each in states), states[-1][:, 0], states[-1].amax(1)]
        largest = torch.finfo(torch.float16).max
        return torch.cat(parts, dim=1).float().clamp(-largest, largest).half()


def _write_shards(
    pooled: _Pooled, tokens: Tokens, keys: np.ndarray, folder: Path, revision: str
) -> None:
    by_length = np.argsort(tokens.lengths, kind="stable")  # so that batches are full
    with progress("embedding", int(tokens.lengths.sum()), "token") as bar:
        for start in range(0, len(keys), _SHARD):
            rows = np.sort(by_length[start : start + _SHARD])
            vectors = infer(
                pooled, tokens, rows, pooled.hardware, lambda b: bar.update(tokens.lengths[b].sum())
            )
            shard = Rows(keys[rows], tokens.cut_short[rows], vectors.numpy())
            write_rows(folder / f"{uuid4().hex}.arrow", [shard], revision)
