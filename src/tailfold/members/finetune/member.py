"""All folds of a `finetune` member: the model is loaded and the posts are tokenised once."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file

from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.encoder.weights import save_weights, weights_path
from tailfold.members.finetune.fitting import fit_fold
from tailfold.members.finetune.network import Network
from tailfold.members.settings import Finetune
from tailfold.members.stored import CUT_SHORT, Manifest, Scored
from tailfold.members.training_set import TrainingSet
from tailfold.tasks import Tasks


def train(settings: Finetune, data: TrainingSet, folder: Path) -> Scored:
    """Fill `folder`, going on from the folds that are already in it."""
    hardware = Hardware.best()
    print(f"{settings.model} on {hardware}")
    torch.manual_seed(data.seed)  # a checkpoint can lack weights, which are then drawn at random
    pretrained = Pretrained.load(settings.model)
    Manifest.of(settings, data.tasks, revision=pretrained.revision).begin(folder)
    tokens = Tokens.of(data.posts["text"].tolist(), pretrained.tokenizer, settings.max_length)
    untrained = Network(pretrained.encoder, settings, data.tasks).trained_weights()

    oof = np.full(data.targets.shape, np.nan, np.float32)
    for fold in range(settings.folds):
        torch.manual_seed(data.seed * settings.folds + fold)
        network = Network(pretrained.encoder, settings, data.tasks).to(hardware.device)
        path = weights_path(folder, fold)
        if not path.exists():
            encoder = {k: v for k, v in untrained.items() if k.startswith("encoder.")}
            network.set_weights(network.trained_weights() | encoder)
            if scores := fit_fold(network, tokens, data, fold, settings, hardware):
                print(f"fold {fold + 1}: macro-F1 by epoch", *(f"{each:.3f}" for each in scores))
            save_weights(network.trained_weights(), path)
        network.set_weights(load_file(path))
        rows = np.flatnonzero(data.held_out(fold))
        oof[rows] = network.probabilities(tokens, rows, hardware, f"fold {fold + 1}, held out")
    return Scored(oof, _counts(tokens))


def predict(folder: Path, tasks: Tasks, splits: list[pd.DataFrame]) -> Iterator[Scored]:
    """The mean of the fold models' probabilities, for each split."""
    manifest = Manifest.read(folder)
    settings = manifest.settings
    assert isinstance(settings, Finetune)
    hardware = Hardware.best()
    pretrained = Pretrained.load(settings.model, manifest.revision)
    network = Network(pretrained.encoder, settings, tasks).to(hardware.device)
    for posts in splits:
        tokens = Tokens.of(posts["text"].tolist(), pretrained.tokenizer, settings.max_length)
        total = np.zeros((len(posts), len(tasks.columns)), np.float32)
        for fold in range(settings.folds):
            network.set_weights(load_file(weights_path(folder, fold)))
            title = f"predicting, fold {fold + 1}/{settings.folds}"
            total += network.probabilities(tokens, np.arange(len(posts)), hardware, title)
        yield Scored(total / settings.folds, _counts(tokens))


def _counts(tokens: Tokens) -> dict[str, int]:
    return {CUT_SHORT: int(tokens.cut_short.sum())}
