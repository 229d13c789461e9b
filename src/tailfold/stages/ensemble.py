"""Combine the members' probabilities, and decide on labels."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from tailfold.ensemble.judging import Fitted, fit_and_judge
from tailfold.ensemble.leaks import refuse_leak
from tailfold.ensemble.levelling import levelled
from tailfold.ensemble.settings import Ensemble
from tailfold.members.kinds import Members
from tailfold.params import Params, Seed
from tailfold.tasks import Tasks
from tailfold.workspace import store
from tailfold.workspace.votes import oof_votes, votes_on

_FOLDS = 5  # for judging the decision layer on posts that it was not fitted on


def main(params: Params, round_number: str) -> None:
    this_round = store.Round(round_number)
    if this_round.is_off:
        store.skip_second_round(this_round.ensemble)
        return
    tasks, settings = Tasks.of(params), params.get("ensemble", Ensemble)
    members: Members = params.get("members", Members)
    train, seed = store.read(store.posts_path("train")), params.get("seed", Seed)
    oof, folds = oof_votes(this_round, members, tasks)
    if untrusted := [name for name, member in members.items() if not member.role.trusted]:
        dev = votes_on(this_round, members, "dev", tasks)[1]
        targets = [tasks.targets(posts) for posts in (train, store.read(store.gold_path("dev")))]
        for name in untrusted:
            refuse_leak(
                name, *(each.only([name]).probabilities[0] for each in (oof, dev)), *targets
            )
    if settings.combine == "stack":
        oof = levelled(oof, folds, train, tasks)
    if lacking := sorted(set(train["language"]) - set(train["language"][oof.voted()])):
        print(f"no member covers {', '.join(lacking)}, so those posts are not predicted")
    everyone = sorted(members)
    trained = [name for name in everyone if members[name].role.portable]

    @cache
    def fit(*names: str) -> Fitted:
        return fit_and_judge(settings, oof.only(names), train, tasks, _FOLDS, seed)

    def decide(names: list[str], output: Path) -> None:
        def write(split: str, posts: pd.DataFrame, *results: np.ndarray) -> None:
            for what, values in zip(("probabilities", "labels"), results, strict=True):
                store.write_matrix(output / f"{split}_{what}.parquet", posts, values, tasks)

        write("oof", train, fit(*names).probabilities, fit(*names).labels)
        store.write_json(output / "decision.json", fit(*names).decision.model_dump())
        for split in store.PREDICTED_SPLITS:
            posts, votes = votes_on(this_round, members, split, tasks)
            present = [n for n in names if n in trained or votes.only([n]).voted().any()]
            if not present:
                posts, votes, present = posts[:0], votes.posts(np.empty(0, int)), names
            elif present != names and len(posts):
                print(f"{split} is decided by {', '.join(present)} alone")
            decision = fit(*present).decision
            probabilities = decision.probabilities(votes, tasks)
            labels = decision.labels(probabilities, votes.languages, tasks)
            write(split, posts, probabilities, labels)

    decide(everyone, this_round.ensemble)
    if trained and trained != everyone:
        decide(trained, this_round.shipped)
