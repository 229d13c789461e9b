"""All languages of an `ngram` member."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from safetensors.numpy import load_file, save

from tailfold.data.languages import FOREIGN
from tailfold.members.ngram import Ngram
from tailfold.members.ngram.linear import LanguageModel, fit_language
from tailfold.members.ngram.storage import decoded, encoded
from tailfold.members.protocol import Scored
from tailfold.members.trained import train_missing
from tailfold.members.training_set import TrainingSet
from tailfold.progress import progress
from tailfold.tasks import Tasks

_WORTH_WORKERS = 5000  # posts; fewer are done before a worker process has started


def fit(settings: Ngram, data: TrainingSet, folder: Path) -> Scored:
    # The largest first, so that the workers end together.
    languages = sorted(_rows_by_language(data.posts).items(), key=lambda each: -len(each[1]))
    parts = {_weights_path(folder, name): data.take(rows) for name, rows in languages}
    workers = -1 if len(parts) > 1 and len(data.posts) >= _WORTH_WORKERS else 1
    parallel = Parallel(workers, return_as="generator")

    def run(jobs: list[TrainingSet]) -> Iterator[tuple[int, bytes]]:
        with progress("n-gram folds", sum(len(job.posts) for job in jobs)) as bar:
            for place, content in enumerate(parallel(delayed(_fit)(settings, job) for job in jobs)):
                yield place, content
                bar.update(len(jobs[place].posts))

    train_missing("n-grams", parts, run)
    oof = np.empty(data.targets.shape, np.float32)
    scored = parallel(delayed(_out_of_fold)(settings, part, path) for path, part in parts.items())
    for place, probabilities in enumerate(scored):
        oof[languages[place][1]] = probabilities
    return Scored(data.tasks.normalised(oof), {})


def _fit(settings: Ngram, data: TrainingSet) -> bytes:
    return save(encoded(fit_language(data.without_parts(), settings).stored()))


def _out_of_fold(settings: Ngram, data: TrainingSet, path: Path) -> np.ndarray:
    """From the weights as they are stored."""
    model = LanguageModel(settings.longest, **decoded(load_file(path)))
    held_out = [data.posts["text"].iloc[data.held_out(n)].tolist() for n in range(settings.folds)]
    return data.out_of_fold([model.probabilities(texts)[n] for n, texts in enumerate(held_out)])


class FoldMean:
    def __init__(self, settings: Ngram, folder: Path, languages: list[str], tasks: Tasks) -> None:
        self._tasks = tasks
        stored = {language: load_file(_weights_path(folder, language)) for language in languages}
        # Decoding takes time and memory, which a language without posts is spared.
        self._model = cache(lambda name: LanguageModel(settings.longest, **decoded(stored[name])))

    def __call__(self, posts: pd.DataFrame) -> Scored:
        texts = posts["text"].to_numpy(object)
        result = np.full((len(posts), len(self._tasks.columns)), np.nan, np.float32)
        for language, rows in _rows_by_language(posts).items():
            if language == FOREIGN:  # it knows none of their n-grams, and would give a base rate
                continue
            by_fold = self._model(language).probabilities(texts[rows].tolist())
            folds = np.array([self._tasks.normalised(each) for each in by_fold])
            with np.errstate(invalid="ignore"):  # a label that no fold has learnt
                result[rows] = np.nansum(folds, axis=0) / np.isfinite(folds).sum(axis=0)
        return Scored(result, {})


def _rows_by_language(posts: pd.DataFrame) -> dict[str, np.ndarray]:
    return {str(name): np.asarray(rows) for name, rows in posts.groupby("language").indices.items()}


def _weights_path(folder: Path, language: str) -> Path:
    return folder / f"weights_{language}.safetensors"
