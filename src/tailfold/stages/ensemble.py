"""Combine the members' probabilities, and decide on labels."""

import numpy as np
import pandas as pd

from tailfold.data.folds import assign_folds
from tailfold.ensemble.decision import Decision, cross_fitted
from tailfold.ensemble.settings import Ensemble
from tailfold.ensemble.voting import Voter, Votes
from tailfold.members.settings import Imported, Members
from tailfold.params import Params, Seed
from tailfold.stages import store
from tailfold.tasks import Tasks

_FOLDS = 5  # for judging the decision layer on posts that it was not fitted on


def main(params: Params, round_number: str) -> None:
    this_round = store.Round(round_number)
    output = this_round.ensemble
    if this_round.is_off:
        store.skip_second_round(output)
        return
    tasks, settings = Tasks.of(params), params.get("ensemble", Ensemble)
    # From params, never from the folder: a removed member's files stay on disk.
    members: Members = params.get("members", Members)

    def write(split: str, posts: pd.DataFrame, *results: np.ndarray) -> None:
        for what, values in zip(("probabilities", "labels"), results, strict=True):
            store.write_matrix(output / f"{split}_{what}.parquet", posts, values, tasks)

    train, oof = store.read(store.posts_path("train")), _votes(this_round, members, "oof", tasks)[1]
    full = Decision.fit(settings, oof, train, tasks)
    store.write_json(output / "decision.json", full.model_dump())
    folds = min(_FOLDS, train["group"].nunique())
    fold_of = assign_folds(train.assign(real=True), tasks, folds, params.get("seed", Seed))
    write("oof", train, *cross_fitted(settings, oof, train, tasks, fold_of))

    for split in store.PREDICTED_SPLITS:
        posts, votes = _votes(this_round, members, split, tasks)
        covered = np.isfinite(votes.probabilities).any(axis=(1, 2))
        present = [voter for voter, votes in zip(votes.voters, covered, strict=True) if votes]
        decision = full
        if not present:
            posts, votes = posts[:0], votes.posts(np.empty(0, int))
        elif present != full.voters:
            print(f"{split} is decided by {', '.join(voter.name for voter in present)} alone")
            decision = Decision.fit(settings, oof.only(present), train, tasks)
            store.write_json(output / f"{split}_decision.json", decision.model_dump())
        probabilities = decision.probabilities(votes, tasks)
        write(split, posts, probabilities, decision.labels(probabilities, votes.languages, tasks))


def _votes(
    this_round: store.Round, members: Members, split: str, tasks: Tasks
) -> tuple[pd.DataFrame, Votes]:
    voters, tables = [], []
    for name, member in sorted(members.items()):
        if isinstance(member, Imported):
            voters.append(Voter(name=name, models=member.folds, conditional=member.conditional))
            tables.append(store.read(store.IMPORTED_VOTES / name / f"{split}.parquet"))
        else:
            voters.append(Voter(name=name, models=member.folds))
            tables.append(store.read(this_round.predictions(name) / f"{split}.parquet"))
    probabilities = np.stack([table[tasks.columns].to_numpy() for table in tables])
    return tables[0], Votes(voters, probabilities, tables[0]["language"].to_numpy(str))
