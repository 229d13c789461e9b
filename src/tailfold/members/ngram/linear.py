"""One language's model: a logistic regression for each fold and label."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from tailfold.members.ngram.features import count_ngrams, fit_vocabulary, tfidf
from tailfold.members.settings import Ngram


@dataclass(frozen=True)
class LanguageModel:
    vocabulary: np.ndarray
    idf: np.ndarray
    weights: np.ndarray  # folds x n-grams x labels, fp16
    bias: np.ndarray  # folds x labels; NaN for a label with nothing to learn from

    def probabilities(self, features: sparse.csr_array, fold: int) -> np.ndarray:
        return np.asarray(expit(features @ self.weights[fold].astype(np.float32) + self.bias[fold]))


def fit_language(
    texts: list[str], targets: np.ndarray, fold_of: np.ndarray, settings: Ngram, seed: int
) -> tuple[LanguageModel, np.ndarray]:
    """The model, and out-of-fold probabilities from its weights as they are stored."""
    counts = count_ngrams(texts, settings.longest)
    vocabulary, idf = fit_vocabulary(counts)
    features = tfidf(counts, vocabulary, idf)
    labels = targets.shape[1]
    weights = np.zeros((settings.folds, len(vocabulary), labels), np.float16)
    model = LanguageModel(vocabulary, idf, weights, np.full((settings.folds, labels), np.nan, "f4"))
    oof = np.full(targets.shape, np.nan, np.float32)
    for fold in range(settings.folds):
        for label, target in enumerate(targets.T):
            rows = (fold_of != fold) & np.isfinite(target)
            if rows.any():
                fitted = _fit_label(features[rows], target[rows], settings.c, seed)
                model.weights[fold, :, label], model.bias[fold, label] = fitted
        oof[fold_of == fold] = model.probabilities(features[fold_of == fold], fold)
    return model, oof


def _fit_label(
    features: sparse.csr_array, target: np.ndarray, c: float, seed: int
) -> tuple[np.ndarray, float]:
    from sklearn.linear_model import LogisticRegression  # seconds that prediction need not wait

    positives = target.sum()
    if positives in (0, len(target)):
        log_odds = np.log((positives + 0.5) / (len(target) - positives + 0.5))
        return np.zeros(features.shape[1]), float(log_odds)
    scale = _telling(features, target)
    features.data *= scale[features.indices]
    regression = LogisticRegression(
        C=c, class_weight="balanced", solver="liblinear", dual=True, tol=0.1, random_state=seed
    ).fit(features, target)
    return regression.coef_[0] * scale, float(regression.intercept_[0])


def _telling(features: sparse.csr_array, target: np.ndarray) -> np.ndarray:
    """A scale per n-gram that grows with its naive Bayes log ratio.

    It lets the few n-grams that mark a rare label stand out under strong regularisation.
    """
    sides = np.column_stack([target, 1 - target])
    mass = features.T @ sides
    mass += mass.sum(axis=1).mean() * sides.mean(axis=0) + 1e-9
    mass /= mass.sum(axis=0)
    scale = np.sqrt(np.abs(np.log(mass[:, 0] / mass[:, 1])))
    # Rows keep their mean length, so that `c` means the same for every label.
    length = np.sqrt(np.square(features.data * scale[features.indices]).sum() / len(target))
    return np.asarray(scale / max(length, 1e-9), np.float32)
