"""All fold models of a `finetune` member. The posts are tokenised once for all of them."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors import safe_open
from safetensors.torch import load_file

from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.hardware import Hardware, out_of_memory, with_fp32_fallback
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.encoder.weights import serialised, weights_path
from tailfold.members.finetune import Finetune
from tailfold.members.finetune.calibration import with_int8
from tailfold.members.finetune.fitting import fit_fold
from tailfold.members.finetune.network import Network
from tailfold.members.protocol import CUT_SHORT, Scored
from tailfold.members.trained import train_missing
from tailfold.members.training_set import TrainingSet
from tailfold.members.workers import workers
from tailfold.progress import progress
from tailfold.tasks import Task, Tasks

# Stored with the weights, so that one file is a finished fold.
_HELD_OUT = "held_out_probabilities"
_MOST_KEPT = 2**32  # bytes of fold models that stay loaded; the rest are loaded in turn
_SMALLER = "lower the member's batch_size and raise its accumulate to match, or lower max_length"


@dataclass(frozen=True)
class FoldJob:
    settings: Finetune
    data: TrainingSet
    tokens: Tokens
    fold: int
    task: Task | None  # None for all of them


def fit(settings: Finetune, data: TrainingSet, folder: Path, revision: str | None) -> Scored:
    pretrained = Pretrained.find(settings.model, revision)
    tokens = _tokens(data.posts, pretrained.tokenizer(), settings)
    models = _models(folder, settings, data.tasks)
    jobs = {path: FoldJob(settings, data, tokens, *model) for path, model in models.items()}
    with workers(pretrained) as run:
        train_missing(settings.model, jobs, partial(run, train_fold))

    width = len(data.tasks.columns)
    by_fold = [np.empty((len(data.held_out(n)), width), "f4") for n in range(settings.folds)]
    for path, (fold, task) in models.items():
        span = _span(data.tasks, task)
        with safe_open(path, "np") as file:
            by_fold[fold][:, span] = file.get_tensor(_HELD_OUT)[:, span]
    return Scored(data.out_of_fold(by_fold), _counts(tokens))


def train_fold(pretrained: Pretrained, job: FoldJob) -> bytes:
    """One fold model's file. Its held-out posts are scored from the weights as they are stored."""
    return with_fp32_fallback(partial(_train_fold, pretrained, job), Hardware.best())


def _train_fold(pretrained: Pretrained, job: FoldJob, hardware: Hardware) -> bytes:
    settings = job.settings
    data = job.data.only(job.task) if job.task else job.data
    title = f"fold {job.fold + 1}/{settings.folds}" + (f" of {job.task.name}" if job.task else "")
    print(f"{title} on {hardware}")
    torch.manual_seed(data.seed * settings.folds + job.fold)
    load = partial(Network, pretrained, settings, data.tasks, hardware)
    with out_of_memory(_SMALLER):
        weights = fit_fold(load(), job.tokens, data, job.fold, settings, title)
        if settings.predict_int8 and hardware.has_int8 and not settings.lora:
            weights, network = with_int8(weights, load, job.tokens, data.training_rows(job.fold))
        else:
            network = load(weights)
        rows = data.held_out(job.fold)
        with progress(f"{title}, held out", len(rows)) as bar:
            held_out = network.probabilities(job.tokens, rows, bar.update)
    return serialised(weights | {_HELD_OUT: torch.from_numpy(held_out)})


class FoldMean:
    def __init__(
        self, settings: Finetune, folder: Path, revision: str | None, tasks: Tasks
    ) -> None:
        self._settings, self._tasks = settings, tasks
        self._pretrained = Pretrained.find(settings.model, revision)
        self._tokenizer = self._pretrained.tokenizer()
        self._models = _models(folder, self._settings, tasks)
        self._hardware = Hardware.best()
        self._loaded: dict[Path, Network] = {}
        self._shared: dict[str, torch.Tensor] = {}

    def __call__(self, posts: pd.DataFrame) -> Scored:
        tokens = _tokens(posts, self._tokenizer, self._settings)
        probabilities = with_fp32_fallback(partial(self._mean, tokens), self._hardware)
        return Scored(probabilities, _counts(tokens))

    def _mean(self, tokens: Tokens, hardware: Hardware) -> np.ndarray:
        if hardware != self._hardware:  # after an overflow, it stays in fp32
            self._hardware, self._loaded, self._shared = hardware, {}, {}
        rows = np.arange(len(tokens.lengths))
        total = np.zeros((len(rows), len(self._tasks.columns)), np.float32)
        for path, (_, task) in self._models.items():
            span = _span(self._tasks, task)
            with out_of_memory("the model is too large for this device"):
                total[:, span] += self._network(path).probabilities(tokens, rows)[:, span]
        return total / self._settings.folds

    def _network(self, path: Path) -> Network:
        if path in self._loaded:
            return self._loaded[path]
        weights = {name: each for name, each in load_file(path).items() if name != _HELD_OUT}
        network = Network(
            self._pretrained, self._settings, self._tasks, self._hardware, weights, self._shared
        )
        if sum(each.unshared_bytes for each in [network, *self._loaded.values()]) <= _MOST_KEPT:
            self._loaded[path] = network
        return network


def _tokens(posts: pd.DataFrame, tokenizer: Any, settings: Finetune) -> Tokens:
    return Tokens.of(posts["text"].tolist(), tokenizer, settings.max_length, settings.prefix)


def _models(folder: Path, settings: Finetune, tasks: Tasks) -> dict[Path, tuple[int, Task | None]]:
    return {
        weights_path(folder, fold, task.name if task else None): (fold, task)
        for task in (list(tasks) if settings.per_task else [None])
        for fold in range(settings.folds)
    }


def _span(tasks: Tasks, task: Task | None) -> slice:
    return tasks.span(task) if task else slice(None)


def _counts(tokens: Tokens) -> dict[str, int]:
    return {CUT_SHORT: int(tokens.cut_short.sum())}
