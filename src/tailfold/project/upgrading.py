"""Bringing a repo up to this release, and keeping what its user has added."""

import re
from io import StringIO
from itertools import takewhile
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from tailfold.data.settings import Data
from tailfold.errors import UserError
from tailfold.files import write_bytes
from tailfold.params import Params
from tailfold.project.git import IGNORED_DATA, IGNORED_IMPORTS, IGNORED_TABLES
from tailfold.project.pipeline import dvc_yaml
from tailfold.project.storing import split_pointer

_PIPELINE, _BACKUP, _IGNORE = Path("dvc.yaml"), Path(".cache/dvc.yaml.old"), Path(".gitignore")
_OUR_COMMAND = re.compile(r"tailfold stage |src/run_stage\.py ")
_OUR_PATHS = ("build/", "model/", "metrics/", "src/tailfold", "params.yaml")
_OPTIONS = ("frozen", "meta", "wdir", "vars")
_LISTS = ("deps", "outs", "metrics", "plots")


def upgrade(params: Params) -> None:
    checkout = Path("src/run_stage.py").exists()
    old = _PIPELINE.read_text("utf-8") if _PIPELINE.exists() else ""
    new, kept = _with_additions(dvc_yaml(checkout), old)
    if not checkout:  # where git brings the new .gitignore
        _upgrade_ignored()
    data = Path(params.get("data", Data).path)
    if split_pointer(data):
        print(f"Each file in {data} now has its own .dvc file. Commit them: git add .")
    if old == new:
        print(f"{_PIPELINE} is up to date")
        return
    write_bytes(_BACKUP, old.encode())
    write_bytes(_PIPELINE, new.encode())
    print(f"Rewrote {_PIPELINE}" + f", and kept your {', '.join(kept)}" * bool(kept) + ".")
    print(f"If you had changed tailfold's own lines, take your changes from {_BACKUP}.")


def _upgrade_ignored() -> None:
    old = _IGNORE.read_text("utf-8").splitlines() if _IGNORE.exists() else []
    # The user's own lines come last, where they win.
    lines = [line for line in (*IGNORED_IMPORTS, *IGNORED_TABLES) if line not in old]
    for line in old:
        lines += IGNORED_DATA if line.strip() in ("/data", "/data/") else [line]
    if lines != old:
        write_bytes(_IGNORE, "".join(f"{line}\n" for line in lines).encode())


def _with_additions(template: str, old: str) -> tuple[str, list[str]]:
    """The new dvc.yaml with all that the user added to the old one, and the names of that."""
    yaml, text = YAML(), StringIO()
    yaml.width, yaml.preserve_quotes = 10**6, True
    yaml.indent(mapping=2, sequence=4, offset=2)
    try:
        ours, theirs = yaml.load(template), yaml.load(old) or {}
    except YAMLError as error:
        raise UserError(f"{_PIPELINE} is not valid YAML; mend or delete it ({error})") from None
    kept, comments, stages = [], {}, theirs.pop("stages", {})
    for name, stage in stages.items():
        body = stage.get("do", stage)
        if name not in ours["stages"]:
            if not str(body.get("cmd")).startswith(("tailfold stage ", "python src/run_stage.py ")):
                ours["stages"][name] = stage
                kept.append(f"stage {name}")
                comments[name] = _comment_above(old, stages.lc.key(name)[0])
        elif not _OUR_COMMAND.search(str(body.get("cmd"))):
            raise UserError(f"{_PIPELINE}: tailfold needs the stage name {name}; rename yours")
        elif _extend_stage(ours["stages"][name].get("do", ours["stages"][name]), body):
            kept.append(f"additions to {name}")
    for section, entries in theirs.items():
        if section in ours:  # a list, of which the user may have restyled ours too
            entries.extend([e for e in ours[section] if _path(e) not in map(_path, entries)])
        if entries != ours.get(section):
            ours[section] = entries
            kept.append(section)
    if not kept:
        return template, kept
    yaml.dump(ours, text)
    new = text.getvalue()
    # A round trip ties such a comment to the stage before, and loses it if that is one of ours.
    for name, comment in comments.items():
        if comment not in new:
            new = new.replace(f"\n  {name}:", f"\n{comment}  {name}:", 1)
    return new, kept


def _comment_above(text: str, line: int) -> str:
    above = reversed(text.splitlines(keepends=True)[:line])
    return "".join(reversed([*takewhile(lambda each: each.lstrip().startswith("#"), above)]))


def _extend_stage(ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    """Whether there was anything to add."""
    added: dict[str, Any] = {key: theirs[key] for key in _OPTIONS if key in theirs}
    for key in (*_LISTS, "params"):
        present = [_path(entry) for kind in (*_LISTS, "params") for entry in ours.get(kind, [])]
        own = [
            entry
            for entry in theirs.get(key, [])
            if _path(entry) not in present and not _path(entry).startswith(_OUR_PATHS)
            if key in _LISTS or isinstance(entry, dict)  # a bare key is one of params.yaml's
        ]
        if own:
            added[key] = [*ours.get(key, []), *own]
    ours.update(added)
    return bool(added)


def _path(entry: str | dict[str, Any]) -> str:
    return entry if isinstance(entry, str) else next(iter(entry))
