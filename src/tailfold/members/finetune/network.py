"""The encoder, the pooling and one linear layer with an output per label."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from tailfold.errors import UserError
from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.inference import infer
from tailfold.members.encoder.int8 import quantize, quantized_bytes
from tailfold.members.encoder.outputs import to_probabilities
from tailfold.members.encoder.precision import prepare
from tailfold.members.encoder.pretrained import Pretrained, is_decoder, layer_stack
from tailfold.members.finetune import Finetune
from tailfold.members.finetune.pooling import Pool
from tailfold.tasks import Tasks

# Stored beside the weights: the word embeddings that were trained, which rows they are, and
# the prefix of each layer's ranges for int8.
EMBEDDINGS, ROWS, RANGES = "embeddings", "embedding_rows", "int8_ranges."


class Classifier(nn.Module):
    """What `fit_fold` trains. `forward(ids, mask)` returns logits: (posts, labels)."""

    encoder: Any  # weights outside it are the head's

    def __init__(self, tasks: Tasks, hardware: Hardware) -> None:
        super().__init__()
        self.tasks, self.hardware = tasks, hardware

    def _to_device(self) -> None:
        hardware = self.hardware
        prepare(self.encoder, hardware)
        for module in self.encoder.modules() if hardware.is_cpu else []:
            if isinstance(module, nn.Embedding):
                # In fp32, the states would be converted again for every product.
                module.register_forward_hook(lambda _, __, states: states.to(hardware.dtype))
        self.to(hardware.device)

    def probabilities(
        self, tokens: Tokens, rows: np.ndarray, done: Callable[[int], object] = int
    ) -> np.ndarray:
        """A row for each of `rows`, which are in rising order."""
        if not len(rows):
            return np.empty((0, len(self.tasks.columns)), np.float32)
        logits = infer(self.eval(), tokens, rows, self.hardware, lambda batch: done(len(batch)))
        return to_probabilities(logits, self.tasks)


class Network(Classifier):
    def __init__(
        self,
        pretrained: Pretrained,
        settings: Finetune,
        tasks: Tasks,
        hardware: Hardware,
        stored: dict[str, Tensor] | None = None,
        shared: dict[str, Tensor] | None = None,
    ) -> None:
        """Ready to be trained or, with `stored` weights, to predict.

        Networks that are given the same `shared` hold one copy of their frozen weights, in it.
        """
        super().__init__(tasks, hardware)
        # An LLM's frozen weights would not fit in fp32.
        self.encoder = pretrained.encoder(hardware.dtype if settings.lora else torch.float32)
        if settings.pooling == "cls" and is_decoder(self.encoder):
            raise UserError(f"{settings.model}'s first token sees no others; set pooling to last")
        self.pool = Pool(settings.pooling, self.encoder.config.hidden_size, settings.dropout)
        self.head = nn.Linear(self.pool.width, len(tasks.columns))
        self._fixed = self._unfreeze(settings)
        frozen = {name for name, each in self.encoder.named_parameters() if not each.requires_grad}
        if settings.train_embeddings:
            table = self.encoder.get_input_embeddings().weight
            frozen -= {name for name, each in self.encoder.named_parameters() if each is table}
        if stored is not None:
            self._load(stored)
        if hardware.has_int8:
            for layer in self._fixed if settings.int8 else []:
                quantize(layer)
            ranges = {k.removeprefix(RANGES): v for k, v in (stored or {}).items() if RANGES in k}
            quantize(self.encoder, ranges)
        shared = {} if shared is None else shared
        self.encoder.load_state_dict(shared, strict=False, assign=True)
        self._to_device()
        self.unshared_bytes = quantized_bytes(self)
        for name, weight in self.encoder.named_parameters():
            if name in frozen:
                shared[name] = weight
            else:
                self.unshared_bytes += weight.nbytes

    def _unfreeze(self, settings: Finetune) -> list[nn.Module]:
        """Returns the layers that stay frozen. Word embeddings are trained apart, row by row."""
        if settings.lora:
            try:
                from peft import LoraConfig, inject_adapter_in_model
            except ImportError:
                raise UserError("lora needs the peft extra: pip install peft") from None
            adapters = LoraConfig(
                r=settings.lora, lora_alpha=2 * settings.lora, target_modules="all-linear"
            )
            inject_adapter_in_model(adapters, self.encoder)
            for weight in self.encoder.parameters():
                if weight.requires_grad:
                    weight.data = weight.data.float()
        elif settings.top_layers:
            stack = layer_stack(self.encoder)
            stack[-settings.top_layers :].requires_grad_(True)
            return list(stack[: -settings.top_layers])
        else:
            self.encoder.requires_grad_(True).get_input_embeddings().requires_grad_(False)
        return []

    def _load(self, stored: dict[str, Tensor]) -> None:
        weights = {k: v for k, v in stored.items() if not k.startswith((EMBEDDINGS, ROWS, RANGES))}
        trained = {name for name, weight in self.named_parameters() if weight.requires_grad}
        if not trained <= set(weights) <= set(self.state_dict()):
            raise UserError("the stored weights do not fit the pretrained model; train it again")
        self.requires_grad_(False).load_state_dict(weights, strict=False)
        if ROWS in stored:
            self.encoder.get_input_embeddings().weight[stored[ROWS]] = stored[EMBEDDINGS].float()

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> Tensor:
        with self.hardware.autocast():
            states = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        logits: Tensor = self.head(self.pool(states.float(), mask))
        return logits

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self._fixed:
            layer.eval()  # they have nothing for dropout to regularise
        return self
