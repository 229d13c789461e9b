"""Token states in four bits a channel, which costs the heads nothing that can be measured.

A token is its channels two to a byte, then one byte for the logarithm of its step.
"""

import numpy as np
import torch
from torch import Tensor

from tailfold.members.encoder.rounding import bits_of, compiled, store

_STEP = 0.335  # in standard deviations: the best for 16 even levels of a normal variable
_PER_OCTAVE, _ONE = 16, 128  # how the last byte stands for a step


def pack(states: Tensor) -> Tensor:
    """(..., width) of channels with similar ranges, as (..., width / 2 + 1) of bytes."""
    states = states[..., : states.shape[-1] // 2 * 2]
    wanted = _STEP * states.square().mean(-1, keepdim=True).sqrt()
    code = (wanted.log2() * _PER_OCTAVE + _ONE).round().clamp(0, 255)
    levels = (states / _step(code)).floor_().clamp_(-8, 7).add_(8).to(torch.uint8)
    low, high = levels.chunk(2, -1)
    return torch.cat([low | high << 4, code.to(torch.uint8)], -1)


def unpack(packed: Tensor, dtype: torch.dtype) -> Tensor:
    pairs, step = packed[..., :-1], _step(packed[..., -1:].float())
    return torch.cat([pairs & 15, pairs >> 4], -1).to(dtype).sub_(7.5).mul_(step.to(dtype))


def unpack_scaled(packed: Tensor, centre: Tensor, gain: Tensor, dtype: torch.dtype) -> Tensor:
    """`(states - centre) * gain`, as (posts, tokens, width). Each post has its own of both."""
    if packed.device.type != "cpu":
        return unpack(packed, dtype).sub_(centre.to(dtype)[:, None]).mul_(gain.to(dtype)[:, None])
    # In one pass, since PyTorch's eight take as long as the head's products.
    states = torch.empty((*packed.shape[:2], centre.shape[1]), dtype=dtype)
    steps, scale = _step(packed[..., -1].float()), (centre.numpy(), gain.contiguous().numpy())
    _unpack_scaled(packed.numpy(), steps.numpy(), *scale, bits_of(states))
    return states


@compiled
def _unpack_scaled(
    packed: np.ndarray, steps: np.ndarray, centre: np.ndarray, gain: np.ndarray, bits: np.ndarray
) -> None:
    posts, tokens, half = packed.shape[0], packed.shape[1], packed.shape[2] - 1
    for post in range(posts):
        for token in range(tokens):
            pairs, step, row = packed[post, token], steps[post, token], post * tokens + token
            for side in range(2):
                at = slice(side * half, (side + 1) * half)
                centres, gains, out = centre[post, at], gain[post, at], bits[:, at]
                for n in range(half):
                    level = np.float32(np.int32(pairs[n] >> 4 * side & 15)) - np.float32(7.5)
                    store(out, row, n, (level * step - centres[n]) * gains[n])


def _step(code: Tensor) -> Tensor:
    return torch.exp2((code - _ONE) / _PER_OCTAVE)
