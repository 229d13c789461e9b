"""Writing the cards of model/ and student/, from the repo's results."""

import json
from collections.abc import Iterable
from hashlib import file_digest, md5
from pathlib import Path

from tailfold.ensemble.decision import Decision
from tailfold.ensemble.thresholds import NEVER, Precision, Recall
from tailfold.evaluation.model_card import Subject, escaped, model_card, table
from tailfold.evaluation.summary import notes_in
from tailfold.files import write_bytes
from tailfold.members.manifest import Manifest
from tailfold.model.card import Card
from tailfold.tasks import Tasks
from tailfold.workspace import store

CARD = "README.md"
_INTRODUCTION = """An ensemble of text classifiers. It runs with tailfold:

```python
import tailfold

tailfold.load("model").predict(["Some post"])
```

`tailfold predict` labels a file with it, and `tailfold serve` answers HTTP requests."""


def write_card(folder: Path, model: Subject, tasks: Tasks) -> None:
    """The stage that calls this depends on build/posts/train.parquet."""
    with (train := store.posts_path("train")).open("rb") as file:
        checksum = file_digest(file, lambda: md5(usedforsecurity=False)).hexdigest()
    write_bytes(folder / CARD, model_card(model, tasks, store.read(train), checksum).encode())


def on_hub(models: Iterable[str]) -> list[str]:
    """Without local folders, whose paths mean nothing to a card's reader."""
    return sorted({name for name in models if not Path(name).is_dir()})


def describe_ensemble() -> None:
    card = Card.read(store.MODEL)
    if card.decision is None:
        write_bytes(store.MODEL / CARD, b"This model is empty, as all its members were imported.\n")
        return
    tasks, names = Tasks(card.tasks), [voter.name for voter in card.decision.voters]
    members = {name: Manifest.read(store.MODEL / "members" / name) for name in names}
    notes = notes_in((store.METRICS / "summary.txt").read_text("utf-8"))
    model = Subject(
        name="tailfold ensemble",
        library="tailfold",
        introduction=_INTRODUCTION,
        base_models=on_hub(m.settings["model"] for m in members.values() if "model" in m.settings),
        scored=store.read(store.DECIDED),
        thresholds={column: _threshold(card.decision, column) for column in tasks.columns},
        sections={
            "Notes on the scores": "\n".join(f"- {escaped(note)}" for note in notes),
            "Robustness": _robustness(),
            "Members": _members(members),
        },
    )
    write_card(store.MODEL, model, tasks)


def _threshold(decision: Decision, column: str) -> str:
    cuts = decision.thresholds[column].values()
    low, high = f"{min(cuts):.4g}", f"{max(cuts):.4g}"
    if min(cuts) == NEVER:
        return "never flagged"
    text = low if low == high else f"{low} to {high}, by language"
    targets: dict[str, Precision | Recall | None] = {
        "precision": decision.precision.get(column),
        "recall": decision.recall.get(column),
    }
    for name, found in targets.items():
        if found:
            text += f", {'for' if found.reached else 'short of'} a {name} of {found.target:g}"
    return text


def _robustness() -> str:
    audit = json.loads(store.AUDIT.read_bytes())
    posts = "held-out posts" if audit.pop("held_out") else "training posts, which flatter it"
    rows = [
        (check, f"{found['share']:.0%}", f"{found['flagged']:,} of {found['trials']:,}")
        for check, found in audit.items()
        if found["trials"]
    ]
    method = (
        f"Tried on {posts}. A flagged post should stay so with padding or in a disguise, "
        "while harmless posts and ordinary words should not be flagged. "
        "Telling words are those that go with a label in train; the report lists them."
    )
    return f"{method}\n\n{table(['check', 'flagged', 'trials'], rows)}" if rows else ""


def _members(members: dict[str, Manifest]) -> str:
    rows = []
    for name, member in members.items():
        source = [member.settings["model"]] if "model" in member.settings else []
        model = (on_hub(source) or ["a local model" if source else ""])[0]
        rows.append((name, member.settings["kind"], model, member.revision or ""))
    return table(["member", "kind", "pretrained model", "revision"], rows)
