"""Training one fold's model, with early stopping on macro-F1."""

import numpy as np
import torch
from torch.optim.lr_scheduler import LambdaLR

from tailfold.data.folds import assign_folds
from tailfold.errors import UserError
from tailfold.evaluation.f1 import macro_f1
from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.outputs import TaskLoss
from tailfold.members.finetune.network import Network
from tailfold.members.settings import Finetune
from tailfold.members.training_set import TrainingSet
from tailfold.progress import progress

_STOPPING_PARTS = 10  # one of them decides when to stop
_WARM_UP = 0.06
_CHECK_EVERY = 200  # steps; reading the loss makes a GPU wait


def fit_fold(
    network: Network,
    tokens: Tokens,
    data: TrainingSet,
    fold: int,
    settings: Finetune,
    hardware: Hardware,
) -> list[float]:
    """Leave `network` at its best epoch, and return each epoch's stopping score."""
    rows, stopping_rows = split_rows(data, fold, settings)
    rng = np.random.default_rng([data.seed, fold])
    epoch = _Epoch(network, tokens, data, rows, settings, hardware)
    scores: list[float] = []
    best = None
    for number in range(1, settings.epochs + 1):
        title = f"fold {fold + 1}/{settings.folds}, epoch {number}/{settings.epochs}"
        epoch.run(tokens.shuffled(rows, settings.batch_size, rng), title)
        if settings.patience is None or not len(stopping_rows):
            continue
        probabilities = network.probabilities(tokens, stopping_rows, hardware, "  stopping posts")
        scores.append(_stopping_score(probabilities, data, stopping_rows))
        # On a tie the later epoch is kept: a model that scores 0 twice may still be learning.
        if scores[-1] == max(scores):
            best = network.trained_weights()
        if len(scores) - 1 - int(np.argmax(scores)) >= settings.patience:
            break
    if best is not None:
        network.set_weights(best)
    return scores


def split_rows(data: TrainingSet, fold: int, settings: Finetune) -> tuple[np.ndarray, np.ndarray]:
    """Rows to train on and rows to stop on. Neither has a post of the held-out fold."""
    rows = data.training_rows(fold)
    posts = data.posts.iloc[rows]
    enough = posts["group"][posts["real"]].nunique() >= _STOPPING_PARTS
    if settings.patience is None or settings.epochs == 1 or not enough:
        return rows, rows[:0]
    stopping = assign_folds(posts, data.tasks, _STOPPING_PARTS, data.seed) == 0
    return rows[~stopping], rows[stopping & posts["real"].to_numpy()]


def _stopping_score(probabilities: np.ndarray, data: TrainingSet, rows: np.ndarray) -> float:
    """The tasks' mean macro-F1 at 0.5. The ensemble's thresholds must not reach training."""
    scores = []
    for task in data.tasks:
        own, truth = (
            each[:, data.tasks.span(task)] for each in (probabilities, data.targets[rows])
        )
        cut = own.max(axis=1, keepdims=True) if task.kind == "multiclass" else 0.5
        if np.isfinite(truth).any():
            scores.append(macro_f1(task.kind, truth, own >= cut))
    return float(np.mean(scores))


class _Epoch:
    """One pass over the batches, with the optimizer's state kept between passes."""

    def __init__(
        self,
        network: Network,
        tokens: Tokens,
        data: TrainingSet,
        rows: np.ndarray,
        settings: Finetune,
        hardware: Hardware,
    ) -> None:
        self.network, self.tokens, self.hardware = network, tokens, hardware
        self.targets = torch.from_numpy(data.targets)
        self.loss = TaskLoss(settings.loss, settings.focal_gamma, data.tasks, data.targets[rows])
        self.loss.to(hardware.device)
        encoder = [weight for weight in network.encoder.parameters() if weight.requires_grad]
        head = [*network.pool.parameters(), *network.head.parameters()]
        self.weights = encoder + head
        self.optimizer = torch.optim.AdamW(encoder, lr=settings.learning_rate, fused=True)
        self.optimizer.add_param_group({"params": head, "lr": settings.head_learning_rate})
        steps = settings.epochs * -(-len(rows) // settings.batch_size)
        linear = settings.schedule == "linear"
        self.schedule = LambdaLR(self.optimizer, lambda step: _rate(step, steps) if linear else 1)
        half = hardware.dtype == torch.float16
        self.scaler = torch.GradScaler(hardware.device.type, enabled=half)

    def run(self, batches: list[np.ndarray], title: str) -> None:
        self.network.train()
        total = torch.zeros((), device=self.hardware.device)
        with progress(title, sum(map(len, batches))) as bar:
            for step, batch in enumerate(batches, 1):
                total += self._step(batch)
                bar.update(len(batch))
                if step % _CHECK_EVERY == 0 or step == len(batches):
                    if not total.isfinite():
                        raise UserError("the loss is not finite; lower the member's learning_rate")
                    bar.set_postfix(loss=float(total) / step, refresh=False)

    def _step(self, batch: np.ndarray) -> torch.Tensor:
        device = self.hardware.device
        with self.hardware.autocast():
            logits = self.network(*self.tokens.batch(batch, device))
        loss: torch.Tensor = self.loss(logits, self.targets[batch].to(device, non_blocking=True))
        torch.autograd.backward(self.scaler.scale(loss))
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.weights, 1.0)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.schedule.step()
        self.optimizer.zero_grad()
        return loss.detach()


def _rate(step: int, steps: int) -> float:
    warm_up = max(1, round(_WARM_UP * steps))
    return min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))
