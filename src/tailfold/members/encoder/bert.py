"""BERT and RoBERTa for inference, with the same operations and bits as Transformers' own.

It spares a program the seconds that Transformers takes to import, and posts of different lengths
share its matrix products without padding, which is what makes small batches fast.
"""

import json
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from tailfold.members.encoder.int8 import Quantized, ScaledByToken

# Our names for a layer's parts, and a checkpoint's.
_LINEAR = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "merge": "attention.output.dense",
    "up": "intermediate.dense",
    "down": "output.dense",
}
_NORMS = {"attention_norm": "attention.output.LayerNorm", "output_norm": "output.LayerNorm"}
_WORDS = "embeddings.word_embeddings"
_ROWS_AT_ONCE = 16384


class Bert(nn.Module):
    def __init__(self, config: dict[str, Any], weights: dict[str, Tensor], int8: bool) -> None:
        """`int8` says whether weights that are stored as such run as such."""
        super().__init__()
        self.config = config
        self._pad = None if config["model_type"] == "bert" else config.get("pad_token_id", 1)
        self.words = nn.Buffer(weights[f"{_WORDS}.weight"])
        self.steps = nn.Buffer(weights.get(f"{_WORDS}.steps", torch.ones(len(self.words), 1)))
        self.positions = nn.Buffer(weights["embeddings.position_embeddings.weight"].float())
        self.segment = nn.Buffer(weights["embeddings.token_type_embeddings.weight"][0].float())
        self.norm = _norm(config, weights, "embeddings.LayerNorm")
        self.stack = nn.ModuleList(
            _Layer(config, weights, f"encoder.layer.{n}", int8)
            for n in range(config["num_hidden_layers"])
        )
        self.fused = True  # attention in one kernel

    @classmethod
    def read(cls, config_file: Path, weights_file: Path, int8: bool) -> Self | None:
        """None unless it is such a model, and whole. The weights are mapped, and not read."""
        try:
            config = json.loads(config_file.read_bytes())
            usual = {"hidden_act": "gelu", "is_decoder": False, "quantization_config": None}
            if config["model_type"] not in ("bert", "roberta", "xlm-roberta") or any(
                config.get(name, value) != value for name, value in usual.items()
            ):
                return None
            weights = {
                name.removeprefix("bert.").removeprefix("roberta."): tensor
                for name, tensor in load_file(weights_file).items()
            }
            return cls(config, weights, int8).requires_grad_(False)
        except (OSError, ValueError, KeyError, SafetensorError):
            return None

    def in_int8(self, ranges: dict[str, Tensor]) -> dict[str, Tensor]:
        """Weights for `read`, with `ranges` as `measuring(self.stack)` found them."""
        steps = torch.cat([rows.abs().amax(1) for rows in self.words.split(_ROWS_AT_ONCE)])
        steps = steps.float().clamp(min=1e-12)[:, None] / 127
        parts = zip(self.words.split(_ROWS_AT_ONCE), steps.split(_ROWS_AT_ONCE), strict=True)
        modules: dict[str, dict[str, Tensor]] = {
            _WORDS: {
                "weight": torch.cat([(rows / step).round().char() for rows, step in parts]),
                "steps": steps,
            },
            "embeddings.position_embeddings": {"weight": self.positions},
            "embeddings.token_type_embeddings": {"weight": self.segment[None]},
            "embeddings.LayerNorm": self.norm.state_dict(),
        }
        for n, layer in enumerate(self.stack):
            for ours, theirs in _LINEAR.items():
                quantized = Quantized.of(getattr(layer, ours), ranges[f"{n}.{ours}"])
                modules[f"encoder.layer.{n}.{theirs}"] = quantized._asdict()
            for ours, theirs in _NORMS.items():
                modules[f"encoder.layer.{n}.{theirs}"] = getattr(layer, ours).state_dict()
        return {
            f"{module}.{name}": tensor.contiguous()
            for module, tensors in modules.items()
            for name, tensor in tensors.items()
        }

    def forward(self, batches: list[Tensor]) -> Tensor:
        """For ids of (posts, tokens), the last states, as (all their tokens, width)."""
        ids = torch.cat([batch.flatten() for batch in batches])
        places = torch.cat([self._places(batch).flatten() for batch in batches])
        words = self.words[ids] * self.steps[ids]
        states: Tensor = self.norm(words + self.segment + self.positions[places])
        for layer in self.stack:
            states = layer(states, [batch.shape for batch in batches], self.fused)
        return states

    def _places(self, ids: Tensor) -> Tensor:
        if self._pad is None:
            return torch.arange(ids.shape[1], device=ids.device).expand_as(ids)
        counted = ids != self._pad  # RoBERTa counts on from its padding token's id
        places: Tensor = counted.cumsum(1) * counted + self._pad
        return places


class _Layer(nn.Module):
    def __init__(
        self, config: dict[str, Any], weights: dict[str, Tensor], name: str, int8: bool
    ) -> None:
        super().__init__()
        self._heads = config["num_attention_heads"]
        self.query, self.key, self.value, self.merge, self.up, self.down = (
            _linear(weights, f"{name}.{part}", int8) for part in _LINEAR.values()
        )
        self.attention_norm, self.output_norm = (
            _norm(config, weights, f"{name}.{part}") for part in _NORMS.values()
        )

    def forward(self, states: Tensor, shapes: list[torch.Size], fused: bool) -> Tensor:
        sizes = [posts * tokens for posts, tokens in shapes]
        inputs = (each(states).split(sizes) for each in (self.query, self.key, self.value))
        attended = []
        for shape, *parts in zip(shapes, *inputs, strict=True):
            # (posts, heads, tokens, width of a head)
            query, key, value = (x.view(*shape, self._heads, -1).transpose(1, 2) for x in parts)
            scale = query.shape[-1] ** -0.5
            if fused:
                heads = scaled_dot_product_attention(query, key, value, scale=scale)
            else:
                heads = (query @ key.mT * scale).softmax(-1) @ value
            attended.append(heads.transpose(1, 2).reshape(parts[0].shape))
        states = self.attention_norm(self.merge(torch.cat(attended)) + states)
        result: Tensor = self.output_norm(self.down(gelu(self.up(states))) + states)
        return result


def _linear(weights: dict[str, Tensor], name: str, int8: bool) -> nn.Module:
    if f"{name}.ranges" not in weights:
        weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    else:
        quantized = Quantized(*(weights[f"{name}.{part}"] for part in Quantized._fields))
        if int8:
            return ScaledByToken(quantized)
        weight, bias = quantized.as_floats()
    return _holding(nn.Linear(weight.shape[1], len(weight), device="meta"), weight, bias)


def _norm(config: dict[str, Any], weights: dict[str, Tensor], name: str) -> nn.Module:
    weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    return _holding(nn.LayerNorm(len(weight), config["layer_norm_eps"]), weight, bias)


def _holding(module: nn.Module, weight: Tensor, bias: Tensor) -> nn.Module:
    module.weight, module.bias = nn.Parameter(weight.float()), nn.Parameter(bias.float())
    return module
