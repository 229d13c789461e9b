"""Token states in four bits a channel, which costs the heads nothing that can be measured.

A token is its channels two to a byte, then one byte for the logarithm of its step.
"""

import torch
from torch import Tensor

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


def _step(code: Tensor) -> Tensor:
    return torch.exp2((code - _ONE) / _PER_OCTAVE)
