"""member.json: all that is needed to use the weights beside it."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from tailfold.errors import UserError, damaged
from tailfold.files import write_bytes

FORMAT = 3


class Manifest(BaseModel):
    format: int = FORMAT
    settings: dict[str, Any]
    columns: list[str]
    revision: str | None = None  # the pretrained model's commit or checksum
    languages: list[str] = []  # that have weights of their own, in the order of those

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / "member.json"
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise UserError(f"{folder} was written by a newer tailfold; upgrade to open it")
            if stored["format"] < 3 and "model" in stored["settings"]:
                stored["settings"]["prefix"] = ""  # there was none, whatever the model
            return cls.model_validate(stored)
        except (ValueError, KeyError, TypeError) as error:
            raise damaged(path, error) from None

    def write(self, folder: Path) -> None:
        write_bytes(folder / "member.json", self.model_dump_json(indent=2).encode())
