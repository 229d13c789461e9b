"""A quick n-gram model: the labels that it misses, for `plan`, and its learning curve."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from tailfold.data.guessing import Guesser
from tailfold.ensemble.decision import Decision
from tailfold.ensemble.settings import Ensemble
from tailfold.ensemble.voting import Voter, Votes
from tailfold.evaluation.learning import learning_curve
from tailfold.evaluation.scores import by_label
from tailfold.members.ngram import Ngram
from tailfold.members.protocol import Inputs
from tailfold.params import Params, Seed
from tailfold.tasks import Tasks
from tailfold.workspace import store

# Fixed, so that a change to the members or thresholds never changes the plan.
PROBE = Ngram(kind="ngram", folds=3, longest=4)


def main(params: Params) -> None:
    train = store.read(store.posts_path("train")).assign(real=True)
    tasks, seed = Tasks.of(params), params.get("seed", Seed)
    store.write(store.PROBE, probe(train, tasks, seed))
    store.write(store.LEARNING_CURVE, learning_curve(PROBE, train, tasks, seed))


def probe(posts: pd.DataFrame, tasks: Tasks, seed: int) -> pd.DataFrame:
    """The out-of-fold F1 of each label and language, on the real posts."""
    real, train = posts["real"].to_numpy(), posts[posts["real"]]
    inputs = Inputs(Guesser.read(store.GUESSER.read_bytes()))
    with TemporaryDirectory() as folder:
        oof = PROBE.train(posts, tasks, seed, Path(folder), inputs)
    probabilities = oof.scored.probabilities[real]
    votes = Votes(
        [Voter(name="probe", models=1)], probabilities[None], train["language"].to_numpy()
    )
    halves = Ensemble(combine="vote", thresholds={t.name: 0.5 for t in tasks}, forced_argmax=True)
    labels = Decision.fit(halves, votes, train, tasks).labels(probabilities, votes.languages, tasks)
    scores = by_label(train, pd.DataFrame(labels, columns=tasks.columns), tasks)
    return scores[["task", "label", "language", "f1", "macro_f1"]]
