"""metrics/report.html, in a browser, and what it is made from."""

import json
import os
import re
import shutil
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import TOY, sentences, toy_frame
from scipy.special import expit
from scipy.stats import binomtest
from sklearn import metrics

from tailfold.data.reading import read_split
from tailfold.ensemble.decision import Decision
from tailfold.ensemble.judging import contributions
from tailfold.ensemble.settings import Ensemble
from tailfold.ensemble.voting import Voter, Votes
from tailfold.evaluation.heatmap import _ticks, draw_heatmap
from tailfold.evaluation.learning import learning_curve
from tailfold.evaluation.operating import PROBABILITY, OperatingPoint, precision_recall_curve
from tailfold.evaluation.report.decisions import label_decisions
from tailfold.evaluation.report.findings import suspects
from tailfold.evaluation.report.page import _published
from tailfold.evaluation.scores import PREDICTED
from tailfold.progress import progress
from tailfold.stages.probe import PROBE
from tailfold.tasks import Tasks, TaskSettings

ONE = Tasks({"y": TaskSettings(kind="binary", labels=["y"])})
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
HOSTILE = "</blockquote><img src=x onerror=alert(1)><script>alert(1)</script>"
# The page's own policy allows no script, so the test's looks in from a frame around it.
FRAME = """<iframe src="metrics/report.html" width="360"></iframe><script>onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  const posts = all("blockquote"), hidden = posts.every(post => !post.checkVisibility());
  all("details").forEach(each => each.open = true);
  const direction = words =>
    getComputedStyle(posts.find(post => post.textContent.includes(words))).direction;
  document.title = [hidden, posts.every(post => post.checkVisibility()), direction("كلب"),
    direction("<script>"), all("script").length, all("img").map(each => each.naturalWidth > 0),
    page.documentElement.scrollWidth <= 360];
}</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_planted_wrong_labels_are_listed_as_folded_text_in_their_own_direction(fresh):
    for language, text in [("eng", f"vermin filth {HOSTILE}"), ("arb", "كلب خائن قذر حقير")]:
        copies = [
            {"id": f"x{n}", "text": f"{text} {own}", "polarization": int(n > 0)}
            for n, own in enumerate(sentences(40, words=9))
        ]
        fresh.edit_table(
            f"train/{language}.csv", lambda t, c=copies: pd.concat([t, pd.DataFrame(c)])
        )
    fresh.run_here()
    report = (fresh.path / "metrics/report.html").read_text("utf-8")
    assert len(re.findall(r"<bdi>x0</bdi> \(\w+\) is labelled not", report)) == 2
    assert f"{fresh.scores['dev']['polarization']['macro_f1']:.3f}" in report
    assert not re.search(r'(src|href)="(?!data:|#)', report)
    assert "PolaFusion" not in report
    assert re.findall('<h2 id="(.+?)"', report)[:4] == ["decision", "words", "evasion", "learning"]
    assert "<bdi>vermin</bdi> <small>39/40</small>" in report
    assert not [
        name for name, text in fresh.bytes_of("metrics/*.json").items() if b"vermin" in text
    ]
    padding = json.loads((fresh.path / "metrics/audit.json").read_text())["padding"]
    assert f"<td>{padding['flagged']} of {padding['trials']}</tr>" in report

    (fresh.path / "frame.html").write_text(FRAME, "utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--allow-file-access-from-files", f"--user-data-dir={fresh.path / 'browser'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *flags, "--dump-dom", (fresh.path / "frame.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "<title>true,true,rtl,ltr,0,true,true,true</title>" in page


def test_published_scores_stand_beside_polars_and_are_the_leaderboards(published, polar_tasks):
    test = read_split(published / "polar", "test", polar_tasks)
    test = test.join(test[polar_tasks.columns].add_prefix(PREDICTED))
    assert not _published(test[1:], polar_tasks)
    ours = _published(test, polar_tasks)
    assert ours["This run"]["polarization"] == 1
    means = (
        pd.read_csv(published / "leaderboard.csv").groupby(["team", "subtask"])["macro_f1"].mean()
    )
    for team in ("PolaFusion", "SMASH"):
        assert list(ours[team].values()) == pytest.approx(means[team].tolist(), abs=0.00051)


def test_a_post_is_doubted_only_on_a_label_that_the_model_knows():
    rng = np.random.default_rng(0)
    bad, red, blue = rng.random(1000) < 0.4, np.arange(1000) < 8, rng.random(1000) < 0.05
    bad |= red | blue
    train = toy_frame(np.column_stack([bad, red, blue, *[np.full(1000, np.nan)] * 3]))
    # Sure of the first label, unsure of one with eight positives, and guessing at the third.
    log_odds = np.column_stack(
        [6 * bad - 3, 3 * red - 5, rng.normal(-3, 1, 1000), *np.zeros((3, 1000))]
    )
    train.loc[flipped := np.flatnonzero(~bad)[:3], "bad:bad"] = 1
    found = suspects(train, expit(log_odds), TOY)
    assert (sorted(found["row"]), set(found["label"])) == (flipped.tolist(), {"bad"})


def decided(truth, probability, **columns):
    """Posts of the task ONE, flagged from 0.5."""
    names = np.arange(len(truth)).astype(str)
    labels = {"y:y": truth * 1.0, PREDICTED + "y:y": (probability >= 0.5) * 1}
    about = {"split": "oof", "language": "eng", "key": names, "group": names, "real": True}
    return pd.DataFrame(about | labels | {PROBABILITY + "y:y": probability} | columns)


def test_the_operating_point_and_its_curve_are_scikit_learns():
    rng = np.random.default_rng(0)
    probability = rng.random(500).round(2)
    truth = rng.random(500) < probability
    posts = decided(np.append(truth, np.nan), np.append(probability, 0.9))
    point = OperatingPoint.of(posts, "y:y")
    counts = metrics.confusion_matrix(truth, probability >= 0.5).ravel().tolist()
    assert [point.passed, point.false_alarms, point.missed, point.caught] == counts
    wilson = binomtest(point.caught, truth.sum()).proportion_ci(method="wilson")
    assert point.recall[1:] == pytest.approx(wilson, abs=1e-4)
    weights = np.where(truth, 0.01 / truth.mean(), 0.99 / (~truth).mean())
    rare = metrics.precision_score(truth, probability >= 0.5, sample_weight=weights)
    assert point.precision_at(0.01) == pytest.approx(rare)
    # Copies are no further evidence.
    copied = OperatingPoint.of(pd.concat([posts] * 9), "y:y")
    assert copied.precision == pytest.approx(point.precision)

    theirs = np.column_stack(metrics.precision_recall_curve(truth, probability)[:2]).round(6)
    ours = precision_recall_curve(posts, "y:y")[["precision", "recall"]].to_numpy().round(6)
    assert len(ours) > 50 and ours[-1, 1] == 1
    assert set(map(tuple, ours)) <= set(map(tuple, theirs))


@pytest.mark.parametrize(
    ("verdict", "positives", "caught", "false_alarms"),
    [
        ("act", 300, 200, 4),
        ("review", 20, 15, 0),  # every flag is right, but they are few
        ("noisy", 100, 80, 160),
        ("chance", 950, 475, 25),  # precise only because nearly all posts are positive
        ("silent", 100, 0, 0),
        ("few", 9, 9, 0),
        ("few", 0, 0, 5),
    ],
)
def test_a_labels_verdict(verdict, positives, caught, false_alarms):
    rows = np.arange(1000)
    posts = decided(rows < positives, 1.0 * ((rows < caught) | (rows >= 1000 - false_alarms)))
    cuts = {"y:y": {"*": 0.5}}
    decision = Decision(voters=[], stacker=None, gate="hard", forced=[], thresholds=cuts)
    assert label_decisions(posts, "oof", decision, ONE)[0].verdict == verdict


def test_only_a_member_that_does_harm_is_beyond_the_noise():
    rng = np.random.default_rng(0)
    truth = rng.random(600) < 0.4
    good = expit(3 * truth - 1.5 + rng.normal(size=600))
    for other, harms in [(rng.random(600), True), (good + rng.normal(0, 0.01, 600), False)]:
        voters = [Voter(name=name, models=1) for name in "ab"]
        votes = Votes(voters, np.stack([good, other.clip(0, 1)])[..., None], np.full(600, "eng"))
        settings = Ensemble(combine="vote", tuning="per_label")
        table = contributions(settings, votes, decided(truth, good), ONE, 2, 0)
        assert (table["adds"] + table["margin"] < 0).tolist() == [False, harms]


@pytest.mark.parametrize(("insults", "rises"), [(1, False), (150, True)])
def test_the_learning_curve_rises_while_there_are_words_left_to_learn(insults, rises):
    rng = np.random.default_rng(0)
    truth, words = rng.random(900) < 0.5, sentences(1, seed=1, words=4 * insults)[0].split()
    words = rng.choice(sorted(words, key=len)[-insults:], 900)
    pairs = zip(sentences(900, words=3), np.where(truth, words, sentences(900, 2, 1)), strict=True)
    posts = decided(truth, truth, text=list(map(" ".join, pairs)))
    curve = learning_curve(PROBE, posts, ONE, 0)
    assert curve["posts"].tolist() == pytest.approx([75, 150, 300, 600], abs=2)
    last = curve.iloc[-1]
    assert last["low"] > 0.03 if rises else last["high"] < 0.01 and last["macro_f1"] > 0.97


def test_labels_in_any_script_can_be_told_apart_in_a_plot(tmp_path):
    labels = ["무례", "광고", "كراهية", "नफ़रत", "ጥላቻ", "😡", "$a$", "a\nb", "long " * 60]
    assert _ticks(labels)[:3] == ["MuLye", "GwangGo", "كراهية"]
    assert _ticks(["他", "她"]) == ["1. Ta", "2. Ta"]
    table = pd.DataFrame({"task": "t", "label": labels, "language": "kor", "f1": 0.5})
    with warnings.catch_warnings(action="error"):
        draw_heatmap(table, "f1", "F1", tmp_path / "f1.png")


def test_quick_work_draws_no_progress_bar(capsys):
    with progress("work", 5) as bar:
        bar.update(5)
    assert capsys.readouterr().err == ""


def test_the_annotators_agreement_stands_beside_the_score(fresh):
    def twice(posts):
        second = posts.assign(annotator="b")
        second.loc[:9, "polarization"] = 1 - posts["polarization"][:10].astype(int)
        return pd.concat([posts.assign(annotator="a"), second])

    fresh.edit_table("train/eng.csv", twice)
    fresh.run_here()
    alpha = json.loads((fresh.path / "build/agreement.json").read_text())["polarization"]["alpha"]
    assert 0.7 < alpha < 0.9
    assert f"{alpha:.3f} <small>(120 posts)" in (fresh.path / "metrics/report.html").read_text()
    assert fresh.count("train", "with a tied vote on polarization, taken as unknown") == 10
