"""The encoder, the pooling and one linear layer with an output per label."""

from typing import Any, Self

import numpy as np
from torch import Tensor, nn

from tailfold.errors import UserError
from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.inference import infer
from tailfold.members.encoder.int8 import quantize
from tailfold.members.encoder.outputs import to_probabilities
from tailfold.members.encoder.pretrained import layer_stack
from tailfold.members.finetune.pooling import Pool
from tailfold.members.settings import Finetune
from tailfold.progress import progress
from tailfold.tasks import Tasks


class Network(nn.Module):
    def __init__(self, encoder: Any, settings: Finetune, tasks: Tasks) -> None:
        super().__init__()
        self.encoder = encoder
        self.tasks = tasks
        self.pool = Pool(settings.pooling, encoder.config.hidden_size, settings.dropout)
        self.head = nn.Linear(self.pool.width, len(tasks.columns))
        self._fixed = _freeze(encoder, settings)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        states = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        logits: Tensor = self.head(self.pool(states, mask))
        return logits.float()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # Dropout is dear on a CPU, and frozen layers have nothing to regularise.
        for layer in self._fixed:
            layer.eval()
        return self

    def trained_weights(self) -> dict[str, Tensor]:
        """A copy of all that training can change. The rest is the pretrained model's."""
        return {
            name: weight.detach().to("cpu", copy=True).contiguous()
            for name, weight in self.named_parameters()
            if weight.requires_grad
        }

    def set_weights(self, weights: dict[str, Tensor]) -> None:
        expected = {name for name, weight in self.named_parameters() if weight.requires_grad}
        if expected != set(weights):
            raise UserError("the stored weights do not fit the pretrained model; train it again")
        self.load_state_dict(weights, strict=False)

    def probabilities(
        self, tokens: Tokens, rows: np.ndarray, hardware: Hardware, title: str
    ) -> np.ndarray:
        """A row for each of `rows`, which are in rising order."""
        if not len(rows):
            return np.empty((0, len(self.tasks.columns)), np.float32)
        self.eval()

        def run(ids: Tensor, mask: Tensor) -> Tensor:
            with hardware.autocast():
                return self.forward(ids, mask)

        with progress(title, len(rows)) as bar:
            logits = infer(run, tokens, rows, hardware, lambda batch: bar.update(len(batch)))
        return to_probabilities(logits, self.tasks)


def _freeze(encoder: Any, settings: Finetune) -> list[nn.Module]:
    """Freeze what the settings leave untrained, and return the frozen layers."""
    fixed: list[nn.Module] = []
    encoder.requires_grad_(settings.top_layers is None)
    if settings.top_layers is not None:
        stack = layer_stack(encoder)
        stack[-settings.top_layers :].requires_grad_(True)
        fixed = list(stack[: -settings.top_layers])
        if settings.int8 and Hardware.best().has_int8:
            quantize(stack[: -settings.top_layers])
    encoder.get_input_embeddings().requires_grad_(settings.train_embeddings)
    return fixed
