"""All folds of a `frozen` member."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from torch import Tensor

from tailfold.errors import UserError
from tailfold.files import write_bytes
from tailfold.members.embeddings import Embeddings, Rows
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.outputs import to_probabilities
from tailfold.members.encoder.weights import serialised, weights_path
from tailfold.members.frozen.head import Head, fit_head
from tailfold.members.frozen.scaling import Scaling
from tailfold.members.settings import Frozen
from tailfold.members.stored import CUT_SHORT, Manifest, Scored
from tailfold.members.training_set import TrainingSet
from tailfold.progress import progress
from tailfold.tasks import Tasks

_AT_ONCE = 2048  # posts that go through a head


def train(settings: Frozen, data: TrainingSet, folder: Path, embeddings: Embeddings) -> Scored:
    """Fill `folder`, going on from the folds that are already in it."""
    hardware, real = Hardware.best(), data.posts["real"].to_numpy()
    languages = sorted(set(data.posts["language"][real]))
    details = {"revision": embeddings.revision, "languages": languages}
    Manifest.of(settings, data.tasks, **details).begin(folder)
    vectors, language, cut_short = _inputs(data.posts, embeddings.of, languages)
    scaling = Scaling.fit(vectors, language, torch.from_numpy(np.flatnonzero(real)))
    write_bytes(folder / "scaling.safetensors", serialised(vars(scaling)))
    vectors, language = scaling.apply(vectors, language)

    by_fold = []
    with progress("heads", settings.folds, "fold") as bar:
        for fold in range(settings.folds):
            torch.manual_seed(data.seed * settings.folds + fold)
            head = Head(vectors.shape[1], settings.hidden, len(languages), len(data.tasks.columns))
            if not (path := weights_path(folder, fold)).exists():
                rows = data.training_rows(fold)
                head.to(hardware.device)
                fit_head(
                    head, vectors, language, data.targets, rows, data.tasks, settings, hardware
                )
                weights = {name: each.half().cpu() for name, each in head.state_dict().items()}
                write_bytes(path, serialised(weights))
            head.cpu().load_state_dict(load_file(path))
            rows = data.held_out(fold)
            by_fold.append(_probabilities(head, vectors[rows], language[rows], data.tasks))
            bar.update()
    return Scored(data.out_of_fold(by_fold), {CUT_SHORT: cut_short})


class Scorer:
    """The mean of the fold models' probabilities."""

    def __init__(
        self, folder: Path, manifest: Manifest, tasks: Tasks, embeddings: Embeddings | None
    ) -> None:
        settings, self._languages, self._tasks = manifest.settings, manifest.languages, tasks
        assert isinstance(settings, Frozen)
        self._embed: Callable[[list[str]], Rows]
        if embeddings is None:
            # Transformers takes seconds to import, which the pipeline's stages are spared.
            from tailfold.members.encoder.embedding import Embedder

            self._embed = Embedder(settings, manifest.revision)
        elif manifest.revision == embeddings.revision:
            self._embed = embeddings.of
        else:
            raise UserError(f"{settings.model} has changed since training; run `dvc repro --force`")
        self._scaling = Scaling(**load_file(folder / "scaling.safetensors"))
        sizes = len(self._scaling.spread), settings.hidden, len(self._languages), len(tasks.columns)
        self._heads = [Head(*sizes) for _ in range(settings.folds)]
        for fold, head in enumerate(self._heads):
            head.load_state_dict(load_file(weights_path(folder, fold)))

    def __call__(self, posts: pd.DataFrame) -> Scored:
        vectors, language, cut_short = _inputs(posts, self._embed, self._languages)
        inputs = self._scaling.apply(vectors, language)
        folds = [_probabilities(head, *inputs, self._tasks) for head in self._heads]
        return Scored(np.mean(folds, axis=0), {CUT_SHORT: cut_short})


def _inputs(
    posts: pd.DataFrame, embed: Callable[[list[str]], Rows], languages: list[str]
) -> tuple[Tensor, Tensor, int]:
    rows = embed(posts["text"].tolist())
    language = torch.tensor(pd.Index(languages).get_indexer(posts["language"]))
    return torch.from_numpy(rows.vectors), language, int(rows.cut_short.sum())


@torch.no_grad()
def _probabilities(head: Head, vectors: Tensor, language: Tensor, tasks: Tasks) -> np.ndarray:
    parts = zip(vectors.split(_AT_ONCE), language.split(_AT_ONCE), strict=True)
    return to_probabilities(torch.cat([head(own.float(), codes) for own, codes in parts]), tasks)
