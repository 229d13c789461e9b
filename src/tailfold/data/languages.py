"""What tailfold knows about a language."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.resources import files

import pandas as pd
from ruamel.yaml import YAML

UNDETERMINED = "und"  # ISO 639's code for a language that is not known
FOREIGN = "mis"  # its code for any other language: here, one in a script that train lacks
_SPELLINGS = 4096  # that are remembered; a server's clients can send any number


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


def placeholders() -> set[str]:
    """The words that stand for a mention, a link or a retweet, in every language."""
    return {word for each in _known().values() for word in (each.user, each.link, each.retweet)}


def without_placeholders(text: str) -> str:
    return _placeholder().sub(" ", text) if "[" in text else text


@cache
def _placeholder() -> re.Pattern[str]:
    return re.compile(rf"\[(?:{'|'.join(map(re.escape, sorted(placeholders())))})\]")


@lru_cache(_SPELLINGS)
def iso_code(spelling: str) -> str | None:
    """The shortest ISO 639 code of a language, from any of its codes or its English name."""
    spelling = spelling.strip().lower()
    if spelling in _known():
        return _known()[spelling].codes[0]
    import pycountry  # most data never needs its tables

    for field in ("alpha_2", "alpha_3", "bibliographic", "name"):
        if found := pycountry.languages.get(**{field: spelling}):
            return str(getattr(found, "alpha_2", found.alpha_3))
    return None


def identity(spelling: str) -> str:
    """Equal for all the spellings of a language."""
    return iso_code(spelling) or spelling.strip().lower().replace("_", "-")


def as_code(cell: str) -> str | None:
    """As typed, where that can be part of a file's name."""
    typed = cell.strip().lower()
    return typed if re.fullmatch("[a-z][a-z0-9_-]{0,39}", typed) else iso_code(typed)


def respelled(languages: pd.Series, first: Iterable[str] = ()) -> pd.Series:
    """With one spelling for each language: the one in `first`, or else the first to occur."""
    distinct = list(languages.unique())
    chosen = {identity(spelling): spelling for spelling in reversed([*first, *distinct])}
    return languages.map({each: chosen[identity(each)] for each in distinct}).astype("str")


def is_listed(spelling: str) -> bool:
    """Whether presets/languages.yaml has it."""
    return spelling in _known()


@lru_cache(_SPELLINGS)
def language(code: str) -> Language:
    """A language that is not listed borrows the words of the first one that is."""
    fallback = replace(next(iter(_known().values())), name=code)
    return _known().get(code.replace("_", "-").split("-")[0], fallback)
