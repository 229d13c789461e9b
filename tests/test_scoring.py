import json
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from helpers import NAN, TOY, toy_frame, toy_posts
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from typer.testing import CliRunner

from tailfold.cli import app
from tailfold.errors import UserError
from tailfold.evaluation.scores import by_language
from tailfold.evaluation.submissions import align, read_labels, write_submission


def test_score_gives_all_of_smashs_official_scores(published, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = ["--gold", published / "polar/test", "--pred", published / "smash/submission"]
    scores = json.loads(CliRunner().invoke(app, ["score", *map(str, paths)]).stdout)
    ours = {
        (subtask, language): f"{f1:.4f}"
        for subtask, task in enumerate(["polarization", "type", "manifestation"], 1)
        for language, f1 in scores[task]["languages"].items()
    }
    rows = pd.read_csv(published / "leaderboard.csv").query("team == 'SMASH'").itertuples()
    assert ours == {(row.subtask, row.language): f"{row.macro_f1:.4f}" for row in rows}
    assert len(ours) == 62
    assert [round(task["macro_f1"], 3) for task in scores.values()] == [0.809, 0.619, 0.533]


@given(st.integers(0, 1000), st.integers(2, 30))
def test_every_figure_agrees_with_scikit_learn(seed, count):
    gold, said = toy_posts(count, seed), toy_posts(count, seed + 1)
    ours = by_language(gold, said, TOY).set_index("task")
    bad, colour, pet = ([t[task.columns].to_numpy() for t in (gold, said)] for task in TOY)
    pet = [each.argmax(axis=1) for each in pet]
    quiet = {"zero_division": 0}
    expected = {
        ("bad", "macro_f1"): metrics.f1_score(*bad, average="macro", **quiet),
        ("bad", "accuracy"): metrics.accuracy_score(*bad),
        ("bad", "precision"): metrics.precision_score(*bad, **quiet),
        ("bad", "recall"): metrics.recall_score(*bad, **quiet),
        ("colour", "macro_f1"): metrics.f1_score(*colour, average="macro", **quiet),
        ("colour", "micro_f1"): metrics.f1_score(*colour, average="micro", **quiet),
        ("colour", "exact_match"): metrics.accuracy_score(*colour),
        ("pet", "macro_f1"): metrics.f1_score(*pet, average="macro", **quiet),
        ("pet", "accuracy"): metrics.accuracy_score(*pet),
    }
    assert {key: ours.loc[key] for key in expected} == pytest.approx(expected)


def test_unknown_labels_are_not_scored():
    gold = toy_frame([[1, 1, NAN, *[NAN] * 3], [NAN] * 6, [0, 0, NAN, *[NAN] * 3]])
    said = toy_frame([[1, 1, 1, 1, 0, 0], [1, 1, 1, 1, 0, 0], [0, 0, 1, 1, 0, 0]])
    scores = by_language(gold, said, TOY)
    assert scores[["task", "posts", "macro_f1"]].values.tolist() == [
        ["bad", 2, 1],
        ["colour", 2, 1],
    ]


@pytest.fixture
def submitted(tmp_path):
    """Two languages that use the same ids."""
    posts = pd.concat([toy_posts(20, 0, "eng"), toy_posts(20, 1, "tur")], ignore_index=True)
    for task in TOY:
        whole = posts.astype(dict.fromkeys(TOY.columns, int))
        write_submission(tmp_path / f"{task.name}.zip", whole, task)
    return posts


def test_a_submission_reads_back_as_written(submitted, tmp_path):
    with ZipFile(tmp_path / "colour.zip") as archive:
        assert archive.namelist() == ["colour/pred_eng.csv", "colour/pred_tur.csv"]
        assert archive.read("colour/pred_eng.csv").startswith(b"id,red,blue\npost0,")
    shuffled = submitted.sample(frac=1, random_state=0).reset_index(drop=True)
    gold, said = align(shuffled, read_labels(tmp_path, TOY), TOY)
    np.testing.assert_equal(said[TOY.columns].to_numpy(), gold[TOY.columns].to_numpy())


def test_missing_and_doubled_predictions_are_refused(submitted, tmp_path):
    with pytest.raises(UserError, match=r'no bad prediction for 1 .* "post0"'):
        align(submitted, read_labels(tmp_path, TOY)[1:], TOY)
    (tmp_path / "pred_eng.csv").write_text("id,bad\npost3,1\n")
    with pytest.raises(UserError, match='twice for the id "post3"'):
        read_labels(tmp_path, TOY)


def test_one_languages_predictions_never_stand_in_for_anothers(submitted):
    english, turkish = submitted[:20], submitted[20:]
    with pytest.raises(UserError, match="share no post"):
        align(english, turkish, TOY)
