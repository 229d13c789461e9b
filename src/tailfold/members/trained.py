"""What the members that tailfold trains have in common: folds, languages and resuming."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field, model_validator
from safetensors import SafetensorError

from tailfold.data.languages import FOREIGN, identity
from tailfold.errors import UserError, damaged
from tailfold.files import write_bytes
from tailfold.members.manifest import Manifest
from tailfold.members.parts import with_parts
from tailfold.members.protocol import Inputs, OutOfFold, Role, Scored, ScoredParts, Scorer, Source
from tailfold.members.training_set import TrainingSet
from tailfold.params import Settings
from tailfold.progress import progress
from tailfold.tasks import Tasks

if TYPE_CHECKING:
    from tailfold.members.frozen import Encoder

Job = TypeVar("Job")
_AT_ONCE, _ROWS_AT_ONCE = 8192, 16384  # posts; posts and parts


class Trained(Settings):
    """A `Member` that has only `fit` and `load` left to write."""

    folds: int = Field(5, ge=1, le=100)
    holdout: Annotated[float, Field(ge=0.01, le=0.5)] | None = None
    languages: Annotated[list[str], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _holds_something_out(self) -> Self:
        if self.folds == 1 and self.holdout is None:
            raise ValueError("folds must be 2 or more; for a single model, set holdout too")
        return self

    @abstractmethod
    def fit(self, data: TrainingSet, folder: Path, manifest: Manifest, inputs: Inputs) -> Scored:
        """Store the fold models in `folder`, and return out-of-fold probabilities."""

    @abstractmethod
    def load(self, folder: Path, manifest: Manifest, tasks: Tasks, inputs: Inputs) -> Scorer:
        """The mean of the fold models' probabilities, for one post or more."""

    def modelled_languages(self, posts: pd.DataFrame) -> list[str]:
        """Those with weights of their own. Posts in any other are handed over as the nearest.

        Those in a script that train lacks are handed over as `FOREIGN`.
        """
        return []

    @property
    def role(self) -> Role:
        return Role(self.folds, stackable=self.holdout is None)

    @property
    def encoder(self) -> "Encoder | None":
        return None

    def source(self, imported: Path) -> Source | None:
        return None

    def train(
        self, posts: pd.DataFrame, tasks: Tasks, seed: int, folder: Path, inputs: Inputs
    ) -> OutOfFold:
        everything = TrainingSet.of(posts, tasks, seed, self.folds, self.holdout)
        data = everything.take(rows := self._covered(posts))
        if not data.posts["real"].any():
            raise UserError(f"a member's `languages` are {self.languages}, and train has none")
        manifest = Manifest(
            settings=self.model_dump(mode="json"),
            columns=tasks.columns,
            revision=inputs.revision,
            languages=self.modelled_languages(data.posts),
        )
        manifest.write(folder)
        data.posts["language"] = inputs.guesser.nearest(data.posts, manifest.languages)
        data = data.with_parts() if inputs.parts else data
        scored = self.fit(data, folder, manifest, inputs)
        return OutOfFold(_by_post(scored, data.posts, rows, len(posts)), everything.fold)

    def scorer(self, folder: Path, tasks: Tasks, inputs: Inputs) -> Scorer:
        manifest = Manifest.read(folder)
        with _reading(folder):
            score_covered = self.load(folder, manifest, tasks, inputs)

        @_reading(folder)  # large fold models are read in turn
        def score(posts: pd.DataFrame) -> Scored:
            rows = posts.iloc[covered := self._covered(posts)]
            nearest = inputs.guesser.nearest(rows, manifest.languages).to_numpy()
            rows = rows.assign(language=np.where(rows["language"] == FOREIGN, FOREIGN, nearest))
            rows = with_parts(rows) if inputs.parts else rows.assign(part=False)
            if (part := rows["part"]).any():  # harmless text in one language must not hide another
                own = rows["text"][part].tolist(), rows["language"][part].to_numpy()
                rows.loc[part, "language"] = inputs.guesser.of_parts(*own, manifest.languages)
            if (foreign := inputs.guesser.foreign(rows["text"].tolist())).any():
                rows["language"] = rows["language"].mask(foreign, FOREIGN)
            probabilities = np.empty((len(rows), len(tasks.columns)), np.float32)
            counts = Counter[str]()
            with progress("predicting", len(covered), hidden=len(covered) <= _AT_ONCE) as bar:
                for start in range(0, len(rows), _ROWS_AT_ONCE):
                    scored = score_covered(chunk := rows[start : start + _ROWS_AT_ONCE])
                    probabilities[start : start + _ROWS_AT_ONCE] = scored.probabilities
                    counts.update(scored.counts)
                    bar.update(int((~chunk["part"]).sum()))
            return _by_post(Scored(probabilities, dict(counts)), rows, covered, len(posts))

        return score

    def _covered(self, posts: pd.DataFrame) -> np.ndarray:
        """The rows of the posts in the member's languages."""
        if self.languages is None:
            return np.arange(len(posts))
        return np.flatnonzero(posts["language"].map(identity).isin(map(identity, self.languages)))


def _by_post(scored: Scored, rows: pd.DataFrame, covered: np.ndarray, posts: int) -> Scored:
    """From scores for `rows`, which are the `covered` ones of all posts, and their parts."""
    part = rows["part"].to_numpy()
    whole = np.full((posts, scored.probabilities.shape[1]), np.nan, np.float32)
    whole[covered] = scored.probabilities[~part]
    post = covered[(~part).cumsum()[part] - 1]
    kind = rows["kind"].to_numpy()[part] if part.any() else post
    return Scored(whole, scored.counts, ScoredParts(post, kind, scored.probabilities[part]))


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, FileNotFoundError) as error:
        raise damaged(folder, error) from None


def train_missing(
    title: str, jobs: dict[Path, Job], run: Callable[[list[Job]], Iterable[tuple[int, bytes]]]
) -> None:
    """Runs the jobs whose file is not there yet. `run` yields each one's place and its file.

    A file appears only when it is whole, so one that exists is a finished model.
    """
    missing = [path for path in jobs if not path.exists()]
    print(f"{title}: {len(missing)} of {len(jobs)} models to train")
    for place, content in run([jobs[path] for path in missing]) if missing else []:
        write_bytes(missing[place], content)
