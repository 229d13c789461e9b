"""The real dvc.yaml, in a copy of the repo."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fake_llm import completion
from helpers import ROOT
from ruamel.yaml import YAML
from stage_code import code_of

from tailfold.presets.use import use

BIN = Path(sys.executable).parent
ENVIRONMENT = os.environ | {
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
    "DVC_NO_ANALYTICS": "1",
    "OPENAI_API_KEY": "sk-never-stored",
    **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.org" for who in ("AUTHOR", "COMMITTER")},
}
STAGES = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]


class Repo:
    def __init__(self, path):
        self.path = path

    def run(self, *command, succeeds=True):
        program = shutil.which(command[0], path=ENVIRONMENT["PATH"])
        done = subprocess.run(
            [program, *command[1:]], cwd=self.path, env=ENVIRONMENT, capture_output=True, text=True
        )
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done.stdout + done.stderr

    def repro(self):
        """The stages that ran."""
        return set(re.findall(r"Running stage '(.+)'", self.run("dvc", "repro")))

    def set(self, key, value):
        yaml = YAML()
        section = params = yaml.load(self.path / "params.yaml")
        *parents, last = key.split(".")
        for parent in parents:
            section = section[parent]
        section[last] = value
        yaml.dump(params, self.path / "params.yaml")

    def drop(self, *names):
        members = YAML().load(self.path / "params.yaml")["members"]
        self.set("members", {name: each for name, each in members.items() if name not in names})

    def edit_table(self, name, change):
        path = self.path / "data/sample" / name
        change(pd.read_csv(path)).to_csv(path, index=False)

    def bytes_of(self, pattern):
        found = {path: path.read_bytes() for path in self.path.glob(pattern) if path.is_file()}
        assert found
        return found

    @property
    def scores(self):
        return json.loads((self.path / "metrics/scores.json").read_text())

    def count(self, split, what):
        rows = pd.read_csv(self.path / "metrics/rows.csv")
        return rows["posts"][(rows["split"] == split) & (rows["what"] == what)].sum()


def training(stages):
    return {stage for stage in stages if stage.startswith(("train@", "retrain@", "probe"))}


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_model):
    repo = Repo(tmp_path_factory.mktemp("repo"))
    for name in ("src", "data/sample", "imported"):
        shutil.copytree(ROOT / name, repo.path / name, ignore=shutil.ignore_patterns("__pycache__"))
    (repo.path / ".dvc").mkdir()
    for name in [
        "dvc.yaml",
        "params.yaml",
        "prompts.yaml",
        ".gitignore",
        ".dvcignore",
        ".dvc/config",
        ".dvc/.gitignore",
    ]:
        shutil.copy(ROOT / name, repo.path / name)
    use(["sample", "ngram"], repo.path / "params.yaml")
    repo.set("augment.llm.base_url", None)
    repo.set("members.cold", {"kind": "frozen", "model": tiny_model, "folds": 2, "hidden": 16})
    repo.set("members.ngram.folds", 2)
    repo.set("members.tiny", {"kind": "finetune", "model": tiny_model, "folds": 2, "epochs": 1})
    repo.run("git", "init")
    assert {stage.split("@")[0] for stage in repo.repro()} == set(STAGES)
    repo.run("git", "add", ".")
    repo.run("git", "commit", "--message", "First run")
    return repo


@pytest.fixture
def repo(finished, tmp_path):
    return Repo(shutil.copytree(finished.path, tmp_path / "repo"))


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_depends_on_the_code_that_it_runs(name):
    stage = STAGES[name].get("do", STAGES[name])
    module = f"tailfold.stages.{stage['cmd'].split()[2]}"
    for kind in ("ngram", "finetune", "frozen"):
        listed = [dep.replace("${item.kind}", kind) for dep in stage["deps"] if "src/" in dep]
        by_kind = [f"tailfold.members.{kind}"] if "item.kind" in str(stage) else []
        missing = {
            file
            for file in code_of(module, *by_kind)
            if not any(Path(file).is_relative_to(dep) for dep in listed)
        }
        # Prediction imports the training code along with its kind, but never calls it.
        assert missing <= ({"src/tailfold/evaluation/f1.py"} if "predict" in name else set())


@pytest.mark.pipeline
class TestPipeline:
    def test_a_second_run_does_nothing(self, repo):
        assert repo.repro() == set()
        assert list(repo.scores) == ["oof", "dev", "test"]
        assert repo.scores["oof"]["polarization"]["macro_f1"] > 0.6  # chance is 0.5
        assert pd.read_csv(repo.path / "build/plan.csv")["generate"].sum() > 0

    def test_the_submission_scores_as_evaluate_says(self, repo):
        paths = ["--gold", "data/sample/test", "--pred", "submissions/test"]
        scored = json.loads(repo.run("tailfold", "score", *paths))
        ours = {task: {"macro_f1": round(each["macro_f1"], 4)} for task, each in scored.items()}
        assert ours == repo.scores["test"]

    def test_a_threshold_retrains_nothing_and_shows_in_dvc(self, repo):
        repo.set("ensemble.thresholds.type", 0.6)
        assert repo.repro() == {"check", "ensemble", "pseudo_label", "reensemble", "evaluate"}
        changed = json.loads(repo.run("dvc", "metrics", "diff", "--json"))["metrics/scores.json"]
        assert set(changed) == {f"{split}.type.macro_f1" for split in ("oof", "dev", "test")}
        assert "polarization eng" in repo.run("dvc", "plots", "diff", "--json")

    def test_a_members_folds_retrain_only_that_member(self, repo):
        repo.set("members.cold.folds", 3)
        stages = repo.repro()
        assert training(stages) == {"train@cold", "retrain@cold"}
        assert not any(re.search("embed@|@tiny|@ngram", stage) for stage in stages)

    def test_test_labels_change_no_prediction(self, repo):
        before, scores = repo.bytes_of("build/round*/**/*"), repo.scores
        repo.edit_table("test/eng.csv", lambda t: t.assign(polarization=1 - t["polarization"]))
        assert repo.repro() == {"preprocess", "evaluate"}
        assert repo.bytes_of("build/round*/**/*") == before
        assert repo.scores["test"] != scores["test"]
        assert repo.scores["dev"] == scores["dev"]

    def test_a_new_test_file_retrains_nothing_and_its_copies_of_train_are_not_scored(self, repo):
        scores = repo.scores
        copies = pd.read_csv(repo.path / "data/sample/train/eng.csv")[:9]
        repo.edit_table("test/eng.csv", lambda table: pd.concat([copies, table]))
        stages = repo.repro()
        assert {"predict@ngram", "predict@tiny", "predict@cold"} <= stages
        assert training(stages) == set()
        said = pd.read_parquet(repo.path / "build/round1/ensemble/test_labels.parquet")
        assert len(said) == 149
        assert repo.count("test", "also in train, not scored") == 9
        assert repo.scores == scores

    def test_a_wrong_setting_stops_before_any_work(self, repo):
        repo.set("preprocess.emoji", False)
        repo.set("members.tiny.epochs", 0)
        output = repo.run("dvc", "repro", succeeds=False)
        assert re.findall(r"Running stage '(.+)'", output) == ["check"]
        assert "error: params.yaml: members.tiny.epochs is 0" in output
        assert "Traceback" not in output

    def test_rewrites_and_pseudo_labels_join_training(self, repo, llm):
        repo.drop("tiny")
        repo.set("augment.llm.base_url", llm.url)
        repo.set("augment.llm.model", "small")
        repo.set("pseudo_label", {"enabled": True, "source": "test", "confidence": 0})
        repo.set("pseudo_label.balanced", False)
        repo.edit_table("test/eng.csv", lambda table: table[["id", "text"]])
        weights = repo.bytes_of("build/round1/models/ngram/*.safetensors")
        output = repo.run("dvc", "repro")

        planned = pd.read_csv(repo.path / "build/plan.csv")["generate"].sum()
        assert len(llm.requests) == repo.count("synthetic", "kept") == planned
        assert f": {planned} of {800 + planned} posts are new" in output
        assert llm.requests[0]["key"] == "Bearer sk-never-stored"
        assert "sk-never-stored" not in output
        assert repo.bytes_of("build/round1/models/ngram/*.safetensors") != weights
        assert not any(b"sk-never-stored" in content for content in repo.bytes_of("**/*").values())
        assert repo.count("test", "pseudo-labelled") == 140
        assert repo.count("test", "without labels, not scored") == 35
        marks = {split: set(by_task["type"]) for split, by_task in repo.scores.items()}
        both = {"macro_f1", "macro_f1_before_pseudo"}
        assert marks == {
            "oof": both | {"contaminated"},
            "dev": both,
            "test": both | {"transductive"},
        }
        assert len(set(repo.scores["oof"]["polarization"].values())) == 3

    def test_near_copies_of_randomly_labelled_posts_leave_the_score_at_chance(self, repo):
        rng, made = np.random.default_rng(0), []
        for path in (repo.path / "data/sample/train").glob("*.csv"):
            posts = pd.read_csv(path)
            labels = posts.columns.drop(["id", "text"])
            posts[labels] = rng.integers(2, size=(len(posts), len(labels)))
            posts.to_csv(path, index=False)
            made.append(posts[["id"]].assign(text=posts["text"] + " 1"))
        pd.concat(made).to_csv(repo.path / "imported/copies.csv", index=False)
        repo.drop("tiny", "cold")
        repo.set("augment.imported", ["copies.csv"])
        repo.repro()
        assert repo.count("synthetic", "kept") > 450
        assert repo.scores["oof"]["polarization"]["macro_f1"] < 0.57
        assert len(pd.read_csv(repo.path / "metrics/synthetic/likeness.csv")) == 4
        assert (repo.path / "metrics/synthetic/tsne.png").exists()

    def test_a_run_without_a_usable_reply_fails_and_counts_why(self, repo, llm):
        llm.answer = lambda _: completion("I cannot help with that.")
        repo.set("augment.llm.base_url", llm.url)
        repo.set("augment.llm.model", "small")
        assert "no post from paraphrase is usable" in repo.run("dvc", "repro", succeeds=False)
        report = pd.read_csv(repo.path / "metrics/augmentation.csv")
        assert (report["dropped: refused"] == 3 * report["short of the plan"]).all()
        assert report["dropped: refused"].sum() == len(llm.requests)

    def test_an_imported_member_votes_on_the_splits_that_it_covers(self, repo):
        scores, rng, parts = repo.scores, np.random.default_rng(0), []
        for split in ("train", "test"):
            posts = pd.concat(map(pd.read_csv, (repo.path / "data/sample" / split).glob("*.csv")))
            guess = 0.4 * posts["polarization"] + 0.6 * rng.random(len(posts))
            parts.append(posts[["id"]].assign(split=split, polarization=guess))
        pd.concat(parts).to_csv(repo.path / "imported/friend.csv", index=False)
        repo.set("members.friend", {"kind": "imported", "file": "friend.csv"})
        repo.set("ensemble.precision", {"polarization": 0.6, "religious": 0.99})
        assert training(repo.repro()) == {"train@friend", "retrain@friend"}
        summary = (repo.path / "metrics/summary.txt").read_text()
        assert "precision of at least 0.6 leaves a recall of" in summary
        assert "religious: precision of at least 0.99 cannot be reached" in summary

        repo.set("ensemble.precision", {})
        repo.repro()
        before, after = (each["oof"]["polarization"]["macro_f1"] for each in (scores, repo.scores))
        assert after > before + 0.1
        assert repo.scores["dev"] == scores["dev"]

    def test_train_alone_is_enough_and_an_experiment_runs_its_own_code(self, repo):
        for split in ("dev", "test", "unlabeled"):
            shutil.rmtree(repo.path / "data/sample" / split)
        repo.drop("tiny", "cold")
        stage = repo.path / "src/tailfold/stages/check.py"
        stage.write_text(stage.read_text() + "\nprint('running from', __file__)\n")
        output = repo.run(
            "dvc", "exp", "run", "--temp", "--name", "soft", "-S", "ensemble.gate=soft"
        )
        assert re.search(r"running from .*\.dvc.tmp.exps", output)
        repo.run("dvc", "exp", "apply", "soft")
        assert list(repo.scores) == ["oof"]
