"""What the pipeline asks of every kind of member. A kind is its class of settings."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
import pandas as pd

from tailfold.tasks import Tasks

if TYPE_CHECKING:
    from tailfold.data.guessing import Guesser
    from tailfold.members.embeddings import EmbeddingStore
    from tailfold.members.frozen import Encoder

CUT_SHORT = "cut short at max_length"


class Role(NamedTuple):
    """How the ensemble is to treat a member."""

    models: int  # its weight in the soft vote
    conditional: bool = True  # gated labels' probabilities assume a positive gate
    portable: bool = True  # it can score new text, and so is exported
    trusted: bool = True  # its scores on train are known to be out of fold
    stackable: bool = True  # it has such scores for all of train


class Source(NamedTuple):
    """What a member starts from."""

    name: str  # of a model on the Hub, or the path of a folder or file
    revision: str | None = None  # that the user asks for


@dataclass(frozen=True)
class Inputs:
    """What a member may use beside its posts."""

    guesser: "Guesser"
    revision: str | None = None  # of its source, as resolved
    imported: Path = Path()  # the folder of files that were made elsewhere
    embeddings: "EmbeddingStore | None" = None  # without one, an encoder keeps nothing
    parts: bool = False  # whether to score each post's sentences too


class ScoredParts(NamedTuple):
    post: np.ndarray  # the position of each part's post
    kind: np.ndarray  # each one's `Part`
    probabilities: np.ndarray  # (parts, labels)


class Scored(NamedTuple):
    probabilities: np.ndarray  # (posts, labels), conditional on the gate; NaN where not covered
    counts: dict[str, int]  # what happened to posts on the way
    parts: ScoredParts | None = None  # without them, a part is taken to score as its post does


class OutOfFold(NamedTuple):
    scored: Scored
    fold: np.ndarray  # of each post


# It takes posts with `text` and `language`. In the pipeline, they also have `id` and `split`.
Scorer = Callable[[pd.DataFrame], Scored]


class Member(Protocol):
    @property
    def role(self) -> Role: ...

    @property
    def encoder(self) -> "Encoder | None":
        """The settings of a pass over the posts that needs no labels, which `embed` makes."""

    def source(self, imported: Path) -> Source | None: ...

    def train(
        self, posts: pd.DataFrame, tasks: Tasks, seed: int, folder: Path, inputs: Inputs
    ) -> OutOfFold:
        """Fill `folder` with what `scorer` needs, going on from what is already in it."""

    def scorer(self, folder: Path, tasks: Tasks, inputs: Inputs) -> Scorer: ...
