"""The student's files. It imports nothing large, so that its stages cost little while it is off."""

import json
from pathlib import Path
from typing import Any

from tailfold.errors import UserError

SETTINGS = Path("build/student.json")  # `check` writes it, since params.yaml may lack the section
TRAINED = Path("build/student")
WEIGHTS, LABELS = TRAINED / "model", TRAINED / "labels.parquet"
COUNTS, SPEED = TRAINED / "counts.json", TRAINED / "speed.json"
STUDENT = Path("student")
SCORES = Path("metrics/student.json")


def raw_path(split: str) -> Path:
    """The text of build/posts before cleaning, row for row."""
    return Path("build/raw") / f"{split}.parquet"


def stored_settings() -> dict[str, Any] | None:
    """None while it is off."""
    settings: dict[str, Any] | None = json.loads(SETTINGS.read_bytes())
    return settings


def refuse_foreign_folder() -> None:
    """DVC would delete a folder of the user's that has the name of this output."""
    card = STUDENT / "README.md"
    if any(STUDENT.glob("*")) and not (card.is_file() and b"tailfold" in card.read_bytes()):
        raise UserError(f"the distill stage would replace {STUDENT}/; move or delete that folder")
