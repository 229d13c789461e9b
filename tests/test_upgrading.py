"""`tailfold upgrade`, and what then becomes of the user's files under the real DVC."""

import shutil
from pathlib import Path

import pytest
from helpers import ROOT
from repos import Repo
from ruamel.yaml import YAML
from typer.testing import CliRunner

from tailfold.cli.app import app
from tailfold.errors import UserError

RELEASE = ROOT / "tests/released/0.2.0"


def upgrade():
    return CliRunner().invoke(app, ["upgrade"], catch_exceptions=False).stdout


@pytest.fixture
def pipeline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(RELEASE / "repo/params.yaml", tmp_path)
    return YAML().load(RELEASE / "repo/dvc.yaml")


def test_what_the_user_added_to_dvc_yaml_is_kept(pipeline):
    own = {"cmd": "python ship.py", "deps": ["model"], "outs": [{"n.json": {"cache": False}}]}
    pipeline["stages"] |= {"ship": own, "gone": {"cmd": "tailfold stage gone"}}
    pipeline["stages"].yaml_set_comment_before_after_key("ship", "Ours", indent=2)
    pipeline["stages"]["generate"]["frozen"] = True
    pipeline["stages"]["train"]["do"]["deps"] += ["encoder", "build/gone"]
    pipeline["plots"].append({"drift.csv": {"y": "share"}})
    pipeline["artifacts"] = {"best": {"path": "model"}}
    YAML().dump(pipeline, path := Path("dvc.yaml"))

    upgrade()

    new = YAML(typ="safe").load(path)
    assert new["stages"]["ship"] == own and "gone" not in new["stages"]
    assert "# Ours" in path.read_text()
    assert new["stages"]["generate"]["frozen"]
    assert {"encoder", "build/gone"} & {*new["stages"]["train"]["do"]["deps"]} == {"encoder"}
    assert {"drift.csv": {"y": "share"}} in new["plots"] and "metrics/f1.png" in new["plots"]
    assert new["artifacts"] == {"best": {"path": "model"}}
    assert "up to date" in upgrade()


def test_a_users_stage_is_not_replaced_by_one_of_the_same_name(pipeline):
    pipeline["stages"]["report"] = {"cmd": "python mine.py"}
    YAML().dump(pipeline, Path("dvc.yaml"))
    with pytest.raises(UserError, match="report; rename yours"):
        upgrade()


@pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")
@pytest.mark.parametrize("folder", ["data/mine", "posts"])
def test_any_folder_that_dvc_tracks_whole_is_split_and_stays_out_of_git(fresh, monkeypatch, folder):
    monkeypatch.chdir(fresh.path)
    shutil.copytree(RELEASE / "repo/data", folder)
    fresh.set("data.path", folder)
    fresh.run("git", "init")
    fresh.run("dvc", "add", folder)
    upgrade()
    Path(folder, "train/jan.csv").write_text("posts")
    fresh.run("git", "add", ".")
    pointers = [f"{folder}/dev/dev.csv.dvc", f"{folder}/train/posts.csv.dvc"]
    assert fresh.run("git", "ls-files", f"{folder}*.dvc", f"{folder}/*.csv").split() == pointers


@pytest.mark.pipeline
@pytest.mark.slow
def test_a_dropped_file_joins_a_queued_experiment_and_outlives_another(tmp_path):
    repo = Repo.released(RELEASE, tmp_path / "repo")
    repo.run("dvc", "remote", "add", "--default", "team", tmp_path / "remote")
    repo.run("tailfold", "upgrade")
    (repo.path / "labelled.xlsx").write_text("posts")
    repo.commit()
    pointers = ["data/dev/dev.csv.dvc", "data/train/posts.csv.dvc"]
    assert repo.run("git", "ls-files", "data*", "*.xlsx").split() == pointers

    train = repo.path / "data/train"
    header, row = (train / "posts.csv").read_text().splitlines()[:2]
    (train / "jan.csv").write_text(f"{header}\njan{row}\n")
    repo.run("dvc", "exp", "run", "--queue", "--name", "january", "preprocess")
    repo.run("dvc", "repro", "check")  # which stores it, too late for the experiment's commit
    assert "train: 121 read" in repo.run("dvc", "exp", "run", "--run-all")

    (train / "feb.csv").write_text(f"{header}\nfeb{row}\n")
    repo.run("dvc", "exp", "apply", "january", succeeds=None)  # later stages have no outputs yet
    assert "train: 122 read" in repo.run("dvc", "repro", "preprocess")

    repo.commit()
    repo.run("dvc", "push")
    repo.run("git", "clone", ".", "../teammate")
    (teammate := Repo(tmp_path / "teammate")).run("dvc", "pull", "--allow-missing")
    assert teammate.bytes_of("data/*/*") == repo.bytes_of("data/*/*")
    assert not teammate.run("git", "ls-files", "data/*.csv")
