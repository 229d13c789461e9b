"""Matrix products in 8-bit integers, for layers that are not trained."""

import threading

import torch
from torch import Tensor, nn

# AVX2 adds two products in 16 bits, which 255 x 63 x 2 just fits. Every CPU gets the same range,
# so that they agree.
_WEIGHT_RANGE = 63
_INPUT_RANGE = 127
_ZERO = 128

_last = threading.local()


def quantize(module: nn.Module) -> None:
    """Replace every linear layer inside `module`."""
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, Int8Linear(child))
        else:
            quantize(child)


class Int8Linear(nn.Module):
    """Each token has its own scale. PyTorch's one per batch would tie a post to its neighbours."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self._scale = _largest(weight)[:, 0] / _WEIGHT_RANGE
        whole = (weight / self._scale[:, None]).round().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(whole, None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()

    def forward(self, states: Tensor) -> Tensor:
        whole, scale = _as_bytes(states)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(whole, 1.0, _ZERO),
            *(self._packed, self._scale, self._zeros, None),
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        return torch.addcmul(self._bias, product, scale, out=product)


def _as_bytes(states: Tensor) -> tuple[Tensor, Tensor]:
    """Query, key and value read the same states, which are therefore converted once."""
    if getattr(_last, "states", None) is not states or _last.version != states._version:
        scale = _largest(states).float() / _INPUT_RANGE
        # Through signed bytes, since the direct conversion is six times slower.
        signed = (states * scale.reciprocal()).round_().to(torch.int8)
        _last.result = signed.view(torch.uint8).bitwise_xor_(_ZERO), scale
        _last.states, _last.version = states, states._version
    result: tuple[Tensor, Tensor] = _last.result
    return result


def _largest(values: Tensor) -> Tensor:
    high, low = values.amax(-1, keepdim=True), values.amin(-1, keepdim=True)
    return torch.maximum(high, -low).clamp(min=1e-12)
