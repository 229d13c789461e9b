"""Writing a model's card, from the repo's training posts."""

from collections.abc import Iterable
from hashlib import file_digest, md5
from pathlib import Path

from tailfold.evaluation.model_card import Subject, model_card
from tailfold.files import write_bytes
from tailfold.tasks import Tasks
from tailfold.workspace import store

CARD = "README.md"


def write_card(folder: Path, model: Subject, tasks: Tasks) -> None:
    """The stage that calls this depends on build/posts/train.parquet."""
    with (train := store.posts_path("train")).open("rb") as file:
        checksum = file_digest(file, lambda: md5(usedforsecurity=False)).hexdigest()
    write_bytes(folder / CARD, model_card(model, tasks, store.read(train), checksum).encode())


def on_hub(models: Iterable[str]) -> list[str]:
    """Without local folders, whose paths mean nothing to a card's reader."""
    return sorted({name for name in models if not Path(name).is_dir()})
