"""What tailfold knows about a language."""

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


@cache
def language(code: str) -> Language:
    """A language that is not listed borrows the words of the first one that is."""
    fallback = replace(next(iter(_known().values())), name=code)
    return _known().get(code.replace("_", "-").split("-")[0], fallback)
