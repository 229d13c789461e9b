"""Labelling posts with the saved student as its users do, through a Transformers pipeline."""

from pathlib import Path
from typing import Any

import numpy as np
from transformers import pipeline

from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.hardware import Hardware
from tailfold.tasks import Tasks

_BATCH = 32


class Labeller:
    def __init__(self, folder: Path, tasks: Tasks) -> None:
        self._tasks, self.device = tasks, Hardware.best().device
        self._classify = pipeline(
            "text-classification",
            str(folder),
            device=self.device,
            model_kwargs={"use_kernels": False},
        )

    def __call__(self, texts: list[str]) -> np.ndarray:
        """0/1: (posts, labels)."""
        return _decided(self.scores(texts), self._tasks)

    def scores(self, texts: list[str]) -> np.ndarray:
        order = np.argsort([len(text) for text in texts], kind="stable")  # for less padding
        in_order = [texts[row] for row in order]
        options: dict[str, Any] = {"top_k": None, "truncation": True, "batch_size": _BATCH}
        answers: Any = self._classify(in_order, **options) if texts else []
        scores = np.empty((len(texts), len(self._tasks.names)))
        for row, answer in zip(order, answers, strict=True):
            by_name = {each["label"]: each["score"] for each in answer}
            scores[row] = [by_name[name] for name in self._tasks.names]
        return scores

    def cut_short(self, texts: list[str]) -> int:
        tokenizer = self._classify.tokenizer
        assert tokenizer
        return int(Tokens.of(texts, tokenizer, tokenizer.model_max_length).cut_short.sum())


def _decided(scores: np.ndarray, tasks: Tasks) -> np.ndarray:
    """0.5 decides. A multi-class task takes its highest class, unless its gate is shut."""
    labels = scores >= 0.5
    for task in tasks:
        if task.kind == "multiclass":
            highest = scores[:, tasks.span(task)].argmax(axis=1, keepdims=True)
            is_open = labels[:, [tasks.columns.index(task.gate)]] if task.gate else True
            labels[:, tasks.span(task)] = (np.arange(len(task.labels)) == highest) & is_open
    return labels.astype(np.int8)
