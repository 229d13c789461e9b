"""The `data` and `preprocess` sections of params.yaml."""

from typing import Annotated

from pydantic import AfterValidator, Field

from tailfold.params import Settings

# Columns of a table of posts.
GIVEN_GROUP = "given_group"  # from `data.group`; empty where a post has none
GIVEN_LANGUAGE = "given_language"  # before any was guessed

Header = Annotated[str, Field(min_length=1)]


def _is_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f'"{name}" is no encoding; use one such as utf-8 or cp1252') from None
    return name


class Files(Settings):
    """How the user's tables are saved."""

    text: Header = "text"
    id: Header | None = "id"
    language: Header | None = "language"
    default_language: Header | None = None
    group: Header | None = None
    split: Header | None = "split"
    rows_are_votes: bool = False
    encoding: Annotated[str, AfterValidator(_is_encoding)] = "utf-8"
    sheet: Header | None = None
    header: Annotated[list[Header], Field(min_length=1)] | None = None


class Data(Files):
    path: str
    absent_is_unknown: bool = False


class Cleaning(Settings):
    ftfy: bool = True
    disguises: bool = True
    whitespace: bool = True
    mentions: bool = True
    links: bool = True
    retweets: bool = True
    emoji: bool = True


PLAIN = Files()
