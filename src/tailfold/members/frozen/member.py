"""All folds of a `frozen` member."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file

from tailfold.files import write_bytes
from tailfold.members.embeddings import Embeddings, Rows, keys_of
from tailfold.members.encoder.hardware import Hardware, keep_freed_memory
from tailfold.members.encoder.outputs import to_probabilities
from tailfold.members.encoder.threads import parallel_map
from tailfold.members.encoder.weights import serialised, weights_path
from tailfold.members.frozen import Frozen
from tailfold.members.frozen.fitting import fit_head, logits_of
from tailfold.members.frozen.head import Features, Head, Scaling
from tailfold.members.frozen.pooled import PooledHead
from tailfold.members.frozen.tokens import TokenHead
from tailfold.members.protocol import CUT_SHORT, Inputs, Scored
from tailfold.members.trained import train_missing
from tailfold.members.training_set import TrainingSet
from tailfold.progress import progress
from tailfold.tasks import Tasks


class _Job(NamedTuple):
    new_head: Callable[[], Head]
    features: Features
    fold: int


def fit(
    settings: Frozen, data: TrainingSet, folder: Path, languages: list[str], inputs: Inputs
) -> Scored:
    embedded = _embedder(settings, inputs)(data.posts["text"].tolist())
    language = pd.Index(languages).get_indexer(data.posts["language"])
    jobs, features = {}, {}
    for kind in _kinds(settings):
        scaling = kind.fit_scaling(embedded, language, np.flatnonzero(data.posts["real"]))
        write_bytes(_scaling_path(folder, kind), serialised(vars(scaling)))
        features[kind] = kind.features(embedded, language, scaling)
        new_head = partial(kind, settings, scaling, len(data.tasks.columns))
        for fold in range(settings.folds):
            jobs[weights_path(folder, fold, kind.SUFFIX)] = _Job(new_head, features[kind], fold)
    # A head per core, which is faster than sharing each product.
    threads = min(len(jobs), torch.get_num_threads()) if Hardware.best().is_cpu else 1
    train_missing("heads", jobs, partial(_train, data, threads))

    logits = []  # (heads, folds) of (held-out posts, labels)
    for kind, read in features.items():
        heads = _load(kind, settings, folder, data.tasks)[1]
        logits.append([logits_of(head, read, data.held_out(n)) for n, head in enumerate(heads)])
    oof = data.out_of_fold(_by_fold(logits, data.tasks))
    return Scored(oof, {CUT_SHORT: int(embedded.cut_short.sum())})


def _train(data: TrainingSet, threads: int, jobs: list[_Job]) -> Iterator[tuple[int, bytes]]:
    keep_freed_memory()
    heads, ended = [], Event()
    for job in jobs:  # here, since threads would share the generator
        torch.manual_seed(data.seed * len(data.unseen) + job.fold)
        heads.append(job.new_head())

    def done(posts: int) -> None:
        if ended.is_set():  # or Ctrl-C would wait for every thread's last epoch
            raise CancelledError
        bar.update(posts)

    def train(job: _Job, head: Head) -> bytes:
        fit_head(head, job.features, data, job.fold, done)
        return serialised({name: each.cpu().half() for name, each in head.state_dict().items()})

    pairs = zip(jobs, heads, strict=True)
    posts = sum(
        head.hyperparameters.epochs * len(data.training_rows(job.fold)) for job, head in pairs
    )
    with progress("heads", posts) as bar, parallel_map(threads) as mapped:
        try:
            yield from enumerate(mapped(train, jobs, heads))
        finally:
            ended.set()


class FoldMean:
    def __init__(
        self, settings: Frozen, folder: Path, languages: list[str], tasks: Tasks, inputs: Inputs
    ) -> None:
        self._languages, self._tasks = pd.Index(languages), tasks
        self._heads = {kind: _load(kind, settings, folder, tasks) for kind in _kinds(settings)}
        self._embed = _embedder(settings, inputs)

    def __call__(self, posts: pd.DataFrame) -> Scored:
        embedded, rows = self._embed(posts["text"].tolist()), np.arange(len(posts))
        language, logits = self._languages.get_indexer(posts["language"]), []
        for kind, (scaling, heads) in self._heads.items():
            features = kind.features(embedded, language, scaling)
            logits.append([logits_of(head, features, rows) for head in heads])
        mean = np.mean(_by_fold(logits, self._tasks), axis=0)
        return Scored(mean, {CUT_SHORT: int(embedded.cut_short.sum())})


def _kinds(settings: Frozen) -> list[type[Head]]:
    """On a few hundred posts, a token head helps only beside the pooled one."""
    return [TokenHead, PooledHead] if settings.tokens else [PooledHead]  # the slower first


def _by_fold(logits: list[list[torch.Tensor]], tasks: Tasks) -> list[np.ndarray]:
    """Each fold's probabilities, from the mean of its heads' logits."""
    return [
        to_probabilities(torch.stack(heads).mean(0), tasks) for heads in zip(*logits, strict=True)
    ]


def _scaling_path(folder: Path, kind: type[Head]) -> Path:
    return folder / f"{'_'.join(filter(None, ['scaling', kind.SUFFIX]))}.safetensors"


def _load(
    kind: type[Head], settings: Frozen, folder: Path, tasks: Tasks
) -> tuple[Scaling, list[Head]]:
    scaling = Scaling(**load_file(_scaling_path(folder, kind)))
    heads = [kind(settings, scaling, len(tasks.columns)) for _ in range(settings.folds)]
    for fold, head in enumerate(heads):
        head.load_state_dict(load_file(weights_path(folder, fold, kind.SUFFIX)))
    return scaling, [head.to(Hardware.best().device) for head in heads]


def _embedder(settings: Frozen, inputs: Inputs) -> Callable[[list[str]], Rows]:
    if not (store := inputs.embeddings):
        from tailfold.members.frozen.embedding import Embedder

        return Embedder(settings.encoder, inputs.revision)
    stored = Embeddings(store.files)
    if settings.tokens:  # the files only say which of the cache's folders to look in
        store, folder = store._replace(files=()), store.cache / stored.about.get("identity", "none")
        stored = Embeddings(sorted(folder.glob("*.arrow")))

    def embed(texts: list[str]) -> Rows:
        nonlocal stored
        if not stored.has(keys_of(texts)).all():
            stored = settings.encoder.embed(texts, inputs.revision, store)
        return stored.of(texts)

    return embed
