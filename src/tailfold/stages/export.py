"""Complete the exported model with all that stands between a text and its labels."""

import json

from tailfold.data.settings import Cleaning, Data, Files
from tailfold.evaluation.robustness import flag_columns
from tailfold.files import write_bytes
from tailfold.model.card import FORMAT, GUESSER, Card
from tailfold.params import Params
from tailfold.tasks import Tasks, TasksSettings
from tailfold.workspace import store


def main(params: Params) -> None:
    decision = json.loads((store.final_round().ensemble / "own_decision.json").read_bytes())
    exported = [voter["name"] for voter in decision["voters"]] if decision else []
    train = store.read(store.posts_path("train"))
    card = Card(
        format=FORMAT,
        tasks=params.get("tasks", TasksSettings),
        files=Files(**params.get("data", Data).model_dump(include=set(Files.model_fields))),
        cleaning=params.get("preprocess", Cleaning),
        languages=sorted(train["language"].unique()),
        decision=decision,
        left_out=[name for name in params.get("members", dict) if name not in exported],
        flags=flag_columns(train, Tasks.of(params)),
    )
    write_bytes(store.MODEL / GUESSER, store.GUESSER.read_bytes())
    store.write_json(store.MODEL / "model.json", card.model_dump())
    print(f"{store.MODEL}/ is ready for `tailfold predict`" if decision else "nothing to export")
    if card.left_out:
        print(f"it lacks {', '.join(card.left_out)}: imported members cannot score new text")
