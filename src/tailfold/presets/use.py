"""Writing presets into params.yaml, keeping the rest of it and its comments."""

import re
from io import StringIO
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from tailfold.errors import UserError
from tailfold.files import write_bytes
from tailfold.params import Params
from tailfold.schema import validate

_CHANGES, _THRESHOLDS = "changes", "ensemble.thresholds."


def available(kind: str = "*") -> dict[str, Path]:
    """The presets of `data`, of `recipes`, or all."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob(f"{kind}/*.yaml"))}


def use(names: list[str], path: Path) -> list[str]:
    """Replace the top-level sections that the presets have, and return the names of all changed."""
    presets, recipes = available(), available("recipes")
    if unknown := [name for name in names if name not in presets]:
        raise UserError(f'there is no preset "{unknown[0]}"; choose from {", ".join(presets)}')
    Params(path)  # refuses broken YAML by name
    before, replaced = _sections(path), dict[str, str]()
    sections = dict(before)
    chosen = [name for name in names if name in recipes][-1:]
    for recipe in recipes.values() if chosen else []:
        changes = _changes(recipe, sections)
        # A params.yaml from an earlier release lacks the newer keys.
        if all(_value(sections, key, own) == own for key, (own, _) in changes.items()):
            _set(sections, {key: usual for key, (_, usual) in changes.items()})
    for name in names:
        replaced |= _sections(presets[name])
    replaced.pop(_CHANGES, None)
    sections |= replaced
    for name in chosen:
        _set(sections, {key: own for key, (own, _) in _changes(recipes[name], sections).items()})
    text = "\n\n".join(sections.values()) + "\n"
    validate(Params(path, text))
    write_bytes(path, text.encode())
    return [*replaced, *(k for k in before if k not in replaced and before[k] != sections[k])]


def _changes(recipe: Path, sections: dict[str, str]) -> dict[str, list[Any]]:
    """A paper's recipe also sets single keys. Its thresholds go to the tasks that there are."""
    changes: dict[str, list[Any]] = Params(recipe).values.get(_CHANGES, {})
    own = {key: pair for key, pair in changes.items() if not key.startswith(_THRESHOLDS)}
    for task in (_value(sections, "tasks") or {}) if changes else {}:
        own[_THRESHOLDS + task] = changes.get(_THRESHOLDS + task, changes[_THRESHOLDS + "*"])
    return own


def _value(sections: dict[str, str], key: str, absent: Any = None) -> Any:
    value = YAML(typ="safe").load(sections.get(key.split(".")[0], ""))
    for part in key.split("."):
        value = value.get(part, absent) if isinstance(value, dict) else absent
    return value


def _set(sections: dict[str, str], values: dict[str, Any]) -> None:
    for key, value in values.items():
        *parents, last = key.split(".")
        if _value(sections, key) == value or not isinstance(
            _value(sections, ".".join(parents)), dict
        ):
            continue
        section = document = YAML().load(sections[parents[0]])
        for parent in parents:
            section = section[parent]
        section[last] = value
        sections[parents[0]] = as_yaml(document).strip("\n")


def as_yaml(document: Any, block_depth: int | None = None) -> str:
    """Plain values come in block style down to that depth, and on one line below it."""
    yaml, text = YAML(), StringIO()
    yaml.width = 10**6
    yaml.representer.add_representer(
        type(None), lambda own, _: own.represent_scalar("tag:yaml.org,2002:null", "null")
    )

    def styled(value: Any, left: int) -> Any:
        if isinstance(value, dict):
            value = CommentedMap({name: styled(each, left - 1) for name, each in value.items()})
        elif isinstance(value, list):
            value = CommentedSeq(value)
        if left <= 0 and hasattr(value, "fa"):
            value.fa.set_flow_style()
        return value

    yaml.dump(document if block_depth is None else styled(document, block_depth), text)
    return text.getvalue()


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
