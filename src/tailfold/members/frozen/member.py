"""All folds of a `frozen` member."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from tailfold.errors import UserError
from tailfold.members.embeddings import Embeddings, keys_of
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.outputs import to_probabilities
from tailfold.members.encoder.weights import save_weights, weights_path
from tailfold.members.frozen.head import Head, fit_head
from tailfold.members.frozen.scaling import Scaling
from tailfold.members.settings import Frozen
from tailfold.members.stored import CUT_SHORT, Manifest, Scored
from tailfold.members.training_set import TrainingSet
from tailfold.progress import progress
from tailfold.tasks import Tasks

_AT_ONCE = 2048  # posts, in prediction


def train(settings: Frozen, data: TrainingSet, folder: Path, embeddings: Embeddings) -> Scored:
    """Fill `folder`, going on from the folds that are already in it."""
    hardware, real = Hardware.best(), data.posts["real"].to_numpy()
    languages = sorted(set(data.posts["language"][real]))
    details = {"revision": embeddings.revision, "languages": languages}
    Manifest.of(settings, data.tasks, **details).begin(folder)
    vectors, language, cut_short = _inputs(data.posts, embeddings, languages)
    scaling = Scaling.fit(vectors, language, torch.from_numpy(np.flatnonzero(real)))
    save_file(vars(scaling), folder / "scaling.safetensors")
    vectors, language = scaling.apply(vectors, language)

    oof = np.full(data.targets.shape, np.nan, np.float32)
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
                save_weights(weights, path)
            head.cpu().load_state_dict(load_file(path))
            for part in _parts(np.flatnonzero(data.held_out(fold))):
                oof[part] = _probabilities(head, vectors[part], language[part], data.tasks)
            bar.update()
    return Scored(oof, {CUT_SHORT: cut_short})


def predict(
    folder: Path, tasks: Tasks, splits: list[pd.DataFrame], embeddings: Embeddings
) -> Iterator[Scored]:
    """The mean of the fold models' probabilities, for each split."""
    manifest = Manifest.read(folder)
    settings, languages = manifest.settings, manifest.languages
    assert isinstance(settings, Frozen)
    if manifest.revision != embeddings.revision:
        raise UserError(f"{settings.model} has changed since training; run `dvc repro --force`")
    scaling = Scaling(**load_file(folder / "scaling.safetensors"))
    heads = []
    for fold in range(settings.folds):
        heads.append(Head(len(scaling.spread), settings.hidden, len(languages), len(tasks.columns)))
        heads[-1].load_state_dict(load_file(weights_path(folder, fold)))
    for posts in splits:
        means, cut_short = [], 0
        for part in _parts(np.arange(len(posts))):
            vectors, language, cut = _inputs(posts.iloc[part], embeddings, languages)
            inputs = scaling.apply(vectors, language)
            means.append(np.mean([_probabilities(head, *inputs, tasks) for head in heads], axis=0))
            cut_short += cut
        yield Scored(np.concatenate(means), {CUT_SHORT: cut_short})


def _inputs(
    posts: pd.DataFrame, embeddings: Embeddings, languages: list[str]
) -> tuple[Tensor, Tensor, int]:
    rows = embeddings.take(keys_of(posts["text"]))
    language = torch.tensor(pd.Index(languages).get_indexer(posts["language"]))
    return torch.from_numpy(rows.vectors), language, int(rows.cut_short.sum())


@torch.no_grad()
def _probabilities(head: Head, vectors: Tensor, language: Tensor, tasks: Tasks) -> np.ndarray:
    return to_probabilities(head(vectors.float(), language), tasks)


def _parts(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _AT_ONCE] for start in range(0, len(rows), _AT_ONCE)]
