"""Which files are named after a language. Nearly any three letters are some language's code."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple

import pandas as pd

from tailfold.data.languages import identity, is_listed, iso_code
from tailfold.errors import UserError
from tailfold.tasks import Tasks

_CODE = re.compile(r"([a-z]{2,3})([-_]([a-z]{2}|latn|cyrl|arab|deva|hans|hant))?")
# Classes, dates and parts of data sets, which files are named after far more often.
_NOT_LANGUAGES = re.compile(
    "pos|neg|neu|yes|non|not|off|bad|tox|ham|hof|abu|agg|sex|rac|pro|con|low|mid|top|odd"
    "|jan|feb|apr|may|jun|jul|aug|sep|oct|nov|dec|tue|wed|thu|fri|day|one|two|six|ten"
    "|dev|val|tst|trn|out|new|old|all|raw|tmp|big|toy|set|mix|add|fix|end|log|src|web|api|app"
    "|csv|tsv|txt|doc|msg|sms|gab|llm|gpt|syn|gen|foo|bar|abc|aaa"
)
# These are everyday words as well as the codes of languages that people do collect posts in.
_WORDS = re.compile("no|mar|mon|sat|sun|war|ban|bug|mad|min")
_WORDS_IN_A_PHRASE = re.compile("my|to|is|so|or|an|as|be|id|lo|cat|run|fin|per")
_FEWEST_POSTS, _NEARLY_ALL, _GAP = 5, 0.95, 0.25


class _Name(NamedTuple):
    code: str
    form: str  # the name with its code starred out, as in "**_week2"
    is_word: bool


def languages_named(paths: Iterable[PurePath]) -> dict[PurePath, str | None]:
    """Each file's language, as in en.csv, en_week2.csv or en/week2.csv, or None.

    A code that is a word too needs company: hate_no.csv is Norwegian beside hate_sv.csv.
    """
    names = {path: _name(path) for path in paths}
    sure = [name for name in names.values() if name and not name.is_word]
    forms, languages = {name.form for name in sure}, {identity(name.code) for name in sure}
    if all(name and name.form == "**" for name in names.values()):
        forms.add("**")
    return {
        path: name.code
        if name and (name.form in forms or identity(name.code) in languages)
        else None
        for path, name in names.items()
    }


def _name(path: PurePath) -> _Name | None:
    stem = path.stem.lower()
    words = re.split("[-_ .]", stem)
    found = [(name, name) for name in map(str.lower, path.parts[-2::-1]) if _is_major(name)]
    if is_listed(stem) or _is_code(stem):
        found.append((stem, stem))
    found += [(word, stem) for word in (words[0], words[-1]) if _is_major(word)]
    names = [
        _Name(
            code,
            re.sub(rf"\b{re.escape(code)}\b", "*" * len(code), whole.replace("_", "-")),
            bool(_WORDS.fullmatch(code) or (code != whole and _WORDS_IN_A_PHRASE.fullmatch(code))),
        )
        for code, whole in found
    ]
    return min(names, key=lambda name: name.is_word, default=None)


def _is_major(word: str) -> bool:
    return not _NOT_LANGUAGES.fullmatch(word) and len(iso_code(word) or "") == 2


def _is_code(stem: str) -> bool:
    """Any ISO code, with a region or script or without."""
    if not (code := _CODE.fullmatch(stem)) or _NOT_LANGUAGES.fullmatch(code[1]):
        return False
    # In no_hs.csv and en_no.csv, "no" is no more a language or a region than in hate_no.csv.
    in_phrase = code[2] and "no" in (code[1], code[3]) and code[1] not in ("nb", "nn")
    return bool(iso_code(code[1])) and not in_phrase


def refuse_classes_as_languages(posts: pd.DataFrame, named: dict[str, str], tasks: Tasks) -> None:
    """Members and thresholds differ by language, so they would read the label off its name.

    `named` has a file for each language that was taken from a name.
    """
    named = {identity(code): file for code, file in named.items()}
    languages = posts["language"].map({each: identity(each) for each in posts["language"].unique()})
    if not named or languages.nunique() < 2:
        return
    for task in (task for task in tasks if not task.gate):
        labels = posts[task.columns]
        # A rare label may well be absent from a language, but seldom all of a task's.
        labels = labels.assign(none=1 - labels.max(axis="columns")).groupby(languages)
        positives, known = labels.sum(), labels.count()
        shares = positives / known
        elsewhere = (positives.sum() - positives) / (known.sum() - known)
        telling = (known >= _FEWEST_POSTS) & (shares >= _NEARLY_ALL) & (shares - elsewhere >= _GAP)
        unmixed = (shares.isin([0, 1]) | shares.isna()).all()
        for code, file in named.items():
            # The big languages' codes mean nothing else, and their labels can be very uneven.
            if (
                code in telling.index
                and (telling.loc[code] & (unmixed | (not is_listed(code)))).any()
            ):
                raise UserError(
                    f'{file} is named like the language "{code}", but nearly all its posts have '
                    f"the same label for {task.name}, so the name would give the label away; set "
                    'data.default_language (--default-language), or add a "language" column'
                )
