"""What a stage wrote the last time, here or on a teammate's machine.

DVC deletes a stage's outputs before it runs, but dvc.lock still names them in DVC's cache.
"""

import json
from pathlib import Path

from ruamel.yaml import YAML

_LOCK = Path("dvc.lock")


def earlier_files(output: Path) -> list[Path]:
    stages = YAML(typ="safe").load(_LOCK)["stages"].values() if _LOCK.exists() else []
    outputs = [out for stage in stages for out in stage.get("outs", [])]
    checksums = [out["md5"] for out in outputs if Path(out["path"]) == output]
    if not checksums:
        return []
    from dvc.repo import Repo

    with Repo() as repo:
        path_of = repo.cache.local.oid_to_path
    found = Path(path_of(checksums[0]))
    if found.suffix == ".dir" and found.exists():
        files = [Path(path_of(entry["md5"])) for entry in json.loads(found.read_bytes())]
    else:
        files = [found]
    return [file for file in files if file.exists()]
