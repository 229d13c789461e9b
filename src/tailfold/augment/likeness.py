"""DetectiveReDASers' diagnostic: how easily synthetic posts are told from real ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import normalize

_FEWEST, _MOST = 10, 250  # posts of each side
_COLUMNS = 5


@dataclass(frozen=True)
class Likeness:
    method: str
    language: str
    auc: float  # 0.5: they cannot be told apart; 1: they always can
    points: np.ndarray  # t-SNE; the real posts first, then as many synthetic ones


def compare(synthetic: pd.DataFrame, train: pd.DataFrame, seed: int) -> list[Likeness]:
    """For each method and language that has enough posts."""
    results = []
    for (method, language), made in synthetic.groupby(["method", "language"]):
        real = train[train["language"] == language].drop_duplicates("group")
        made = made.sample(frac=1, random_state=seed).drop_duplicates("group")
        # Half of the rewrites are set against the other half's sources. Other real posts would
        # differ in their labels, and a rewrite's own source would lie right on top of it.
        if made["group"].isin(real["group"]).mean() > 0.5:
            real, made = real[real["group"].isin(made["group"][::2])], made[1::2]
        count = min(len(real), len(made), _MOST)
        if count >= _FEWEST:
            posts = pd.concat([real.sample(count, random_state=seed), made[:count]])
            results.append(Likeness(str(method), str(language), *_measure(posts, seed)))
    return results


def _measure(posts: pd.DataFrame, seed: int) -> tuple[float, np.ndarray]:
    ngrams = TfidfVectorizer(analyzer="char", ngram_range=(1, 4), sublinear_tf=True, min_df=2)
    features, is_made = ngrams.fit_transform(posts["text"]), np.arange(len(posts)) >= len(posts) / 2
    aucs = cross_val_score(LogisticRegression(), features, is_made, scoring="roc_auc")
    dense = TruncatedSVD(min(50, min(features.shape) - 1), random_state=seed)
    tsne = TSNE(perplexity=min(30, len(posts) / 4), max_iter=500, random_state=seed)
    return float(np.mean(aucs)), tsne.fit_transform(normalize(dense.fit_transform(features)))


@rc_context({"text.parse_math": False, "font.size": 9})
def draw(results: list[Likeness], path: Path) -> None:
    columns, rows = min(len(results), _COLUMNS), -(-len(results) // _COLUMNS)
    figure = Figure((max(3 * columns, 5), 3 * rows + 0.7), layout="constrained")
    for place, result in enumerate(results, 1):
        axis = figure.add_subplot(rows, columns, place, xticks=[], yticks=[])
        real, made = np.split(result.points, 2)
        axis.scatter(real[:, 0], real[:, 1], s=12, color="#0072b2", alpha=0.6, label="real")
        axis.scatter(
            made[:, 0], made[:, 1], s=12, color="#d55e00", alpha=0.8, label="synthetic", marker="x"
        )
        axis.set_title(f"{result.language}, {result.method}: AUC {result.auc:.2f}")
    figure.legend(*axis.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.suptitle("Real and synthetic posts (t-SNE of character n-grams)")
    figure.savefig(path, dpi=100)
