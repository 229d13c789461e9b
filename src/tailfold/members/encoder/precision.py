"""Preparing a Transformers model for the hardware, without touching the model's own code."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from tailfold.members.encoder.batching import to_device
from tailfold.members.encoder.bert import Bert
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.pretrained import is_decoder

# Transformers looks whether a mask hides anything, which makes the host wait for the GPU.
# Batches without padding come with no mask at all, so there is no need to look.
UNCHECKED = "sdpa_unchecked"

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def _unchecked(make_mask: Callable[..., Tensor | None], **arguments: Any) -> Tensor | None:
    if arguments.get("attention_mask") is not None:
        arguments |= {"allow_is_causal_skip": False, "allow_is_bidirectional_skip": False}
    return make_mask(**arguments)


def use_unchecked_masks(encoder: Any) -> None:
    from transformers import AttentionInterface, AttentionMaskInterface
    from transformers.integrations.sdpa_attention import sdpa_attention_forward
    from transformers.masking_utils import eager_mask, sdpa_mask

    if encoder.config._attn_implementation == "eager":  # such architectures take no other name
        AttentionMaskInterface.register("eager", partial(_unchecked, eager_mask))
    else:
        AttentionInterface.register(UNCHECKED, sdpa_attention_forward)
        AttentionMaskInterface.register(UNCHECKED, partial(_unchecked, sdpa_mask))
        encoder.set_attn_implementation(UNCHECKED)


def prepare(encoder: Any, hardware: Hardware) -> None:
    """Move it to the device, with its frozen products in the device's precision."""
    for module in encoder.modules():
        if isinstance(module, nn.Linear) and not module.weight.requires_grad:
            module.to(hardware.dtype)
    encoder.to(hardware.device)
    # On short posts, a CPU is faster without fused attention. On a GPU, cuDNN's plans for up to a
    # second at each new shape, and batches have hundreds.
    if not hardware.is_cpu:
        torch.backends.cuda.enable_cudnn_sdp(False)
    if isinstance(encoder, Bert):
        encoder.fused = not hardware.is_cpu
    elif hardware.is_cpu:
        encoder.set_attn_implementation("eager")
    else:
        _avoid_host_syncs(encoder)


def _avoid_host_syncs(encoder: Any) -> None:
    has_sdpa = encoder.config._attn_implementation == "sdpa"
    use_unchecked_masks(encoder)
    if not has_sdpa or is_decoder(encoder):
        encoder.register_forward_pre_hook(_with_mask, with_kwargs=True)
    for module in encoder.modules():
        if hasattr(module, "get_rel_pos") and module.relative_attention:
            module.register_forward_pre_hook(_with_relative_positions, with_kwargs=True)


def _with_mask(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    """Without one, older encoders search the ids for padding, and decoders for packed posts."""
    if kwargs.get("attention_mask") is None:
        kwargs["attention_mask"] = torch.ones_like(args[0] if args else kwargs["input_ids"])
    return args, kwargs


def _with_relative_positions(
    stack: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Arguments:
    """DeBERTa's, worked out on the CPU, since its own code copies a number to the device."""
    states = args[0]  # (posts, tokens, width)
    positions = stack.get_rel_pos(torch.empty(1, states.shape[1], 0))  # (1, tokens, tokens)
    return args, kwargs | {"relative_pos": to_device(positions.numpy(), states.device)}
