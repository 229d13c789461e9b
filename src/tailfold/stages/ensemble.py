"""Combine the members' probabilities, and decide on labels."""

from tailfold.ensemble.decision import Decision
from tailfold.ensemble.settings import Ensemble
from tailfold.ensemble.voting import soft_vote
from tailfold.members.settings import Members
from tailfold.params import Params
from tailfold.stages import store
from tailfold.tasks import Tasks


def main(params: Params, round_number: str) -> None:
    this_round = store.Round(round_number)
    output = this_round.ensemble
    if this_round.is_off:
        store.skip_second_round(output)
        return
    tasks = Tasks.of(params)
    # From params, never from the folder: a removed member's files stay on disk.
    members: Members = params.get("members", Members)
    names = sorted(members)
    train = store.read(store.posts_path("train"))
    decision = Decision.fit(params.get("ensemble", Ensemble), train, tasks)
    store.write_json(output / "decision.json", decision.model_dump())

    for split in ("oof", *store.PREDICTED_SPLITS):
        tables = [store.read(this_round.predictions(name) / f"{split}.parquet") for name in names]
        votes = [table[tasks.columns].to_numpy() for table in tables]
        probabilities = soft_vote(votes, [members[name].folds for name in names])
        labels = decision.labels(probabilities, tasks)
        store.write_matrix(
            output / f"{split}_probabilities.parquet", tables[0], probabilities, tasks
        )
        store.write_matrix(output / f"{split}_labels.parquet", tables[0], labels, tasks)
