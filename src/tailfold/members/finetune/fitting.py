"""Training one fold's model, with early stopping on macro-F1."""

from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from tailfold.data.folds import assign_folds
from tailfold.errors import UserError
from tailfold.evaluation.f1 import macro_f1
from tailfold.members.encoder.batching import Tokens, shuffled_batches, to_device
from tailfold.members.encoder.hardware import NotFinite, keep_freed_memory
from tailfold.members.encoder.outputs import TaskLoss
from tailfold.members.finetune import Finetune
from tailfold.members.finetune.dropout import SlicedDropout
from tailfold.members.finetune.network import Classifier
from tailfold.members.finetune.optimizer import Optimizer
from tailfold.members.training_set import TrainingSet
from tailfold.progress import progress

_STOPPING_PARTS = 10  # one of them decides when to stop
_WARM_UP = 0.06
_CHECK_EVERY = 200  # steps; reading the loss makes a GPU wait


def fit_fold(
    network: Classifier,
    tokens: Tokens,
    data: TrainingSet,
    fold: int,
    settings: Finetune,
    title: str,
) -> dict[str, Tensor]:
    """The trained weights of the best epoch."""
    rows, stopping_rows = split_rows(data, fold, settings)
    if not len(rows):
        raise UserError(f"{title} has no posts to learn from; use fewer folds, or no per_task")
    rng = np.random.default_rng([data.seed, fold])
    steps = Steps(network, tokens, data, rows, settings)
    scores: list[float] = []
    for number in range(1, settings.epochs + 1):
        batches = shuffled_batches(
            tokens.lengths, rows, settings.batch_size * settings.accumulate, rng
        )
        steps.run(batches, f"{title}, epoch {number}/{settings.epochs}")
        if settings.patience is None or not len(stopping_rows):
            continue
        probabilities = network.probabilities(tokens, stopping_rows)
        scores.append(_stopping_score(probabilities, data, stopping_rows))
        print(f"{title}, epoch {number}: macro-F1 {scores[-1]:.3f} on the stopping posts")
        # On a tie the later epoch is kept: a model that scores 0 twice may still be learning.
        if scores[-1] == max(scores):
            best = steps.optimizer.trained_weights()
        if len(scores) - 1 - int(np.argmax(scores)) >= settings.patience:
            break
    return best if scores else steps.optimizer.trained_weights()


def split_rows(data: TrainingSet, fold: int, settings: Finetune) -> tuple[np.ndarray, np.ndarray]:
    """Rows to train on and rows to stop on. Neither has a post of the held-out fold."""
    rows = data.training_rows(fold)
    posts = data.posts.iloc[rows]
    never_stops = settings.patience is None or settings.epochs == 1
    if never_stops or posts["group"][posts["real"]].nunique() < _STOPPING_PARTS:
        return rows, rows[:0]
    stopping = assign_folds(posts, data.tasks, _STOPPING_PARTS, data.seed) == 0
    return rows[~stopping], rows[stopping & posts["real"].to_numpy()]


def _stopping_score(probabilities: np.ndarray, data: TrainingSet, rows: np.ndarray) -> float:
    """The tasks' mean macro-F1 at 0.5. The ensemble's thresholds must not reach training."""
    scores = []
    for task in data.tasks:
        predicted, truth = (
            each[:, data.tasks.span(task)] for each in (probabilities, data.targets[rows])
        )
        cut = predicted.max(axis=1, keepdims=True) if task.kind == "multiclass" else 0.5
        if np.isfinite(truth).any():
            scores.append(macro_f1(task.kind, truth, predicted >= cut))
    return float(np.mean(scores))


class Steps:
    """The optimizer's steps, and the state that is kept between them."""

    def __init__(
        self,
        network: Classifier,
        tokens: Tokens,
        data: TrainingSet,
        rows: np.ndarray,
        settings: Finetune,
    ) -> None:
        if network.hardware.is_cpu:
            keep_freed_memory()
        self.optimizer = Optimizer(network, settings, network.hardware)
        self._network, self._tokens, self._settings = network, tokens, settings
        self._device, self._targets = network.hardware.device, data.targets
        self._loss = TaskLoss(settings.loss, settings.focal_gamma, data.tasks, data.targets[rows])
        self._loss.to(self._device)
        self._dropout = SlicedDropout() if network.hardware.is_cpu else nullcontext()
        self._taken = 0
        self._all = settings.epochs * -(-len(rows) // (settings.batch_size * settings.accumulate))

    def run(self, batches: list[np.ndarray], title: str) -> None:
        self._network.train()
        total = torch.zeros((), device=self._device)
        with progress(title, sum(map(len, batches))) as bar:
            for step, batch in enumerate(batches, 1):
                total += self.gradients(batch)
                self.optimizer.step(self._share_of_rate())
                self._taken += 1
                bar.update(len(batch))
                if step % _CHECK_EVERY == 0 or step == len(batches):
                    if not total.isfinite() or self.optimizer.is_stuck():
                        raise NotFinite("the loss is not finite; lower the member's learning_rate")
                    bar.set_postfix(loss=float(total) / step, refresh=False)

    def gradients(self, batch: np.ndarray) -> Tensor:
        """Adds those of the batch's mean loss, `batch_size` posts at a time. Returns that loss."""
        total = torch.zeros((), device=self._device)
        for rows in np.array_split(batch, -(-len(batch) // self._settings.batch_size)):
            with self._dropout:
                logits = self._network(*self._tokens.batch(rows, self._device))
            loss = self._loss(logits, to_device(self._targets[rows], self._device))
            loss = loss * (len(rows) / len(batch))
            self.optimizer.backward(loss)
            total += loss.detach()
        return total

    def _share_of_rate(self) -> float:
        if self._settings.schedule == "constant":
            return 1
        warm_up = max(1, round(_WARM_UP * self._all))
        left = (self._all - self._taken) / (self._all - warm_up + 1)
        return min((self._taken + 1) / warm_up, left)
