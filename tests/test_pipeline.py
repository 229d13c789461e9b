"""The real dvc.yaml, in a copy of the repo."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from fake_llm import completion
from repos import ran, training


@pytest.mark.pipeline
class TestPipeline:
    def test_a_second_run_does_nothing_even_on_other_devices(self, repo):
        assert repo.repro(TAILFOLD_WORKERS="2", CUDA_VISIBLE_DEVICES="0,1") == {"check"}
        assert "report.html" not in repo.run("git", "ls-files")  # it quotes posts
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
        decisions = {"ensemble", "pseudo_label", "reensemble", "export", "evaluate", "report"}
        assert repo.repro() == {"check", *decisions, "audit", "distill"}
        changed = json.loads(repo.run("dvc", "metrics", "diff", "--json"))["metrics/scores.json"]
        assert set(changed) == {f"{split}.type.macro_f1" for split in ("oof", "dev", "test")}
        assert "polarization eng" in repo.run("dvc", "plots", "diff", "--json")
        compared = repo.run("tailfold", "compare", "HEAD", "workspace")
        assert re.findall(r"^(\w+): \d+ shared posts$", compared, re.MULTILINE) == ["dev", "oof"]
        assert re.search(r"Verdict: .* over all tasks on oof", compared)
        assert "cannot read nowhere" in repo.run(
            "tailfold", "compare", "HEAD", "nowhere", succeeds=False
        )

    def test_a_members_folds_retrain_only_that_member(self, repo):
        repo.set("members.cold.folds", 3)
        stages = repo.repro("reensemble")
        assert training(stages) == {"train@cold", "retrain@cold"}
        assert not any(re.search("embed@|@tiny|@ngram", stage) for stage in stages)

    def test_test_labels_change_no_prediction(self, repo):
        before, scores = repo.bytes_of("build/round*/**/*"), repo.scores
        repo.edit_table("test/eng.csv", lambda t: t.assign(polarization=1 - t["polarization"]))
        assert repo.repro() == {"check", "preprocess", "evaluate", "distill", "report"}
        assert repo.bytes_of("build/round*/**/*") == before
        assert repo.scores["test"] != scores["test"]
        assert repo.scores["dev"] == scores["dev"]

    def test_a_new_test_file_retrains_nothing_and_its_copies_of_train_are_not_scored(self, repo):
        scores = repo.scores
        copies = pd.read_csv(repo.path / "data/sample/train/eng.csv")[:9]
        repo.edit_table("test/eng.csv", lambda table: pd.concat([copies, table]))
        stages = repo.repro("evaluate")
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
        assert ran(output) == {"check"}
        assert "error: params.yaml: members.tiny.epochs is 0" in output
        assert "Traceback" not in output

    def test_rewrites_and_pseudo_labels_join_training(self, repo, llm, capsys, monkeypatch):
        monkeypatch.setenv("OPENAI_API_KEY", "sk-never-stored")
        repo.drop("tiny")
        repo.set("augment.llm.base_url", llm.url)
        repo.set("augment.llm.model", "small")
        repo.set("pseudo_label", {"enabled": True, "source": "test", "confidence": 0})
        repo.set("pseudo_label.balanced", False)
        repo.edit_table("test/eng.csv", lambda table: table[["id", "text"]])
        weights = repo.bytes_of("build/round1/models/ngram/*.safetensors")
        repo.run_here()
        output = capsys.readouterr().out

        planned = pd.read_csv(repo.path / "build/plan.csv")["generate"].sum()
        assert len(llm.requests) == repo.count("synthetic", "kept") == planned
        new, known = re.search(r": (\d+) of ([\d,]+) texts are new", output).groups()
        assert planned <= int(new) <= int(known.replace(",", "")) - 800  # with their sentences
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
        report = (repo.path / "metrics/report.html").read_text()
        assert "n-gram probe" in report and "was pseudo-labelled and trained on" in report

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
        repo.run_here("evaluate")
        assert repo.count("synthetic", "kept") > 450
        assert repo.scores["oof"]["polarization"]["macro_f1"] < 0.57
        assert len(pd.read_csv(repo.path / "metrics/synthetic/likeness.csv")) == 4
        assert (repo.path / "metrics/synthetic/tsne.png").exists()

    def test_a_run_without_a_usable_reply_fails_and_counts_why(self, repo, llm):
        llm.answer = lambda _: completion("I cannot help with that.")
        repo.set("augment.llm.base_url", llm.url)
        repo.set("augment.llm.model", "small")
        with pytest.raises(SystemExit, match="no post from paraphrase is usable"):
            repo.run_here()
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
        assert training(repo.repro("evaluate")) == {"train@friend", "retrain@friend"}
        repo.run("git", "add", ".")
        assert repo.run("git", "ls-files", "imported").split() == [
            "imported/README.md",
            "imported/friend.csv.dvc",
        ]
        summary = (repo.path / "metrics/summary.txt").read_text()
        assert "precision of at least 0.6 leaves a recall of" in summary
        assert "religious: precision of at least 0.99 cannot be reached" in summary

        repo.set("ensemble.precision", {})
        repo.repro("evaluate", "export")
        assert json.loads((repo.path / "model/model.json").read_text())["left_out"] == ["friend"]
        before, after = (each["oof"]["polarization"]["macro_f1"] for each in (scores, repo.scores))
        assert after > before + 0.1
        assert repo.scores["dev"] == scores["dev"]
