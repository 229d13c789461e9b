"""Training one fold's head, and scoring posts with it."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.optim.lr_scheduler import OneCycleLR

from tailfold.members.encoder.batching import shuffled_batches, to_device
from tailfold.members.encoder.hardware import Hardware, require_finite
from tailfold.members.encoder.outputs import TaskLoss
from tailfold.members.encoder.threads import parallel_map
from tailfold.members.frozen.head import Features, Head, Masks
from tailfold.members.training_set import TrainingSet
from tailfold.tasks import Tasks

_FEWEST_STEPS = 200  # small data sets get smaller batches, down to _SMALLEST_BATCH
_SMALLEST_BATCH = 8
_SCORED_AT_ONCE = 512  # rows of states: they stay in a CPU's cache, and need little padding


def fit_head(
    head: Head, features: Features, data: TrainingSet, fold: int, done: Callable[[int], object]
) -> None:
    """`done` is told the number of posts in each step."""
    hardware, rows, chosen = Hardware.best(), data.training_rows(fold), head.hyperparameters
    device, targets = hardware.device, data.targets
    head.prior.copy_(_prior(targets[rows], features.language[rows], len(head.prior), data.tasks))
    head.to(device)
    loss = TaskLoss("cross_entropy", 0, data.tasks, targets[rows]).to(device)
    size = int(
        np.clip(chosen.epochs * len(rows) / _FEWEST_STEPS, _SMALLEST_BATCH, chosen.batch_size)
    )
    steps = chosen.epochs * -(-len(rows) // size)
    rate = chosen.learning_rate * (size / chosen.batch_size) ** 0.5
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=chosen.weight_decay, fused=True)
    schedule = OneCycleLR(optimizer, rate, max(steps, 30), pct_start=0.1, cycle_momentum=False)
    rng = np.random.default_rng([data.seed, fold])
    masks = Masks(rng)
    for _ in range(chosen.epochs if len(rows) else 0):
        for batch in shuffled_batches(features.lengths, rows, size, rng):
            logits = head(head.inputs(features, batch, dtype_of(hardware), masks), masks)
            loss(logits, to_device(targets[batch], device)).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            done(len(batch))


def logits_of(heads: list[Head], features: Features, rows: np.ndarray) -> Tensor:
    """(heads, rows, labels), for heads of one kind."""
    hardware, order = Hardware.best(), np.argsort(features.lengths[rows], kind="stable")
    ends = np.flatnonzero(np.diff(features.lengths[rows[order]].cumsum() // _SCORED_AT_ONCE)) + 1
    batches = np.split(rows[order], ends) if len(rows) else []

    @torch.no_grad()
    def score(batch: np.ndarray) -> Tensor:
        inputs = heads[0].inputs(features, batch, dtype_of(hardware))
        return torch.stack([head(inputs) for head in heads])

    nothing = torch.stack([head.prior[:0] for head in heads])
    workers = min(torch.get_num_threads(), len(batches)) if hardware.is_cpu else 1
    with parallel_map(workers or 1) as mapped:
        logits = torch.cat([nothing, *mapped(score, batches)], 1).cpu()[:, np.argsort(order)]
    return require_finite(logits, "a head's output is not finite; lower the member's learning_rate")


def dtype_of(hardware: Hardware) -> torch.dtype:
    """fp16 would need its loss scaled, for little gain in so small a network."""
    return torch.bfloat16 if hardware.dtype == torch.bfloat16 else torch.float32


def _prior(targets: np.ndarray, language: np.ndarray, languages: int, tasks: Tasks) -> Tensor:
    """The logits of each label's share in each language, pulled toward its share in all."""
    positives, known = np.zeros((2, languages, targets.shape[1]))
    np.add.at(positives, language, targets == 1)
    np.add.at(known, language, np.isfinite(targets))
    overall = (positives.sum(axis=0) + 0.5) / (known.sum(axis=0) + 1)
    share = torch.from_numpy((positives + 10 * overall) / (known + 10))
    exclusive = [task.kind == "multiclass" for task in tasks for _ in task.labels]
    return torch.where(torch.tensor(exclusive), share.log(), share.logit())
