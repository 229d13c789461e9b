"""From states to bytes and back, in a pass each. In PyTorch it is a tenth of the encoder's time."""

from collections.abc import Callable

import numpy as np
import torch
from numba import njit
from torch import Tensor

ZERO = 128
_LEAST = np.float32(1e-12).view(np.int32)  # so that a token of zeros has a step


def by_token(states: Tensor, mean: Tensor, gain: Tensor) -> tuple[Tensor, Tensor]:
    """`(states - mean) * gain` as bytes, and each token's step: 1/127 of its largest value."""
    quantized = torch.empty(states.shape, dtype=torch.uint8)
    step = torch.empty((*states.shape[:-1], 1))
    _by_token(bits_of(states), mean.numpy(), gain.numpy(), _rows(quantized), _rows(step))
    return quantized, step


def by_channel(states: Tensor, gain: Tensor, zero: Tensor) -> Tensor:
    """`states * gain + zero`, clipped to a byte."""
    quantized = torch.empty(states.shape, dtype=torch.uint8)
    _by_channel(bits_of(states), gain.numpy(), zero.numpy(), _rows(quantized))
    return quantized


def rescaled(product: Tensor, step: Tensor, shift: Tensor) -> Tensor:
    """`product * step + shift`, in place."""
    _rescale(bits_of(product), _rows(step), shift.numpy())
    return product


def _rows(values: Tensor) -> np.ndarray:
    return np.ascontiguousarray(values.numpy()).reshape(-1, values.shape[-1])


def bits_of(states: Tensor) -> np.ndarray:
    """NumPy has no bf16, which is the upper half of an fp32 number's bits."""
    states = states.detach()
    if states.dtype == torch.bfloat16:
        return _rows(states.view(torch.int16))
    return _rows(states.float().view(torch.int32))


def compiled(function: Callable[..., None]) -> Callable[..., None]:
    """Compiling takes a second, so the result is kept wherever numba can write."""
    try:
        return njit(nogil=True, cache=True)(function)
    except RuntimeError:  # nowhere, as in a read-only container
        return njit(nogil=True)(function)


@njit(inline="always")
def _value(bits: np.ndarray, row: int, at: int) -> np.float32:
    return np.int32(bits[row, at] * (2**16 if bits.itemsize == 2 else 1)).view(np.float32)


@njit(inline="always")
def store(bits: np.ndarray, row: int, at: int, value: np.float32) -> None:
    exact = np.float32(value).view(np.int32)
    nearest_bf16 = (exact + 0x7FFF + (exact >> 16 & 1)) >> 16
    bits[row, at] = nearest_bf16 if bits.itemsize == 2 else exact


@compiled
def _by_token(
    bits: np.ndarray, mean: np.ndarray, gain: np.ndarray, quantized: np.ndarray, step: np.ndarray
) -> None:
    for row in range(len(bits)):
        largest = _LEAST
        for at in range(bits.shape[1]):  # without their signs, floats sort as their bits do
            value = np.float32((_value(bits, row, at) - mean[at]) * gain[at])
            largest = max(largest, np.int32(value.view(np.int32) & 0x7FFFFFFF))
        step[row, 0] = np.int32(largest).view(np.float32) / np.float32(ZERO - 1)
        steps = np.float32(1) / step[row, 0]
        for at in range(bits.shape[1]):
            value = (_value(bits, row, at) - mean[at]) * gain[at]
            quantized[row, at] = np.int32(np.rint(value * steps)) + ZERO


@compiled
def _by_channel(
    bits: np.ndarray, gain: np.ndarray, zero: np.ndarray, quantized: np.ndarray
) -> None:
    for row in range(len(bits)):
        for at in range(bits.shape[1]):
            value = _value(bits, row, at) * gain[at] + zero[at]
            quantized[row, at] = np.int32(np.rint(min(max(value, np.float32(0)), np.float32(255))))


@compiled
def _rescale(bits: np.ndarray, step: np.ndarray, shift: np.ndarray) -> None:
    for row in range(len(bits)):
        scale = step[row, 0]
        for at in range(bits.shape[1]):
            store(bits, row, at, _value(bits, row, at) * scale + shift[at])
