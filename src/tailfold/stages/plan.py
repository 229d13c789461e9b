"""Decide how many synthetic posts each label gets in each language, and what they will cost."""

from pathlib import Path

from tailfold.augment.jobs import make_jobs
from tailfold.augment.plan import make_plan, read_f1
from tailfold.augment.prompts import Prompts
from tailfold.augment.settings import Augment
from tailfold.data.imbalance import count_labels
from tailfold.params import Params, Seed
from tailfold.tasks import Tasks
from tailfold.workspace import store


def main(params: Params) -> None:
    tasks, settings = Tasks.of(params), params.get("augment", Augment)
    train = store.read(store.posts_path("train"))
    counts = count_labels(train, tasks)
    plan = make_plan(counts, read_f1(Path(settings.plan.scores), counts), tasks, settings.plan)
    store.write(store.PLAN, plan)
    print(
        f"{store.PLAN}: {plan['generate'].sum():,} synthetic posts "
        f"for {(plan['generate'] > 0).sum()} rare and missed pairs of language and label"
    )
    prompts = Prompts(store.PROMPTS, train, tasks, params.get("definitions", dict[str, str]))
    cost = prompts.estimate(make_jobs(plan, train, tasks, settings, params.get("seed", Seed)))
    store.write(store.REQUESTS, cost)
    print(
        f"{store.REQUESTS}: {cost['requests'].sum():,} requests before retries, with roughly "
        f"{cost['prompt_tokens'].sum():,} prompt and {cost['reply_tokens'].sum():,} reply tokens"
    )
