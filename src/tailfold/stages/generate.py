"""Ask the LLM for the planned rewrites, and store its raw replies."""

import pandas as pd

from tailfold.augment.settings import Augment
from tailfold.params import Params, Seed
from tailfold.stages import store
from tailfold.tasks import Tasks

COLUMNS = ["task", "label", "language", "source", "text", "finish_reason"]


def main(params: Params) -> None:
    settings = params.get("augment", Augment)
    if settings.llm.base_url is None or not settings.paraphrase.enabled:
        print(
            "nothing is generated: that needs augment.llm.base_url and augment.paraphrase.enabled"
        )
        store.write(store.REPLIES, pd.DataFrame(columns=COLUMNS, dtype="str"))
        return

    # Importing openai takes longer than all of a stage that is off.
    from tailfold.augment.client import ask
    from tailfold.augment.prompts import paraphrase_requests

    seed: int = params.get("seed", Seed)
    definitions = params.get("definitions", dict[str, str])
    as_typed = dict.fromkeys(("task", "label", "language"), "str")
    plan = pd.read_csv(store.PLAN, dtype=as_typed, keep_default_na=False)
    train = store.read(store.posts_path("train"))
    requests = paraphrase_requests(plan, train, Tasks.of(params), definitions, seed)
    prompts = list(zip(requests["prompt"], requests["take"].tolist(), strict=True))
    replies = ask(prompts, settings.paraphrase, settings.llm, seed, store.working_cache("replies"))
    requests["text"] = [reply.text for reply in replies]
    requests["finish_reason"] = [reply.finish_reason for reply in replies]
    store.write(store.REPLIES, requests[COLUMNS].astype("str"))
