import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from helpers import NAN, ROOT, TOY, toy_frame, toy_posts
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from typer.testing import CliRunner

import tailfold
from tailfold.cli.app import app
from tailfold.errors import UserError
from tailfold.evaluation.chance import beats_chance
from tailfold.evaluation.grading import align, read_predicted
from tailfold.evaluation.scores import by_label, by_language
from tailfold.evaluation.settings import SubmissionFiles
from tailfold.evaluation.submissions import write_submission

POLAR_FORM = SubmissionFiles()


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


def test_a_binary_labels_f1_is_that_of_its_precision_and_recall():
    gold, flags = toy_posts(50, 0), toy_posts(50, 1)
    row, pair = by_label(gold, flags, TOY).iloc[0], (gold["bad:bad"], flags["bad:bad"])
    assert row["f1"] == pytest.approx(metrics.f1_score(*pair))
    assert row["macro_f1"] == pytest.approx(metrics.f1_score(*pair, average="macro"))
    assert row["f1"] != pytest.approx(row["macro_f1"])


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
    write_submission(tmp_path, dict.fromkeys(TOY, posts), {}, POLAR_FORM)
    return posts


def test_a_submission_reads_back_as_written(submitted, tmp_path):
    with ZipFile(tmp_path / "colour.zip") as archive:
        assert archive.namelist() == ["colour/pred_eng.csv", "colour/pred_tur.csv"]
        assert archive.read("colour/pred_eng.csv").startswith(b"id,red,blue\npost0,")
    shuffled = submitted.sample(frac=1, random_state=0).reset_index(drop=True)
    gold, said = align(shuffled, read_predicted(tmp_path, TOY, POLAR_FORM), TOY)
    np.testing.assert_equal(said[TOY.columns].to_numpy(), gold[TOY.columns].to_numpy())


def test_missing_and_doubled_predictions_are_refused(submitted, tmp_path):
    with pytest.raises(UserError, match=r'no bad prediction for 1 .* "post0"'):
        align(submitted, read_predicted(tmp_path, TOY, POLAR_FORM)[1:], TOY)
    (tmp_path / "pred_eng.csv").write_text("id,bad\npost3,1\n")
    with pytest.raises(UserError, match='twice for the id "post3"'):
        read_predicted(tmp_path, TOY, POLAR_FORM)


def test_one_languages_predictions_never_stand_in_for_anothers(submitted):
    english, turkish = submitted[:20], submitted[20:]
    with pytest.raises(UserError, match="share no post"):
        align(english, turkish, TOY)


def test_another_shared_tasks_format_is_a_matter_of_settings(tmp_path):
    posts = toy_frame([[1, 0, 1, 0, 0, 1], [0, 0, 0, 1, 0, 0]], language=["tur", "eng"])
    form = SubmissionFiles(path="all.tsv", id="ID", label="is_{label}", values=["NOT", "OFF"])
    write_submission(tmp_path, dict.fromkeys(TOY, posts), {}, form)
    assert (tmp_path / "all.tsv").read_text().splitlines() == [
        "ID\tis_bad\tis_red\tis_blue\tis_pet",
        "post0\tOFF\tNOT\tOFF\tfox",
        "post1\tNOT\tNOT\tNOT\tcat",
    ]
    read = read_predicted(tmp_path, TOY, form)
    np.testing.assert_equal(read[TOY.columns].to_numpy(), posts[TOY.columns].to_numpy())


