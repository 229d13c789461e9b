"""Decide how many synthetic posts each label gets in each language."""

from pathlib import Path

from tailfold.augment.plan import make_plan, read_f1
from tailfold.augment.settings import Plan
from tailfold.data.imbalance import count_labels
from tailfold.params import Params
from tailfold.stages import store
from tailfold.tasks import Tasks


def main(params: Params) -> None:
    tasks = Tasks.of(params)
    settings = params.get("augment.plan", Plan)
    counts = count_labels(store.read(store.posts_path("train")), tasks)
    plan = make_plan(counts, read_f1(Path(settings.scores), counts), tasks, settings)
    store.write(store.PLAN, plan)
    print(
        f"{store.PLAN}: {plan['generate'].sum():,} synthetic posts "
        f"for {(plan['generate'] > 0).sum()} pairs of language and label"
    )
