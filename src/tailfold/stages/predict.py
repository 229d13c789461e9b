"""Score the dev, test and unlabelled posts with one member's stored fold models."""

import shutil

from tailfold.members import kinds
from tailfold.members.embeddings import Embeddings
from tailfold.params import Params
from tailfold.stages import store
from tailfold.tasks import Tasks


def main(params: Params, member: str, round_number: str) -> None:
    this_round = store.Round(round_number)
    model, output = this_round.model(member), this_round.predictions(member)
    if store.was_skipped(model):
        store.skip(output, "nothing was trained")
        return
    tasks = Tasks.of(params)
    splits = {split: store.read(store.posts_path(split)) for split in store.PREDICTED_SPLITS}
    embeddings = Embeddings([store.embeddings_path(member, split) for split in splits])
    scored = kinds.predict(model, tasks, splits, embeddings)
    for split, posts in splits.items():
        store.write_matrix(output / f"{split}.parquet", posts, scored[split].probabilities, tasks)
    store.write_counts(output / "counts.json", {split: s.counts for split, s in scored.items()})
    # With these beside the predictions, later stages do not depend on the weights.
    shutil.copyfile(model / "oof.parquet", output / "oof.parquet")
    shutil.copyfile(model / "counts.json", output / "train_counts.json")
