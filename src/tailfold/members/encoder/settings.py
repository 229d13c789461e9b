"""The settings that name a pretrained model."""

import re
from pathlib import Path
from typing import Literal

from pydantic import Field

from tailfold.members.protocol import Source
from tailfold.params import Settings

Loss = Literal["bce", "focal", "cross_entropy"]

# The E5 family was trained with this before every text, and does worse without it.
_E5, _E5_PREFIX = re.compile(r"(?:^|-)e5-(?:small|base|large)(?!-instruct)"), "query: "


class FromPretrained(Settings):
    model: str
    revision: str | None = Field(None, min_length=1)
    prefix: str = Field(default_factory=lambda given: _usual_prefix(given.get("model", "")))
    max_length: int = Field(128, ge=8)

    def source(self, imported: Path) -> Source | None:
        return Source(self.model, self.revision)


def _usual_prefix(model: str) -> str:
    return _E5_PREFIX if _E5.search(Path(model).name.lower()) else ""
