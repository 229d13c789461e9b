"""All languages of an `ngram` member."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from safetensors.numpy import load_file, save_file

from tailfold.members.ngram.features import count_ngrams, tfidf
from tailfold.members.ngram.linear import LanguageModel, fit_language
from tailfold.members.settings import Ngram
from tailfold.members.stored import Manifest, Scored
from tailfold.members.training_set import TrainingSet
from tailfold.progress import progress
from tailfold.tasks import Tasks

_WORTH_WORKERS = 5000  # posts; fewer are done before a worker process has started
_ENOUGH = 200  # posts, for a language without real ones to do better than a borrowed model
_CHUNK = 4000  # posts whose n-grams are in memory at once, in prediction


def train(settings: Ngram, data: TrainingSet, folder: Path | None) -> Scored:
    """Without a folder, no weights are kept."""
    # The largest first, so that the workers end together.
    languages = dict(sorted(_rows_by_language(data.posts).items(), key=lambda each: -len(each[1])))
    texts, real = data.posts["text"], data.posts["real"].to_numpy()
    languages = {
        name: rows for name, rows in languages.items() if real[rows].any() or len(rows) >= _ENOUGH
    }
    jobs = (
        delayed(fit_language)(
            texts.iloc[rows].tolist(), data.targets[rows], data.fold[rows], settings, data.seed
        )
        for rows in languages.values()
    )
    workers = -1 if len(languages) > 1 and len(texts) >= _WORTH_WORKERS else 1
    fitted = Parallel(workers, return_as="generator")(jobs)
    if folder:
        Manifest.of(settings, data.tasks, languages=list(languages)).begin(folder)
    oof = np.full(data.targets.shape, np.nan, np.float32)
    with progress("n-gram folds", sum(map(len, languages.values()))) as bar:
        for (language, rows), (model, own) in zip(languages.items(), fitted, strict=True):
            oof[rows] = own
            if folder:
                save_file(vars(model), _weights_path(folder, language))
            bar.update(len(rows))
    return Scored(data.tasks.normalised(oof), {})


def predict(folder: Path, tasks: Tasks, splits: list[pd.DataFrame]) -> Iterator[Scored]:
    manifest = Manifest.read(folder)
    assert isinstance(manifest.settings, Ngram)
    longest = manifest.settings.longest
    models = {
        language: LanguageModel(**load_file(_weights_path(folder, language)))
        for language in manifest.languages
    }
    for posts in splits:
        posts = posts.assign(language=_languages_to_use(posts, models, longest))
        probabilities = np.empty((len(posts), len(tasks.columns)), np.float32)
        with progress("predicting", len(posts)) as bar:
            for language, rows in _rows_by_language(posts).items():
                for chunk in _chunks(rows):
                    texts = posts["text"].iloc[chunk].tolist()
                    probabilities[chunk] = _fold_mean(models[language], texts, longest, tasks)
                    bar.update(len(chunk))
        yield Scored(probabilities, {})


def _fold_mean(model: LanguageModel, texts: list[str], longest: int, tasks: Tasks) -> np.ndarray:
    features = tfidf(count_ngrams(texts, longest), model.vocabulary, model.idf)
    folds = [tasks.normalised(model.probabilities(features, f)) for f in range(len(model.bias))]
    return np.asarray(np.ma.masked_invalid(folds).mean(axis=0).filled(np.nan))


def _languages_to_use(
    posts: pd.DataFrame, models: dict[str, LanguageModel], longest: int
) -> np.ndarray:
    """A post in a language that train lacks goes to the model that knows most of its n-grams."""
    languages = np.array(posts["language"], object)
    for chunk in _chunks(np.flatnonzero(~posts["language"].isin(models))):
        counts = count_ngrams(posts["text"].iloc[chunk].tolist(), longest)
        known = [np.diff(tfidf(counts, m.vocabulary, m.idf).indptr) for m in models.values()]
        languages[chunk] = np.array(list(models))[np.argmax(known, axis=0)]
    return languages


def _rows_by_language(posts: pd.DataFrame) -> dict[str, np.ndarray]:
    return {str(name): np.asarray(rows) for name, rows in posts.groupby("language").indices.items()}


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)]


def _weights_path(folder: Path, language: str) -> Path:
    return folder / f"weights_{language}.safetensors"
