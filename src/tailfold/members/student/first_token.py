"""A BERT's last layer, trained for the one token that its head reads."""

from functools import partial
from typing import Any

from torch import Tensor

_FAMILIES = ("bert", "roberta", "xlm-roberta")


def skip_other_tokens(encoder: Any) -> None:
    """The encoder must use eager attention. Other architectures are left as they are."""
    if encoder.config.model_type in _FAMILIES:
        attention = encoder.encoder.layer[-1].attention
        attention.forward = partial(_attend, attention)


def _attend(
    attention: Any, states: Tensor, attention_mask: Tensor | None = None, **unused: Any
) -> tuple[Tensor, None]:
    """With one query, the key and value weights are applied per post and not per token."""
    own, (posts, _, width) = attention.self, states.shape
    heads, first = own.num_attention_heads, states[:, :1]
    keys, values = (each.weight.view(heads, -1, width) for each in (own.key, own.value))
    query = own.query(first).view(posts, heads, -1).transpose(0, 1)  # (heads, posts, head's width)
    scores = ((query @ keys).transpose(0, 1) @ states.mT).float() * own.scaling
    if attention_mask is not None:
        scores = scores + attention_mask[:, :, 0]  # (posts, heads, tokens)
    mixed = (own.dropout(scores.softmax(-1)) @ states).transpose(0, 1)  # (heads, posts, width)
    context = (mixed @ values.mT).transpose(0, 1).reshape(posts, 1, width) + own.value.bias
    return attention.output(context, first), None
