"""Ask the LLM for the planned rewrites and translations, and store its raw replies."""

import pandas as pd

from tailfold.augment.settings import Augment
from tailfold.data.settings import Cleaning
from tailfold.params import Params, Seed
from tailfold.tasks import Tasks
from tailfold.workspace import store
from tailfold.workspace.earlier import earlier_files


def main(params: Params) -> None:
    settings = params.get("augment", Augment)
    if settings.llm.base_url is None or not store.read(store.REQUESTS)["requests"].any():
        why = "augment.llm.base_url is not set" if settings.llm.base_url is None else "none planned"
        print(f"no posts are generated: {why}")
        store.write(store.REPLIES, pd.DataFrame())
        return

    # Importing openai takes longer than all of a stage that is off.
    from tailfold.augment.filters import Judge
    from tailfold.augment.generation import generate, restore
    from tailfold.augment.jobs import make_jobs
    from tailfold.augment.prompts import Prompts

    tasks, train = Tasks.of(params), store.read(store.posts_path("train"))
    jobs = make_jobs(store.read(store.PLAN), train, tasks, settings, params.get("seed", Seed))
    prompts = Prompts(store.PROMPTS, train, tasks, params.get("definitions", dict[str, str]))
    judge = Judge(train, params.get("preprocess", Cleaning))
    saved = store.working_cache("replies")
    for path in earlier_files(store.REPLIES):
        restore(store.read(path), saved)
    store.write(store.REPLIES, generate(jobs, prompts, judge, settings, saved))
