"""A repo on disk, as the pipeline's tests drive it."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd
from helpers import ROOT
from ruamel.yaml import YAML

from tailfold import stages

BIN = Path(sys.executable).parent
ENVIRONMENT = os.environ | {
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
    "PYTHONPATH": str(ROOT / "tests/hooks"),
    "DVC_NO_ANALYTICS": "1",
    "OPENAI_API_KEY": "sk-never-stored",
    **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.org" for who in ("AUTHOR", "COMMITTER")},
}
STAGES = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
_FILES = ["dvc.yaml", "params.yaml", "prompts.yaml", ".gitignore", ".dvcignore", ".dvc/config"]


class Repo:
    def __init__(self, path):
        self.path = path

    @classmethod
    def like_this_one(cls, path):
        for name in ("src", "data/sample", "imported"):
            shutil.copytree(ROOT / name, path / name)
        (path / ".dvc").mkdir()
        for name in [*_FILES, ".dvc/.gitignore"]:
            shutil.copy(ROOT / name, path / name)
        return cls(path)

    @classmethod
    def released(cls, release, path):
        """What that release's `tailfold init` made."""
        repo = cls(shutil.copytree(release / "repo", path))
        for file in path.glob("dot-*"):  # under their own names, git would obey them here
            file.rename(file.with_name(file.name.replace("dot-", ".")))
        repo.run("git", "init")
        repo.run("dvc", "init")
        repo.commit()
        return repo

    def run(self, *command, succeeds=True, **environment):
        done = subprocess.run(
            [shutil.which(command[0], path=ENVIRONMENT["PATH"]), *map(str, command[1:])],
            cwd=self.path,
            env=ENVIRONMENT | environment,
            capture_output=True,
            text=True,
            timeout=600,
            start_new_session=True,  # so that a test's signals reach it alone
        )
        assert succeeds in (None, done.returncode == 0), done.stdout + done.stderr
        return done.stdout + done.stderr

    def repro(self, *targets, **environment):
        """The stages that ran."""
        return ran(self.run("dvc", "repro", *targets, **environment))

    def commands(self):
        """Each stage's arguments, in order, with its definition."""
        for name, stage in STAGES.items():
            for member in self.params["members"] if "do" in stage else [""]:
                own = stage.get("do", stage)
                yield own["cmd"].replace("${key}", member).split()[2:], name, member

    def run_here(self, *last):
        """The stages in this process, which spares a test DVC's and Python's start-up.

        With `last`, those that only read the ensemble's results are left out, unless it names them.
        """
        readers = {"bundle", "export", "audit", "evaluate", "distill", "weigh", "report"}
        with chdir(self.path):
            for output in ("build", "model", "submissions", "metrics"):
                shutil.rmtree(output, ignore_errors=True)
            for arguments, name, _ in self.commands():
                if not last or name in last or name not in readers:
                    stages.run(*arguments)

    def commit(self):
        self.run("git", "add", ".")
        self.run("git", "commit", "--message", "A run")

    @property
    def params(self):
        return YAML(typ="safe").load(self.path / "params.yaml")

    def set(self, key, value):
        yaml = YAML()
        section = params = yaml.load(self.path / "params.yaml")
        *parents, last = key.split(".")
        for parent in parents:
            section = section[parent]
        section[last] = value
        yaml.dump(params, self.path / "params.yaml")

    def drop(self, *names):
        self.set("members", {k: v for k, v in self.params["members"].items() if k not in names})

    def append(self, name, text):
        with (self.path / name).open("a", encoding="utf-8") as file:
            file.write(text)

    def edit_table(self, name, change):
        path = self.path / "data/sample" / name
        change(pd.read_csv(path)).to_csv(path, index=False)

    def bytes_of(self, pattern):
        paths = filter(Path.is_file, self.path.glob(pattern))
        found = {path.relative_to(self.path): path.read_bytes() for path in paths}
        assert found
        return found

    @property
    def scores(self):
        return json.loads((self.path / "metrics/scores.json").read_text())

    def count(self, split, what):
        rows = pd.read_csv(self.path / "metrics/rows.csv")
        return rows["posts"][(rows["split"] == split) & (rows["what"] == what)].sum()


def ran(output):
    return set(re.findall(r"Running stage '(.+)'", output))


def training(stages):
    return {stage for stage in stages if stage.startswith(("train@", "retrain@", "probe"))}
