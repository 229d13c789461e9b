"""Character n-grams and logistic regression, with a model per language."""

from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import Field

from tailfold.members.manifest import Manifest
from tailfold.members.protocol import Inputs, Scored, Scorer
from tailfold.members.trained import Trained
from tailfold.members.training_set import TrainingSet
from tailfold.params import Positive
from tailfold.tasks import Tasks

_ENOUGH = 200  # posts, for a language without real ones to do better than a borrowed model


class Ngram(Trained):
    kind: Literal["ngram"]
    longest: int = Field(5, ge=1, le=8)
    c: Positive = 3.0

    def modelled_languages(self, posts: pd.DataFrame) -> list[str]:
        counts = posts.groupby("language")["real"].agg(["any", "size"])
        return list(counts.index[counts["any"] | (counts["size"] >= _ENOUGH)])

    def fit(self, data: TrainingSet, folder: Path, manifest: Manifest, inputs: Inputs) -> Scored:
        from tailfold.members.ngram.member import fit

        return fit(self, data, folder)

    def load(self, folder: Path, manifest: Manifest, tasks: Tasks, inputs: Inputs) -> Scorer:
        from tailfold.members.ngram.member import FoldMean

        return FoldMean(self, folder, manifest.languages, tasks)
