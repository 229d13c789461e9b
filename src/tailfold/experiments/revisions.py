"""The results of a commit, of an experiment or of the workspace."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import filter as matching
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import pandas as pd
from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException
from dvc.repo import Repo

from tailfold.errors import UserError
from tailfold.params import Params, Seed
from tailfold.tasks import Tasks
from tailfold.workspace import store

WORKSPACE = "workspace"


@dataclass(frozen=True)
class Revision:
    name: str
    tasks: Tasks
    seed: int
    scores: dict[str, dict[str, dict[str, Any]]]
    scored: pd.DataFrame

    @classmethod
    def read(cls, name: str) -> Self:
        try:
            read = _in_workspace if name == WORKSPACE else DVCFileSystem(rev=name).read_bytes
            params = Params(Path(f"{name}:params.yaml"), read("params.yaml").decode())
            scores = json.loads(read((store.METRICS / "scores.json").as_posix()))
            scored = pd.read_parquet(BytesIO(read(store.SCORED.as_posix())))
            scored = scored if "id" in scored else _with_ids(scored, read)
        except FileNotFoundError:
            raise UserError(
                f"{name} has no results here; run `dvc repro` before you commit, "
                "or get a teammate's with `dvc fetch --all-commits` or `dvc exp pull`. "
                "An experiment that is older than the remote needs `dvc remote add --local` first"
            ) from None
        except DvcException as error:
            raise UserError(f"cannot read {name} ({error}); `dvc exp list` has the names") from None
        return cls(name, Tasks.of(params), params.get("seed", Seed), scores, scored)

    @property
    def is_contaminated(self) -> bool:
        return any("contaminated" in each for each in self.scores["oof"].values())

    def posts(self, split: str) -> pd.DataFrame:
        return self.scored[self.scored["split"] == split]


def runs_named(names: str) -> list[Revision]:
    """In the order of their seeds. `names` has commas between revisions, or patterns like `a-*`."""
    found: list[str] = []
    for name in filter(None, map(str.strip, names.split(","))):
        found += _experiments_like(name) if set(name) & set("*?[") else [name]
    if not found:
        raise UserError("name a commit, a branch, an experiment or `workspace` for each side")
    return sorted(map(Revision.read, dict.fromkeys(found)), key=lambda run: run.seed)


def outdated_stages() -> list[str]:
    """Those behind the workspace's scores whose data or settings have changed since they ran."""
    with Repo() as repo:
        status = repo.status(["evaluate"], with_deps=True)
    return [name for name, changes in status.items() if any("changed deps" in c for c in changes)]


def _experiments_like(pattern: str) -> list[str]:
    with Repo() as repo:
        listed = repo.experiments.ls(all_commits=True).values()
    if found := matching([name for each in listed for name, _ in each], pattern):
        return sorted(found)
    raise UserError(
        f"no finished experiment is named like {pattern}; `dvc exp list --all-commits` has "
        "the names, and `dvc exp run --run-all` runs the queued ones"
    )


def _with_ids(scored: pd.DataFrame, read: Callable[[str], bytes]) -> pd.DataFrame:
    """Results that 0.2.0 stored have no ids, but the posts beside them do."""
    paths = {"oof": store.posts_path("train")} | {s: store.gold_path(s) for s in ("dev", "test")}
    tables = {split: pd.read_parquet(BytesIO(read(p.as_posix()))) for split, p in paths.items()}
    by = ["split", "language", "group"]
    posts = pd.concat(tables, names=["split"]).reset_index("split")[[*by, "id"]]
    scored, posts = (each.assign(nth=each.groupby(by).cumcount()) for each in (scored, posts))
    return scored.merge(posts, on=[*by, "nth"]).assign(key=lambda found: found["group"])


def _in_workspace(path: str) -> bytes:
    return Path(path).read_bytes()
