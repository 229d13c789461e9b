"""model.json, which stands beside the folder of members."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from tailfold.data.cleaning import EarlierCleaning
from tailfold.data.settings import Cleaning, Files
from tailfold.ensemble.decision import Decision
from tailfold.errors import UserError
from tailfold.tasks import TasksSettings

FORMAT = 2
GUESSER = "languages.safetensors"


class Card(BaseModel):
    format: int
    tasks: TasksSettings
    files: Files
    cleaning: Cleaning
    languages: list[str]  # as train spells them
    decision: Decision | None  # None if every member was imported
    left_out: list[str]
    flags: list[str] = []  # the columns of which any makes a post a flagged one

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / "model.json"
        if not path.is_file():
            raise UserError(
                f"there is no {path}; make it with `dvc repro` or `dvc pull`, or name another model"
            )
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise UserError(f"{folder} was written by a newer tailfold; upgrade to open it")
            if "disguises" not in stored["cleaning"]:
                stored["cleaning"] = EarlierCleaning(**stored["cleaning"])
            return cls.model_validate(stored)
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{path} is damaged, or is not tailfold's") from None
