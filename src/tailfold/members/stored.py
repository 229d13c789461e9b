"""What every kind of member stores and returns."""

import json
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from tailfold.errors import UserError
from tailfold.files import atomic
from tailfold.members.settings import Member
from tailfold.tasks import Tasks

FORMAT = 1


class Scored(NamedTuple):
    probabilities: np.ndarray  # posts x labels, conditional on the gate; NaN where not covered
    counts: dict[str, int]  # what happened to posts on the way


class Manifest(BaseModel):
    """member.json: all that is needed to use the weights beside it."""

    format: int
    settings: Member
    columns: list[str]
    revision: str | None = None  # finetune: the pretrained model's commit
    languages: list[str] = []  # ngram: one weights file each, in this order

    @classmethod
    def of(cls, settings: Member, tasks: Tasks, **details: Any) -> Self:
        return cls(format=FORMAT, settings=settings, columns=tasks.columns, **details)

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / "member.json").exists()

    @classmethod
    def read(cls, folder: Path) -> Self:
        stored = json.loads((folder / "member.json").read_bytes())
        if stored["format"] > FORMAT:
            raise UserError(f"{folder} was written by a newer tailfold; upgrade to open it")
        return cls.model_validate(stored)

    def write(self, folder: Path) -> None:
        with atomic(folder / "member.json") as unfinished:
            unfinished.write_bytes(self.model_dump_json(indent=2).encode())
