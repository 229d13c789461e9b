"""What tailfold knows about a language."""

import re
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

from ruamel.yaml import YAML


@dataclass(frozen=True)
class Language:
    name: str
    codes: list[str]
    user: str
    link: str
    retweet: str


@cache
def _known() -> dict[str, Language]:
    table = YAML(typ="safe").load((files("tailfold") / "presets/languages.yaml").read_bytes())
    return {
        alias: Language(**entry)
        for code, entry in table.items()
        for alias in [code, entry["name"].lower(), *entry["codes"]]
    }


def language_in(file_stem: str) -> str | None:
    """The language that a file is named after, if its name is one."""
    code = file_stem.lower()
    return code if code in _known() or re.fullmatch(r"[a-z]{2,3}([-_][a-z]{2,4})?", code) else None


@cache
def language(code: str) -> Language:
    """A language that is not listed borrows the words of the first one that is."""
    fallback = replace(next(iter(_known().values())), name=code)
    return _known().get(code.replace("_", "-").split("-")[0], fallback)
