"""The student's files."""

import json
from pathlib import Path

import pandas as pd

from tailfold.errors import UserError
from tailfold.members.student import Distill
from tailfold.workspace import store

SETTINGS = store.BUILD / "student.json"  # `check` writes it, as params.yaml may lack the section
STUDENT = Path("student")
SCORES = store.METRICS / "student.json"


def stored_settings() -> Distill | None:
    """None while it is off."""
    settings = json.loads(SETTINGS.read_bytes())
    return Distill(**settings) if settings else None


def raw_posts(split: str) -> pd.DataFrame:
    """With the text as it was before cleaning."""
    raw = store.read(store.raw_path(split))
    return store.read(store.posts_path(split)).assign(text=raw["text"])


def refuse_foreign_folder() -> None:
    """DVC would delete a folder of the user's that has the name of this output."""
    card = STUDENT / "README.md"
    if any(STUDENT.glob("*")) and not (card.is_file() and b"tailfold" in card.read_bytes()):
        raise UserError(f"the distill stage would replace {STUDENT}/; move or delete that folder")
