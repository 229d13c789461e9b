"""Probabilities that were made elsewhere."""

from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from tailfold.errors import UserError
from tailfold.members.protocol import Inputs, OutOfFold, Role, Scored, Scorer, Source
from tailfold.params import Count, FileName, Settings
from tailfold.tasks import Tasks


class Imported(Settings):
    kind: Literal["imported"]
    file: FileName
    conditional: bool = False
    folds: Count = 5
    trusted: bool = False

    @property
    def role(self) -> Role:
        return Role(self.folds, self.conditional, portable=False, trusted=self.trusted)

    @property
    def encoder(self) -> None:
        return None

    def source(self, imported: Path) -> Source:
        if not (imported / self.file).is_file():
            raise UserError(f"params.yaml: a member's file, {self.file}, is not in {imported}/")
        return Source((imported / self.file).as_posix())

    def train(
        self, posts: pd.DataFrame, tasks: Tasks, seed: int, folder: Path, inputs: Inputs
    ) -> OutOfFold:
        from tailfold.members.imported.reading import ProbabilityFile

        real = posts["real"].to_numpy()
        found, fold = ProbabilityFile(inputs.imported / self.file, tasks).of(posts[real], "train")
        probabilities = np.full((len(posts), len(tasks.columns)), np.nan, np.float32)
        probabilities[real] = found.probabilities
        return OutOfFold(Scored(probabilities, found.counts), np.resize(fold, len(posts)))

    def scorer(self, folder: Path, tasks: Tasks, inputs: Inputs) -> Scorer:
        from tailfold.members.imported.reading import ProbabilityFile

        file = ProbabilityFile(inputs.imported / self.file, tasks)
        return lambda posts: file.of(posts, posts["split"].iloc[0]).scored
