"""What is kept of a frozen encoder's states.

Exported members have learnt from exactly these values, so a change needs a new setting or format.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from threading import local
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from tailfold.errors import UserError
from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.bert import Bert
from tailfold.members.encoder.hardware import (
    Hardware,
    out_of_memory,
    require_finite,
    with_fp32_fallback,
)
from tailfold.members.encoder.inference import in_batches
from tailfold.members.encoder.int8 import measuring, quantize
from tailfold.members.encoder.precision import prepare
from tailfold.members.encoder.pretrained import Pretrained, layer_stack
from tailfold.members.frozen import Encoder
from tailfold.members.frozen.packing import pack
from tailfold.members.sources import INT8


class StateReader:
    """A pooled vector for each post, and with `tokens` a packed state for each token.

    The vector is the mean state of each chosen layer, then the last one's first token and maximum.
    A token's state is the sum of those layers'. Layers above them never run.
    Batches have no padding, so there is nothing to mask.
    """

    def __init__(self, pretrained: Pretrained, settings: Encoder) -> None:
        self._pretrained, self._settings = pretrained, settings
        self._load(Hardware.best())

    def read(self, tokens: Tokens) -> tuple[np.ndarray, list[np.ndarray]]:
        def read_on(hardware: Hardware) -> tuple[np.ndarray, list[np.ndarray]]:
            if hardware != self._hardware:  # after an overflow, it stays in fp32
                self._load(hardware)
            with out_of_memory("lower the member's max_length"):
                return self._read(tokens)

        return with_fp32_fallback(read_on, self._hardware)

    def _load(self, hardware: Hardware) -> None:
        encoder = self._pretrained.bert(hardware) or self._pretrained.encoder()
        self._hardware, self._layers = hardware, _Layers(encoder, self._settings)
        if (exported := Path(self._pretrained.name) / INT8).exists():
            usual = load_file(exported)
        else:
            ranges, usual = self._layers.calibration()
            if self._settings.int8 and hardware.has_int8:
                quantize(self._layers.stack, ranges, rough=True)
        self._centre, self._gain = (usual[name].to(hardware.device) for name in ("centre", "gain"))
        with out_of_memory("choose a smaller model, or lower layers"):
            prepare(encoder, hardware)

    def _read(self, tokens: Tokens) -> tuple[np.ndarray, list[np.ndarray]]:
        rows = np.arange(len(tokens.lengths))
        batches, outputs = zip(*in_batches(self._run, tokens, rows, self._hardware), strict=True)
        order = np.argsort(np.concatenate(batches))
        vectors = torch.cat([vectors for vectors, _ in outputs]).cpu()[order]
        require_finite(
            vectors, f"{self._settings.model}'s states are not finite ({self._hardware})"
        )
        states = [post for _, batch in outputs if batch is not None for post in batch.cpu().numpy()]
        largest = torch.finfo(torch.float16).max
        return vectors.clamp(-largest, largest).half().numpy(), [states[n] for n in order if states]

    def _run(self, batches: list[Tensor]) -> Iterator[tuple[Tensor, Tensor | None]]:
        with self._hardware.autocast():
            states = self._layers(batches)
        return map(self._reduce, states)

    def _reduce(self, states: list[Tensor]) -> tuple[Tensor, Tensor | None]:
        """(posts, width of the vector) and (posts, tokens, width)."""
        last = states[-1]
        vectors = torch.cat(
            [*(each.float().mean(1) for each in states), last[:, 0], last.amax(1)], 1
        )
        if not self._settings.tokens:
            return vectors, None
        # A few channels are a hundred times the others, and would leave them no levels.
        summed = torch.stack(states).sum(0, dtype=torch.float32)
        return vectors, pack(summed.sub_(self._centre).mul_(self._gain))


def export(pretrained: Pretrained, settings: Encoder, folder: Path) -> list[int]:
    """Save only the layers that run, and say which are read. A BERT's are saved in int8."""
    bert = pretrained.bert(Hardware(torch.device("cpu"), torch.float32))
    if not (bert and settings.int8):
        layers = _chosen(settings, len(layer_stack(pretrained.encoder())))
        pretrained.save(folder, lambda encoder: layer_stack(encoder)[layers[-1] :].parameters())
        return layers
    cut = _Layers(bert, settings)
    ranges, usual = cut.calibration()
    save_file(bert.in_int8(ranges) | usual, folder / INT8)
    config = bert.config | {"num_hidden_layers": len(cut.stack)}
    (folder / "config.json").write_text(json.dumps(config, indent=2), "utf-8")
    return cut.chosen


def _chosen(settings: Encoder, depth: int) -> list[int]:
    default = [max(1, round(depth * share)) for share in (0.5, 0.75)]
    layers = sorted(set(settings.layers or default))
    if layers[-1] > depth:
        raise UserError(f"`layers` has {layers[-1]}, but {settings.model} has {depth}")
    return layers


class _Layers:
    """An encoder without the layers above the chosen ones."""

    def __init__(self, encoder: Any, settings: Encoder) -> None:
        self._encoder, self._settings, self._thread = encoder, settings, local()
        self.stack = encoder.stack if isinstance(encoder, Bert) else layer_stack(encoder)
        self.chosen = _chosen(settings, len(self.stack))
        del self.stack[self.chosen[-1] :]
        for layer in self.chosen:
            self.stack[layer - 1].register_forward_hook(self._keep)

    def __call__(self, batches: list[Tensor]) -> list[list[Tensor]]:
        """For each batch, the chosen layers' states, as (posts, tokens, width)."""
        if not isinstance(self._encoder, Bert):
            return [self._states(input_ids=ids) for ids in batches]
        sizes = [ids.numel() for ids in batches]
        layers = [states.split(sizes) for states in self._states(batches=batches)]
        return [[each[n].view(*ids.shape, -1) for each in layers] for n, ids in enumerate(batches)]

    def calibration(self) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """The ranges for int8, and the centre and gain of a token's state.

        They come from random tokens, so that a post's embedding depends on no other.
        """
        encoder, shape = self._encoder, (8, min(16, self._settings.max_length))
        table = (
            encoder.words if isinstance(encoder, Bert) else encoder.get_input_embeddings().weight
        )
        ids = np.random.RandomState(0).randint(len(table), size=shape)
        with measuring(self.stack) as ranges:
            usual = torch.stack(self([torch.tensor(ids)])[0]).sum(0).flatten(0, 1)
        return ranges, {"centre": usual.mean(0), "gain": 1 / (usual.std(0) + 1e-6)}

    def _states(self, **inputs: object) -> list[Tensor]:
        states = self._thread.states = list[Tensor]()
        self._encoder(**inputs)
        return states

    def _keep(self, _: nn.Module, __: object, output: Any) -> None:
        self._thread.states.append(output[0] if isinstance(output, tuple) else output)
