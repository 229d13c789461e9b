"""Find what each member adds: the out-of-fold score with it alone, and without it."""

from tailfold.ensemble.judging import contributions
from tailfold.ensemble.levelling import levelled
from tailfold.ensemble.settings import Ensemble
from tailfold.members.kinds import Members
from tailfold.params import Params, Seed
from tailfold.tasks import Tasks
from tailfold.workspace import store
from tailfold.workspace.votes import oof_votes

_FOLDS, _MANY = 5, 10_000  # with that many posts, halves are as good and quicker


def main(params: Params) -> None:
    tasks, train = Tasks.of(params), store.read(store.posts_path("train"))
    oof, folds = oof_votes(store.Round("1"), params.get("members", Members), tasks)
    # Not with the user's thresholds, so that trying others does not repeat this.
    if params.get("ensemble.combine", object) == "stack":
        settings, oof = Ensemble(), levelled(oof, folds, train, tasks)
    else:  # a vote is not calibrated, as expected F1 needs
        settings = Ensemble(combine="vote", tuning="per_label")
    parts, seed = _FOLDS if len(train) < _MANY else 2, params.get("seed", Seed)
    store.write(store.CONTRIBUTIONS, contributions(settings, oof, train, tasks, parts, seed))
