"""Matrix products in 8-bit integers, for layers that are not trained."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Self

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
        if not isinstance(module, nn.Linear):
            continue
        if ranges is None:
            unknown = torch.zeros(3, module.in_features)
            model.set_submodule(name, ScaledByToken(Quantized.of(module, unknown)))
        elif name in ranges and rough:
            model.set_submodule(name, ScaledByToken(Quantized.of(module, ranges[name])))
        elif name in ranges:
            model.set_submodule(name, ScaledByChannel(module, ranges[name]))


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


class Quantized(NamedTuple):
    """A linear layer's weights, for inputs whose channels are first centred and evened out."""

    weight: Tensor  # (outputs, inputs) in int8
    scale: Tensor  # (outputs,)
    shift: Tensor  # (outputs,) the output for the mean input
    ranges: Tensor  # (3, inputs)

    @classmethod
    def of(cls, linear: nn.Linear, ranges: Tensor) -> Self:
        shift = _bias(linear) + linear.weight.detach().float() @ ranges[2]
        return cls(*_rounded(linear, _relative_scales(ranges)), shift, ranges)

    def as_floats(self) -> tuple[Tensor, Tensor]:
        """A plain layer's weight and bias, for hardware without int8."""
        weight = self.weight * self.scale[:, None] / _relative_scales(self.ranges)
        return weight, self.shift - weight @ self.ranges[2]


class _Int8(nn.Module):
    """Neither kind has PyTorch's one scale per batch, which would tie a post to its neighbours."""

    weight = None  # T5 looks at its type

    def __init__(self, quantized: Tensor, scale: Tensor, shift: Tensor) -> None:
        super().__init__()
        self.scale, self.shift, self.nbytes = scale, shift, quantized.nbytes
        self._packed = torch.ops.onednn.qlinear_prepack(quantized, None)
        self._zeros = torch.zeros(len(quantized), dtype=torch.long)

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
    """Never clips."""

    def __init__(self, quantized: Quantized) -> None:
        weight, scale, shift, ranges = quantized
        super().__init__(weight, scale, shift)
        self._mean, self._gain = ranges[2], 1 / _relative_scales(ranges)
        self._key = ranges.numpy().tobytes()

    def forward(self, states: Tensor) -> Tensor:
        quantized, scale = _once(states, self._key, self._as_bytes)
        return rescaled(self.product(quantized, None, _dtype()), scale, self.shift)

    def _as_bytes(self, states: Tensor) -> tuple[Tensor, ...]:
        return by_token(states, self._mean, self._gain)


class ScaledByChannel(_Int8):
    """From ranges measured on real posts, which spares it finding a scale for each token."""

    def __init__(self, linear: nn.Linear, ranges: Tensor) -> None:
        low, high, mean = ranges
        step = _smoothing_scales(ranges)
        super().__init__(*_rounded(linear, step), _bias(linear))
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


def _rounded(linear: nn.Linear, step: Tensor) -> tuple[Tensor, Tensor]:
    """Its weights in int8, for inputs in these steps, and each output's scale."""
    weight = linear.weight.detach() * step
    scale = weight.abs().amax(1).clamp(min=1e-12) / _WEIGHT_RANGE
    return weight.div_(scale[:, None]).round_().to(torch.int8), scale


def _bias(linear: nn.Linear) -> Tensor:
    return torch.zeros(linear.out_features) if linear.bias is None else linear.bias.detach().float()


def _relative_scales(ranges: Tensor) -> Tensor:
    step = _smoothing_scales(ranges)
    return step / step.max()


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
