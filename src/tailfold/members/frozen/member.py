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
from tailfold.members.frozen.fitting import dtype_of, fit_head, logits_of
from tailfold.members.frozen.head import BY_LANGUAGE, Features, Head, Scaling
from tailfold.members.frozen.parts import Embed, embedded_with_parts
from tailfold.members.frozen.pooled import PooledHead
from tailfold.members.frozen.tokens import TokenHead
from tailfold.members.protocol import CUT_SHORT, Inputs, Scored, Scorer
from tailfold.members.trained import train_missing
from tailfold.members.training_set import TrainingSet
from tailfold.progress import progress
from tailfold.tasks import Tasks

_AT_ONCE = 16384  # posts and parts
_CONTEXT_MARGIN = 0.25  # in log-odds, since a part's states carry some of its neighbours' meaning


class _Job(NamedTuple):
    new_head: Callable[[], Head]
    features: Features
    fold: int


def fit(
    settings: Frozen, data: TrainingSet, folder: Path, languages: list[str], inputs: Inputs
) -> Scored:
    embed = _embedder(settings, inputs)
    cut_short = _fit_heads(settings, data.without_parts(), folder, languages, embed)
    heads = FoldMean(settings, folder, languages, data.tasks, embed)
    by_fold = []
    for fold in range(settings.folds):
        rows = data.held_out(fold)
        chunks = (data.posts.iloc[rows[at : at + _AT_ONCE]] for at in range(0, len(rows), _AT_ONCE))
        nothing = np.empty((0, len(data.tasks.columns)), np.float32)
        by_fold.append(
            np.vstack([nothing, *(heads(each, [fold]).probabilities for each in chunks)])
        )
    return Scored(data.out_of_fold(by_fold), {CUT_SHORT: cut_short})


def load(
    settings: Frozen, folder: Path, languages: list[str], tasks: Tasks, inputs: Inputs
) -> Scorer:
    return FoldMean(settings, folder, languages, tasks, _embedder(settings, inputs))


def _fit_heads(
    settings: Frozen, data: TrainingSet, folder: Path, languages: list[str], embed: Embed
) -> int:
    """Returns the number of posts that were cut short."""
    embedded = embed(data.posts["text"].tolist())
    language = pd.Index(languages).get_indexer(data.posts["language"])
    jobs = {}
    for kind in _kinds(settings):
        scaling = kind.fit_scaling(embedded, language, np.flatnonzero(data.posts["real"]))
        write_bytes(_scaling_path(folder, kind), serialised(vars(scaling)))
        features = kind.features(embedded, language, scaling)
        new_head = partial(kind, settings, scaling, len(data.tasks.columns))
        for fold in range(settings.folds):
            jobs[weights_path(folder, fold, kind.SUFFIX)] = _Job(new_head, features, fold)
    # A head per core, which is faster than sharing each product.
    threads = min(len(jobs), torch.get_num_threads()) if Hardware.best().is_cpu else 1
    train_missing("heads", jobs, partial(_train, data, threads))
    return int(embedded.cut_short.sum())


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
        self, settings: Frozen, folder: Path, languages: list[str], tasks: Tasks, embed: Embed
    ) -> None:
        self._languages, self._tasks = pd.Index(languages), tasks
        self._heads = {kind: _load(kind, settings, folder, tasks) for kind in _kinds(settings)}
        self._embed, self._tokens = embed, settings.tokens

    def __call__(self, posts: pd.DataFrame, folds: list[int] | None = None) -> Scored:
        """Each fold's probabilities come from the mean of its heads' logits."""
        embedded, cut_out = embedded_with_parts(posts, self._embed, self._tokens)
        language = self._languages.get_indexer(posts["language"]) % (len(self._languages) + 1)
        total, readers = torch.tensor(0.0), np.zeros((len(posts), 1), np.float32)
        for kind, (scaling, heads) in self._heads.items():
            rows = np.flatnonzero(~cut_out | (kind is TokenHead))
            heads = [heads[fold] for fold in folds] if folds else heads
            features = kind.features(embedded.take(rows), language[rows], scaling)
            logits = logits_of(heads, features, np.arange(len(rows)))
            spread = logits.new_zeros((len(heads), len(posts), logits.shape[2]))
            total = total + spread.index_copy_(1, torch.tensor(rows), logits)
            readers[rows] += 1
        margin = _CONTEXT_MARGIN * cut_out[:, None].astype(np.float32)
        by_fold = total / torch.tensor(readers) - torch.tensor(margin)
        mean = np.mean([to_probabilities(each, self._tasks) for each in by_fold], axis=0)
        return Scored(mean, {CUT_SHORT: int(embedded.cut_short.sum())})


def _kinds(settings: Frozen) -> list[type[Head]]:
    """On a few hundred posts, a token head helps only beside the pooled one."""
    return [TokenHead, PooledHead] if settings.tokens else [PooledHead]  # the slower first


def _scaling_path(folder: Path, kind: type[Head]) -> Path:
    return folder / f"{'_'.join(filter(None, ['scaling', kind.SUFFIX]))}.safetensors"


def _load(
    kind: type[Head], settings: Frozen, folder: Path, tasks: Tasks
) -> tuple[Scaling, list[Head]]:
    """With one more language after train's: their mean, for posts that are like none of them."""
    stored = load_file(_scaling_path(folder, kind))
    scaling = Scaling(_with_mean(stored["centres"]), stored["spread"])
    heads = [kind(settings, scaling, len(tasks.columns)) for _ in range(settings.folds)]
    for fold, head in enumerate(heads):
        weights = load_file(weights_path(folder, fold, kind.SUFFIX))
        head.load_state_dict(weights | {name: _with_mean(weights[name]) for name in BY_LANGUAGE})
        # Once, and not for every batch.
        head.hidden.weight.data = head.hidden.weight.data.to(dtype_of(Hardware.best()))
    return scaling, [head.to(Hardware.best().device) for head in heads]


def _with_mean(rows: torch.Tensor) -> torch.Tensor:
    return torch.cat([rows, rows.mean(0, keepdim=True)])


def _embedder(settings: Frozen, inputs: Inputs) -> Embed:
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
