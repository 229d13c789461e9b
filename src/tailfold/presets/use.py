"""Writing presets into params.yaml, keeping the rest of it and its comments."""

import re
from importlib.resources import files
from itertools import pairwise
from pathlib import Path

from ruamel.yaml import YAML

from tailfold.errors import UserError
from tailfold.files import atomic
from tailfold.params import Params
from tailfold.schema import validate


def available() -> dict[str, Path]:
    folder = Path(str(files("tailfold.presets")))
    return {
        p.stem: p for kind in ("data", "recipes") for p in sorted((folder / kind).glob("*.yaml"))
    }


def use(names: list[str], path: Path) -> list[str]:
    """Replace the top-level sections that the presets have, and return their names."""
    presets = available()
    if unknown := [name for name in names if name not in presets]:
        raise UserError(f'there is no preset "{unknown[0]}"; choose from {", ".join(presets)}')
    Params(path)  # refuses broken YAML by name
    replaced: dict[str, str] = {}
    for name in names:
        replaced |= _sections(presets[name])
    sections = _sections(path) | replaced
    with atomic(path) as unfinished:
        unfinished.write_bytes(("\n\n".join(sections.values()) + "\n").encode())
        result = Params(unfinished)
        result.path = path
        validate(result)
    return list(replaced)


def _sections(path: Path) -> dict[str, str]:
    """The text of each top-level key, with the unindented comment lines right above it.

    A YAML round trip would not do: it ties such a comment to the section before, and loses it.
    """
    text = path.read_text("utf-8-sig")
    lines = text.split("\n")
    document = YAML().load(text)
    starts = {}
    for key in document or []:
        start = document.lc.key(key)[0]
        while start and lines[start - 1].startswith("#"):
            start -= 1
        starts[key] = start
    # Comments that stand apart belong to no section, so a preset never replaces them.
    sections: dict[str, str] = {}
    edges = [0, *starts.values(), len(lines)]
    for key, (start, end) in zip(["#", *starts], pairwise(edges), strict=True):
        block = "\n".join(lines[start:end]).strip("\n")
        own, *apart = re.split(r"\n\n+(?=(?:#.*\n*)+\Z)", block, maxsplit=1)
        sections |= {key: own, f"# after {key}": "".join(apart)}
    return {key: block for key, block in sections.items() if block}
