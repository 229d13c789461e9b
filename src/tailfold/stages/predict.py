"""Score the dev, test and unlabelled posts with one member's stored fold models."""

import shutil
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock

from tailfold.members.protocol import Scored
from tailfold.params import Params
from tailfold.tasks import Tasks
from tailfold.workspace import store
from tailfold.workspace.identity import inputs_of, member_identity
from tailfold.workspace.votes import write_votes


def main(params: Params, member: str, round_number: str) -> None:
    this_round = store.Round(round_number)
    model, output = this_round.model(member), this_round.predictions(member)
    if store.was_skipped(model):
        store.skip(output, "nothing was trained")
        return
    _clear_work(model)
    tasks = Tasks.of(params)
    splits = {split: store.read(store.posts_path(split)) for split in store.PREDICTED_SPLITS}
    inputs = inputs_of(member, [store.embeddings_path(member, split) for split in splits])
    # Not loaded at all, if there are no posts.
    load = cache(lambda: member_identity(member).member().scorer(model, tasks, inputs))
    counts: dict[str, dict[str, int]] = {}
    for split, posts in splits.items():
        nothing = Scored(np.empty((0, len(tasks.columns)), np.float32), {})
        scored = load()(posts.assign(split=split)) if len(posts) else nothing
        write_votes(output, split, posts, scored, tasks)
        counts[split] = scored.counts
    store.write_counts(output / "counts.json", counts)
    # With these beside the predictions, later stages do not depend on the weights.
    for path in model.glob("oof*.parquet"):
        shutil.copyfile(path, output / path.name)
    shutil.copyfile(model / "counts.json", output / "train_counts.json")


def _clear_work(model: Path) -> None:
    """DVC has the member safe by now, so its folds need wait no longer."""
    caches = store.working_cache("folds")
    name = (model / store.WORK).read_text("utf-8") if (model / store.WORK).exists() else None
    for work in caches.glob("*"):
        if work.name == name:
            with FileLock(work.with_suffix(".lock")):
                shutil.rmtree(work, ignore_errors=True)
