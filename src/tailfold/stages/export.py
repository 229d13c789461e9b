"""Complete the exported model with all that stands between a text and its labels."""

import json

from tailfold.data.settings import Cleaning, Data, Files
from tailfold.evaluation.robustness import flag_columns
from tailfold.files import write_bytes
from tailfold.members.kinds import Members
from tailfold.model.card import FORMAT, GUESSER, Card
from tailfold.params import Params
from tailfold.tasks import Tasks, TasksSettings
from tailfold.workspace import store


def main(params: Params) -> None:
    members: Members = params.get("members", Members)
    left_out = [name for name, member in members.items() if not member.role.portable]
    path = store.final_round().exported / "decision.json"
    decision = json.loads(path.read_bytes()) if len(left_out) < len(members) else None
    train = store.read(store.posts_path("train"))
    card = Card(
        format=FORMAT,
        tasks=params.get("tasks", TasksSettings),
        files=Files(**params.get("data", Data).model_dump(include=set(Files.model_fields))),
        cleaning=params.get("preprocess", Cleaning),
        languages=sorted(train["language"].unique()),
        decision=decision,
        left_out=left_out,
        flags=flag_columns(train, Tasks.of(params)),
    )
    write_bytes(store.MODEL / GUESSER, store.GUESSER.read_bytes())
    store.write_json(store.MODEL / "model.json", card.model_dump())
    print(f"{store.MODEL}/ is ready for `tailfold predict`" if decision else "nothing to export")
    if card.left_out:
        print(f"it lacks {', '.join(card.left_out)}: imported members cannot score new text")
