"""One language's model: a logistic regression for each fold and label."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from tailfold.data.ngrams import count_ngrams
from tailfold.members.ngram import Ngram
from tailfold.members.ngram.features import fit_vocabulary, lengths, tfidf, weighted
from tailfold.members.ngram.words import strongest
from tailfold.members.training_set import TrainingSet

_WORD_WEIGHT = 1.25  # extra times that a post's strongest word counts, as in a post of usual length
_SAMPLE = 1000  # posts that show what is usual


class LanguageModel:
    def __init__(
        self,
        longest: int,
        vocabulary: np.ndarray,
        idf: np.ndarray,
        weights: np.ndarray,
        bias: np.ndarray,
        word_weight: np.ndarray | float = 0.0,  # until `stress_words`
    ) -> None:
        """`weights` are folds x n-grams x labels.

        `bias` is folds x labels, and NaN for a label with nothing to learn from.
        """
        self.vocabulary, self._idf, self._bias = pd.Index(vocabulary), idf, bias
        self._longest, self._word_weight = longest, np.asarray(word_weight, np.float32)
        # An n-gram's weights lie side by side, so one pass serves all folds.
        self._weights = weights.swapaxes(0, 1).reshape(len(idf), -1).astype(np.float32, copy=False)

    def stored(self) -> dict[str, np.ndarray]:
        weights = self._weights.reshape(-1, *self._bias.shape).swapaxes(0, 1)
        return {
            "vocabulary": self.vocabulary.to_numpy(),
            "idf": self._idf,
            "weights": weights,
            "bias": self._bias,
            "word_weight": self._word_weight,
        }

    def probabilities(self, texts: list[str]) -> np.ndarray:
        """Folds x posts x labels."""
        if not texts:
            return np.empty((len(self._bias), 0, self._bias.shape[1]), np.float32)
        features = tfidf(count_ngrams(texts, self._longest), self.vocabulary, self._idf)
        logits = features @ self._weights + self._word_weight * strongest(texts, self._scores)
        return np.asarray(expit(logits.reshape(-1, *self._bias.shape) + self._bias).swapaxes(0, 1))

    def stress_words(self, texts: list[str]) -> None:
        """From now on add the strongest word's score, less what is usual in these posts."""
        usual_length = np.median(lengths(self._weighted(texts)))
        self._word_weight = np.asarray(_WORD_WEIGHT / usual_length, np.float32)
        usual_score = strongest(texts, self._scores).mean(axis=0)
        self._bias = self._bias - self._word_weight * usual_score.reshape(self._bias.shape)

    def _scores(self, words: list[str]) -> np.ndarray:
        return np.asarray(self._weighted(words) @ self._weights)

    def _weighted(self, texts: list[str]) -> sparse.csr_array:
        return weighted(count_ngrams(texts, self._longest), self.vocabulary, self._idf)


def fit_language(data: TrainingSet, settings: Ngram) -> LanguageModel:
    texts = data.posts["text"].tolist()
    counts = count_ngrams(texts, settings.longest)
    vocabulary, idf = fit_vocabulary(counts)
    features = tfidf(counts, pd.Index(vocabulary), idf)
    folds, labels = len(data.unseen), data.targets.shape[1]
    weights = np.zeros((folds, len(vocabulary), labels), np.float16)
    bias = np.full((folds, labels), np.nan, np.float32)
    for fold, unseen in enumerate(data.unseen):
        for label, target in enumerate(data.targets.T):
            rows = (data.fold != unseen) & np.isfinite(target)
            if rows.any():
                fitted = _fit_label(features[rows], target[rows], settings.c, data.seed)
                weights[fold, :, label], bias[fold, label] = fitted
    model = LanguageModel(settings.longest, vocabulary, idf, weights, bias)
    model.stress_words(texts[:: -(-len(texts) // _SAMPLE)])
    return model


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
    """A scale per n-gram: the size of its naive Bayes log ratio.

    It lets the few n-grams that mark a rare label stand out under strong regularisation.
    """
    sides = np.column_stack([target, 1 - target])
    mass = features.T @ sides
    mass += mass.sum(axis=1).mean() * sides.mean(axis=0) + 1e-9
    mass /= mass.sum(axis=0)
    scale = np.abs(np.log(mass[:, 0] / mass[:, 1]))
    # Rows keep their mean length, so that `c` means the same for every label.
    length = np.sqrt(np.square(features.data * scale[features.indices]).sum() / len(target))
    return np.asarray(scale / max(length, 1e-9), np.float32)
