"""What is kept of a frozen encoder's states.

Exported members have learnt from exactly these values, so a change needs a new setting or format.
"""

from threading import local
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tailfold.errors import UserError
from tailfold.members.encoder.batching import Tokens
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


class StateReader:
    """A pooled vector for each post, and with `tokens` a packed state for each token.

    The vector is the mean state of each chosen layer, then the last one's first token and maximum.
    A token's state is the sum of those layers'. Layers above them never run.
    Batches have no padding, so there is nothing to mask.
    """

    def __init__(self, pretrained: Pretrained, settings: Encoder) -> None:
        self._pretrained, self._settings, self._thread = pretrained, settings, local()
        self._load(Hardware.best())

    def read(self, tokens: Tokens) -> tuple[np.ndarray, list[np.ndarray]]:
        def read_on(hardware: Hardware) -> tuple[np.ndarray, list[np.ndarray]]:
            if hardware != self._hardware:  # after an overflow, it stays in fp32
                self._load(hardware)
            with out_of_memory("lower the member's max_length"):
                return self._read(tokens)

        return with_fp32_fallback(read_on, self._hardware)

    def _load(self, hardware: Hardware) -> None:
        settings, encoder = self._settings, self._pretrained.encoder()
        self._hardware, self._encoder, stack = hardware, encoder, layer_stack(encoder)
        default = [max(1, round(len(stack) * share)) for share in (0.5, 0.75)]
        layers = sorted(set(settings.layers or default))
        if layers[-1] > len(stack):
            raise UserError(f"`layers` has {layers[-1]}, but {settings.model} has {len(stack)}")
        del stack[layers[-1] :]
        for layer in layers:
            stack[layer - 1].register_forward_hook(self._keep)
        # What is usual comes from random tokens, so that a post's embedding depends on no other.
        shape = 8, min(16, settings.max_length)
        ids = np.random.RandomState(0).randint(
            encoder.get_input_embeddings().num_embeddings, size=shape
        )
        with measuring(stack) as ranges:
            usual = (
                torch.stack(self._states(torch.tensor(ids))).sum(0).flatten(0, 1)
            )  # (tokens, width)
        self._centre = usual.mean(0).to(hardware.device)
        self._gain = 1 / (usual.std(0) + 1e-6).to(hardware.device)
        if settings.int8 and hardware.has_int8:
            quantize(stack, ranges, rough=True)
        with out_of_memory("choose a smaller model, or lower layers"):
            prepare(encoder, hardware)

    def _read(self, tokens: Tokens) -> tuple[np.ndarray, list[np.ndarray]]:
        rows = np.arange(len(tokens.lengths))
        batches, outputs = zip(*in_batches(self._reduce, tokens, rows, self._hardware), strict=True)
        order = np.argsort(np.concatenate(batches))
        vectors = torch.cat([vectors for vectors, _ in outputs]).cpu()[order]
        require_finite(
            vectors, f"{self._settings.model}'s states are not finite ({self._hardware})"
        )
        states = [post for _, batch in outputs if batch is not None for post in batch.cpu().numpy()]
        largest = torch.finfo(torch.float16).max
        return vectors.clamp(-largest, largest).half().numpy(), [states[n] for n in order if states]

    def _reduce(self, ids: Tensor) -> tuple[Tensor, Tensor | None]:
        """(posts, width of the vector) and (posts, tokens, width)."""
        with self._hardware.autocast():
            states = self._states(ids)
        last = states[-1]
        vectors = torch.cat(
            [*(each.float().mean(1) for each in states), last[:, 0], last.amax(1)], 1
        )
        if not self._settings.tokens:
            return vectors, None
        # A few channels are a hundred times the others, and would leave them no levels.
        summed = torch.stack(states).sum(0, dtype=torch.float32)
        return vectors, pack(summed.sub_(self._centre).mul_(self._gain))

    def _states(self, ids: Tensor) -> list[Tensor]:
        states = self._thread.states = list[Tensor]()
        self._encoder(input_ids=ids)
        return states

    def _keep(self, _: nn.Module, __: object, output: Any) -> None:
        self._thread.states.append(output[0] if isinstance(output, tuple) else output)
