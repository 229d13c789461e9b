"""Matrix products in 8-bit integers, for layers that are not trained."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from tailfold.members.encoder.rounding import ZERO, by_channel, by_token, rescaled

# AVX2 adds two products in 16 bits, which 255 x 63 x 2 just fits. Every CPU gets the same range,
# so that they agree.
_WEIGHT_RANGE = 63
_FINE = 2**16
_MARGIN = 1.15  # for values beyond those that were seen

_last = threading.local()


def quantize(
    model: nn.Module, ranges: dict[str, Tensor] | None = None, rough: bool = False
) -> None:
    """Replace every linear layer or, with `ranges`, those that it names.

    `rough` ranges are not from real posts, so nothing is clipped to them.
    """
    for name, module in list(model.named_modules()):
        if ranges is None and isinstance(module, nn.Linear):
            model.set_submodule(name, ScaledByToken(module))
        elif ranges and name in ranges and isinstance(module, nn.Linear):
            kind = ScaledByToken if rough else ScaledByChannel
            model.set_submodule(name, kind(module, ranges[name]))


def quantized_bytes(model: nn.Module) -> int:
    """The size of its int8 weights, which are not among its parameters."""
    return sum(module.nbytes for module in model.modules() if isinstance(module, _Int8))


@contextmanager
def measuring(model: nn.Module) -> Iterator[dict[str, Tensor]]:
    """Each linear layer's lowest, highest and mean input by channel, in the passes made within."""
    ranges: dict[str, Tensor] = {}
    seen: dict[str, list[tuple[Tensor, Tensor, Tensor, int]]] = defaultdict(list)

    def note(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        states = inputs[0].flatten(0, -2).float()
        # In whole numbers, so that the order in which threads finish cannot change the total.
        total = (states.sum(0) * _FINE).round().long()
        seen[name].append((states.amin(0), states.amax(0), total, len(states)))

    hooks = [
        module.register_forward_pre_hook(partial(note, name))
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear)
    ]
    yield ranges
    for hook in hooks:
        hook.remove()
    for name, batches in seen.items():
        lows, highs, totals, counts = zip(*batches, strict=True)
        mean = torch.stack(totals).sum(0) / (_FINE * sum(counts))
        ranges[name] = torch.stack([torch.stack(lows).amin(0), torch.stack(highs).amax(0), mean])


class _Int8(nn.Module):
    """Neither kind has PyTorch's one scale per batch, which would tie a post to its neighbours."""

    weight = None  # T5 looks at its type

    def __init__(self, linear: nn.Linear, step: Tensor) -> None:
        super().__init__()
        weight = linear.weight.detach() * step
        self.scale = weight.abs().amax(1).clamp(min=1e-12) / _WEIGHT_RANGE
        quantized = (weight / self.scale[:, None]).round().to(torch.int8)
        self.shift = (
            torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach().float()
        )
        self._packed = torch.ops.onednn.qlinear_prepack(quantized, None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self.nbytes = quantized.nbytes

    def product(
        self, quantized: Tensor, bias: Tensor | None, dtype: torch.dtype = torch.float32
    ) -> Tensor:
        result: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(quantized, 1.0, ZERO),
            *(self._packed, self.scale, self._zeros, bias),
            *(1.0, 0, dtype, "none", [], ""),
        )
        return result


class ScaledByToken(_Int8):
    """Never clips. With ranges, it first centres the channels and evens them out."""

    def __init__(self, linear: nn.Linear, ranges: Tensor | None = None) -> None:
        ranges = torch.zeros(3, linear.in_features) if ranges is None else ranges
        step = _smoothing_scales(ranges)
        step = step / step.max()
        super().__init__(linear, step)
        self._mean, self._gain, self._key = ranges[2], 1 / step, ranges.numpy().tobytes()
        self.shift = self.shift + linear.weight.detach().float() @ self._mean

    def forward(self, states: Tensor) -> Tensor:
        quantized, scale = _once(states, self._key, self._as_bytes)
        return rescaled(self.product(quantized, None, _dtype()), scale, self.shift)

    def _as_bytes(self, states: Tensor) -> tuple[Tensor, ...]:
        return by_token(states, self._mean, self._gain)


class ScaledByChannel(_Int8):
    """From ranges measured on real posts, which spares it finding a scale for each token."""

    def __init__(self, linear: nn.Linear, ranges: Tensor) -> None:
        low, high, mean = ranges
        super().__init__(linear, step := _smoothing_scales(ranges))
        zero = (ZERO - (low + high) / 2 / step).round()
        self._gain, self._zero, self._key = 1 / step, zero, ranges.numpy().tobytes()
        # Exact for the mean input, so the weights' rounding touches only what differs from it.
        usual = by_channel(mean, self._gain, zero)
        exact = linear.weight.detach() @ ((usual - zero) * step)
        self.shift = self.shift + exact - self.product(usual[None], None)[0]

    def forward(self, states: Tensor) -> Tensor:
        return self.product(_once(states, self._key, self._as_bytes)[0], self.shift, _dtype())

    def _as_bytes(self, states: Tensor) -> tuple[Tensor, ...]:
        return (by_channel(states, self._gain, self._zero),)


def _smoothing_scales(ranges: Tensor) -> Tensor:
    """A step per channel, so that a few huge channels do not drown the others.

    As in SmoothQuant, the inputs and the weights each take half of the channels' differences.
    """
    width = (ranges[1] - ranges[0]).clamp(min=1e-3) * _MARGIN
    return (width.clamp(min=width.median()) * width.max()).sqrt() / 255


def _once(
    states: Tensor, key: bytes, convert: Callable[[Tensor], tuple[Tensor, ...]]
) -> tuple[Tensor, ...]:
    """Query, key and value read the same states, which are therefore converted once."""
    if getattr(_last, "states", None) is not states or _last.key != (states._version, key):
        _last.result, _last.states, _last.key = convert(states), states, (states._version, key)
    result: tuple[Tensor, ...] = _last.result
    return result


def _dtype() -> torch.dtype:
    """What a plain linear layer would give. Some models rely on it."""
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32
