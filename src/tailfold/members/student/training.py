"""Training the student, with the code that fine-tunes members."""

from functools import partial
from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.hardware import Hardware, out_of_memory, with_fp32_fallback
from tailfold.members.encoder.inference import infer
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.finetune import Finetune
from tailfold.members.finetune.fitting import fit_fold
from tailfold.members.student import Distill
from tailfold.members.student.network import Student
from tailfold.members.student.tokenizer import student_tokenizer
from tailfold.members.training_set import TrainingSet
from tailfold.tasks import Tasks, TaskSettings

_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 800, 2, 20  # a small data set needs more epochs
_FOR_CUTS = 16_000  # posts


def train_student(
    settings: Distill, posts: pd.DataFrame, soft: np.ndarray, tasks: Tasks, seed: int, folder: Path
) -> np.ndarray:
    """Writes the Transformers folder, and returns a mask of the posts that were cut short.

    `posts` have `text`, `real`, and their labels where these are known. `soft` has the ensemble's
    soft labels for them.
    """
    pretrained = Pretrained.find(settings.model, settings.revision)
    tokenizer = student_tokenizer(pretrained, settings)
    tokens = Tokens.of(posts["text"].tolist(), tokenizer, settings.max_length)
    labels = posts[tasks.columns].to_numpy(np.float32)
    targets = np.where(np.isnan(labels), soft, soft + settings.label_weight * (labels - soft))
    # Every output is a sigmoid of its own, since one pipeline reads them all.
    multilabel = partial(TaskSettings, kind="multilabel", separator=None)
    flat = Tasks({task.name: multilabel(labels=list(task.labels)) for task in tasks})
    data = TrainingSet(posts, flat, seed, np.ones(len(posts), int), targets, unseen=[0])
    real = np.flatnonzero(posts["real"])
    sample = np.sort(np.random.default_rng(seed).permutation(real)[:_FOR_CUTS])

    def train(hardware: Hardware) -> None:
        torch.manual_seed(seed)
        student = Student(pretrained, settings, flat, hardware)
        weights = fit_fold(student, tokens, data, 0, _as_member(settings, len(posts)), "student")
        logits = infer(student.eval(), tokens, sample, hardware, len).numpy()
        student.save(folder, weights, torch.tensor([*map(matching_cut, logits.T, soft[sample].T)]))

    with out_of_memory("lower distill.batch_size or distill.max_length"):
        with_fp32_fallback(train, Hardware.best())
    tokenizer.save_pretrained(folder)
    return tokens.cut_short


def matching_cut(logits: np.ndarray, soft: np.ndarray) -> float:
    """The logit above which the student flags as many posts as the ensemble.

    A student is less sure than its teacher, and so would flag a rare label too seldom.
    """
    ranked, flagged = np.sort(logits[np.isfinite(soft)])[::-1], int((soft >= 0.5).sum())
    if not flagged:
        return float(ranked.max(initial=-1)) + 1
    return float(ranked[flagged - 1 : flagged + 1].mean()) if flagged < len(ranked) else 0.0


def _as_member(settings: Distill, posts: int) -> Finetune:
    enough = ceil(_STEPS * settings.batch_size / posts)
    return Finetune(
        kind="finetune",
        epochs=settings.epochs or min(max(enough, _FEWEST_EPOCHS), _MOST_EPOCHS),
        patience=None,
        loss="cross_entropy",
        train_embeddings=True,
        **settings.model_dump(
            include={"model", "batch_size", "learning_rate", "embedding_learning_rate"}
        ),
    )
