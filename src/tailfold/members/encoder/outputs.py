"""From logits to probabilities, and to one loss for all tasks. Unknown labels add nothing."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from tailfold.members.encoder.settings import Loss
from tailfold.tasks import Tasks


def to_probabilities(logits: Tensor, tasks: Tasks) -> np.ndarray:
    parts = [
        logits[:, tasks.span(task)].softmax(1)
        if task.kind == "multiclass"
        else logits[:, tasks.span(task)].sigmoid()
        for task in tasks
    ]
    return torch.cat(parts, dim=1).numpy()


class TaskLoss(nn.Module):
    """The sum of each task's mean loss. A target is a label or a probability.

    The mean is over the known labels that an average batch has, so a batch with one gate-positive
    post does not give that post the weight of a whole batch.
    """

    positive_weight: Tensor
    scale: Tensor

    def __init__(self, kind: Loss, gamma: float, tasks: Tasks, targets: np.ndarray) -> None:
        super().__init__()
        self.gamma = gamma if kind == "focal" else 0.0
        self.spans = [(tasks.span(task), task.kind == "multiclass") for task in tasks]
        known = np.isfinite(targets).sum(axis=0)
        positives = np.nansum(targets, axis=0).clip(min=1)
        weight, scale = np.ones(len(known)), np.ones(len(known))
        for span, multiclass in self.spans:
            classes = len(known[span]) if multiclass else 2
            if kind == "bce":
                weight[span] = known[span] / (classes * positives[span])  # PolaFusion, equation 1
            terms = known[span].max() if multiclass else known[span].sum()
            scale[span] = len(targets) / max(terms, 1)
        self.register_buffer("positive_weight", torch.tensor(weight, dtype=torch.float32))
        self.register_buffer("scale", torch.tensor(scale, dtype=torch.float32))

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        total = logits.new_zeros(())
        for span, multiclass in self.spans:
            scores, truth = logits[:, span], targets[:, span]
            log_yes = scores.log_softmax(1) if multiclass else logsigmoid(scores)
            loss = truth.nan_to_num() * self.positive_weight[span] * self._log_loss(log_yes)
            if not multiclass:
                loss = loss + (1 - truth).nan_to_num() * self._log_loss(logsigmoid(-scores))
            total = total + (loss * self.scale[span]).sum()
        return total / len(logits)

    def _log_loss(self, log_probability: Tensor) -> Tensor:
        if not self.gamma:
            return -log_probability
        # The floor keeps the gradient finite for a gamma under 1.
        doubt = (-log_probability.expm1()).clamp(min=1e-12)
        return -log_probability * doubt**self.gamma
