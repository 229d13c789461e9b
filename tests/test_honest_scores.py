"""Data that could fool the scores, through every stage."""

import warnings
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from helpers import sentences
from typer.testing import CliRunner

from tailfold import stages
from tailfold.cli.app import app

pytestmark = pytest.mark.pipeline
RANDOM = np.random.default_rng(0).random(600)
CHANCE = "y does no better than chance out of fold: "


@pytest.fixture
def run(fresh):
    def run(train, dev=None, task=None, **settings):
        (data := fresh.path / "data/mine").mkdir(exist_ok=True)
        for split, posts in {"train": train, "dev": dev}.items():
            if posts is not None:
                pd.DataFrame(posts).to_csv(data / f"{split}.csv", index=False)
        tasks = {"y": task or {"kind": "binary", "labels": ["y"]}}
        sections = {
            "data": {"path": "data/mine"},
            "tasks": tasks,
            "ensemble": {"gate": "hard", "combine": "stack"},
        }
        sections |= {"definitions": {}, "submission": {}, "members.ngram.folds": 5}
        for key, value in (sections | settings).items():
            fresh.set(key, value)
        fresh.run_here()
        return (fresh.path / "metrics/summary.txt").read_text()

    return run


def telling(count, seed=0, rate=0.4):
    """Posts whose label a word gives away."""
    labels = (np.random.default_rng(seed).random(count) < rate).astype(int)
    texts = [text + " vermin" * y for text, y in zip(sentences(count, seed), labels, strict=True)]
    return pd.DataFrame({"text": texts, "y": labels})


def test_random_labels_with_copies_score_at_chance_and_copies_in_dev_are_left_out(run, fresh):
    posts = pd.DataFrame({"text": sentences(300), "y": (RANDOM[:300] < 0.5) * 1})
    copies = posts.assign(text="RT @bob: " + posts["text"] + " wow #tag")
    summary = run(pd.concat([posts, copies[:280]]), pd.concat([copies[280:], telling(30, 1)]))
    assert fresh.scores["oof"]["y"]["macro_f1"] < 0.56
    assert fresh.count("dev", "also in train, not scored") == 20
    listed = pd.read_csv(fresh.path / "metrics/copies.csv")
    assert listed["train_id"].tolist() == [f"train_{n}" for n in range(281, 301)]
    assert CHANCE + "label more posts" in summary and "dev: 20 posts have a copy" in summary
    assert CHANCE in (fresh.path / "metrics/report.html").read_text()


def test_threads_that_quote_their_parent_score_at_chance_with_their_group(run, fresh):
    parents, thread = sentences(200, words=6), np.arange(600) // 3
    texts = [f"> {parents[n]} {own}" for n, own in zip(thread, sentences(600, 1), strict=True)]
    posts = pd.DataFrame({"text": texts, "Thread": thread, "y": (RANDOM[thread] < 0.5) * 1})
    summary = run(posts[:-8], posts[-8:], **{"data.group": "thread"})
    assert fresh.scores["oof"]["y"]["macro_f1"] < 0.6
    assert "dev: 2 scored posts share their data.group" in summary
    fresh.set("data.group", "thraed")
    with (
        chdir(fresh.path),
        pytest.raises(SystemExit, match=r'no column "thraed", which data\.group'),
    ):
        stages.run("preprocess")


def test_knowing_each_languages_base_rate_is_no_better_than_chance(run):
    language = np.resize(["en", "tr"], 600)
    labels = np.where(language == "en", 0.1, 0.9) > RANDOM
    assert CHANCE in run({"text": sentences(600), "language": language, "y": labels * 1})


def test_a_rare_negative_class_gets_the_warnings_that_a_rare_positive_one_does(run, fresh):
    assert CHANCE in run({"text": sentences(200), "y": [0] * 3 + [1] * 197})
    assert "3 negative" in (fresh.path / "metrics/report.html").read_text()


def test_the_warning_names_an_unreached_target(run):
    summary = run(telling(60), **{"ensemble.precision": {"y": 0.99}})
    assert CHANCE + "the precision target of y:y is not reached" in summary


def test_the_warning_names_a_collapsed_member(run, fresh):
    posts = telling(60).assign(id=range(60))
    posts[["id"]].assign(split="train", y=0.4).to_csv(fresh.path / "imported/a.csv", index=False)
    summary = run(posts, members={"flat": {"kind": "imported", "file": "a.csv"}})
    assert CHANCE + "the member flat has collapsed" in summary


def test_the_shipped_models_score_stands_beside_one_with_an_imported_member(run, fresh):
    posts = pd.DataFrame({"id": range(300), "text": sentences(300), "y": (RANDOM[:300] < 0.5) * 1})
    votes = posts[["id"]].assign(y=0.4 * posts["y"] + 0.6 * RANDOM[300:])
    votes.assign(split=["train"] * 200 + ["dev"] * 100).to_csv(
        fresh.path / "imported/a.csv", index=False
    )
    run(posts[:200], posts[200:])
    alone = fresh.scores
    summary = run(posts[:200], posts[200:], **{"members.a": {"kind": "imported", "file": "a.csv"}})
    report = (fresh.path / "metrics/report.html").read_text()
    for split in ("oof", "dev"):
        scores = fresh.scores[split]["y"]
        assert (
            scores["macro_f1_shipped"] == alone[split]["y"]["macro_f1"] < scores["macro_f1"] - 0.2
        )
        assert f"<b>{scores['macro_f1_shipped']:.3f}</b>" in report
    assert "macro_f1_shipped: the score of model/" in summary
    assert "f1_shipped" in pd.read_csv(fresh.path / "metrics/labels.csv")


def test_a_voted_member_is_rated_at_a_threshold_that_needs_no_calibration(run, fresh):
    posts = telling(100, rate=0.2).assign(id=range(100))
    votes = posts[["id"]].assign(split="train", y=0.8 + 0.1 * posts["y"])
    votes.to_csv(fresh.path / "imported/a.csv", index=False)
    member = {"kind": "imported", "file": "a.csv", "trusted": True}
    run(posts, **{"members.a": member, "ensemble.combine": "vote"})
    table = pd.read_csv(fresh.path / "build/contributions.csv", index_col="member")
    assert table["alone"]["a"] == 1


@pytest.mark.slow
def test_many_classes_raise_no_warning(run, fresh):
    classes = [f"c{n}" for n in range(105)]  # pandas warns past 100 columns
    posts = {"text": sentences(315, words=3), "y": classes * 3}
    task = {"kind": "multiclass", "column": "y", "labels": classes}
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.PerformanceWarning)
        run(
            posts,
            {name: cells[:9] for name, cells in posts.items()} | {"text": sentences(9, 1)},
            task,
            **{"members.ngram.folds": 2},
        )
        with chdir(fresh.path):
            CliRunner().invoke(
                app, ["predict", "data/mine/dev.csv", "-o", "out.csv"], catch_exceptions=False
            )
            scored = CliRunner().invoke(
                app, ["score", "--gold", "out.csv", "--pred", "out.csv"], catch_exceptions=False
            )
    assert "macro_f1" in scored.stdout