def test_a_true_label_under_a_negative_gate_is_not_held_against_a_prediction(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_text(
        "tasks: {bad: {kind: binary, labels: [bad]},"
        " pet: {kind: multiclass, column: pet, labels: [cat, dog], gate: bad}}"
    )
    (tmp_path / "gold.csv").write_text("id,bad,pet\n1,1,cat\n2,1,dog\n3,0,dog\n")
    (tmp_path / "said.csv").write_text("id,bad,pet\n1,1,cat\n2,1,dog\n3,0,\n")
    said = CliRunner().invoke(app, ["score", "--gold", "gold.csv", "--pred", "said.csv"]).stdout
    assert json.loads(said)["pet"]["macro_f1"] == 1


@pytest.mark.parametrize("data", ["{path: d}", "{path: d, header: [id, text, label]}"])
def test_ids_and_labels_alone_are_scored_without_a_header(tmp_path, monkeypatch, data):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_text(
        f"data: {data}\ntasks: {{bad: {{kind: binary, labels: [OFF], column: label,"
        " positive: [OFF], negative: [NOT]}}"
    )
    (tmp_path / "gold.tsv").write_text("1,OFF\n2,NOT\n-x,OFF\n4,NOT\n")
    (tmp_path / "said.csv").write_text("4,OFF\n'-x,NOT\n2,NOT\n1,OFF\n")
    said = CliRunner().invoke(app, ["score", "--gold", "gold.tsv", "--pred", "said.csv"]).stdout
    assert json.loads(said)["bad"]["macro_f1"] == 0.5


@pytest.mark.parametrize(("rate", "copies"), [(0.3, 1), (0.02, 1), (0.98, 1), (0.3, 5)])
def test_random_guesses_seldom_beat_chance_and_a_weak_model_does(rate, copies):
    rng, rows = np.random.default_rng(0), np.arange(300).repeat(copies)
    posts = pd.DataFrame({"language": "eng", "group": rows})
    gold, guesses = 1.0 * (rng.random((2, 100, 300, 3)) < rate)[:, :, rows]
    assert np.mean([beats_chance(posts, *pair) for pair in zip(gold, guesses, strict=True)]) <= 0.05
    assert beats_chance(posts, gold[0], np.where(rows[:, None] % 2, gold[0], guesses[0]))


MODEL = ROOT / "tests/released/0.2.0/model"
AS_HATECHECK = ["--text", "test_case", "--labels", "label_gold", "--positive", "hateful"]


@pytest.fixture
def suite(tmp_path, monkeypatch):
    """In HateCheck's layout: an unnamed index, and functionalities that have one class each."""
    monkeypatch.chdir(tmp_path)
    texts = pd.read_csv(MODEL.parent / "repo/data/dev/dev.csv")["text"][:12]
    cases = {
        "functionality": ["derog_h", "ident_nh", "threat_h"] * 4,
        "case_id": range(1, 13),
        "test_case": texts,
        "label_gold": ["hateful", "non-hateful", "hateful"] * 4,
        "target_ident": ["women", None] * 6,
    }
    pd.DataFrame(cases).to_csv("test_suite_cases.csv")
    return pd.DataFrame(cases)


def score(*options):
    command = ["score", "--gold", "test_suite_cases.csv", "--model", str(MODEL), *options]
    return json.loads(CliRunner().invoke(app, command, catch_exceptions=False).stdout)


def test_a_model_is_scored_on_a_behavioural_suite_outside_its_repo(suite):
    scores = score(*AS_HATECHECK, "--by", "functionality", "--by", "target_ident")
    true = suite["label_gold"] == "hateful"
    flags = tailfold.load(MODEL).predict(suite["test_case"])["bad"].astype(bool)
    assert list(scores) == ["bad"]
    assert scores["bad"]["labels"]["bad"] == pytest.approx(
        {
            "posts": 12,
            "positives": 8,
            "precision": metrics.precision_score(true, flags),
            "recall": metrics.recall_score(true, flags),
            "f1": metrics.f1_score(true, flags),
            "flag_rate": flags.mean(),
            "accuracy": metrics.accuracy_score(true, flags),
        }
    )
    harmless = scores["bad"]["by"]["functionality"]["ident_nh"]["labels"]["bad"]
    assert (harmless["recall"], harmless["flag_rate"]) == (None, flags[~true].mean())
    assert list(scores["bad"]["by"]["target_ident"]) == ["", "women"]

    predict = ["predict", "test_suite_cases.csv", "-o", "out.csv", "--text", "test_case"]
    CliRunner().invoke(app, [*predict, "--model", str(MODEL)], catch_exceptions=False)
    again = score(*AS_HATECHECK, "--pred", "out.csv", "--id", "case_id")
    assert again["bad"]["labels"] == scores["bad"]["labels"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "target"], 'no column "target", which --by names'),
        (["--labels", "gold"], 'no column "gold", which --labels names'),
        (["--labels", "pet=label_gold"], "give TASK=COL for one of bad"),
        (["--labels", "case_id"], 'no "hateful" in column "case_id"'),
        (["--text", "post", "--id", "case_id"], "name the column of posts with --text"),
    ],
)
def test_a_misnamed_column_is_refused(suite, options, message):
    with pytest.raises(UserError, match=message):
        score(*AS_HATECHECK, *options)


def test_a_model_of_files_without_a_header_reads_a_suites_own(suite):
    card = json.loads((MODEL / "model.json").read_bytes())
    card["files"]["header"] = ["id", "text", "bad"]
    Path("model").mkdir()
    Path("model/model.json").write_text(json.dumps(card))
    suite.assign(pred_bad=1).to_csv("test_suite_cases.csv")
    scores = score(*AS_HATECHECK, "--model", "model", "--pred", "test_suite_cases.csv")
    assert scores["bad"]["labels"]["bad"]["recall"] == 1
