"""metrics/report.html, in a browser."""

import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from helpers import TOY, sentences, toy_frame
from scipy.special import expit

from tailfold.data.reading import read_split
from tailfold.evaluation.report.findings import suspects
from tailfold.evaluation.report.page import _published
from tailfold.evaluation.scores import PREDICTED

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
HOSTILE = "</blockquote><img src=x onerror=alert(1)><script>alert(1)</script>"
# The page's own policy allows no script, so the test's looks in from a frame around it.
FRAME = """<iframe src="metrics/report.html" width="900"></iframe><script>onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  const posts = all("blockquote"), hidden = posts.every(post => !post.checkVisibility());
  all("details").forEach(each => each.open = true);
  const direction = words =>
    getComputedStyle(posts.find(post => post.textContent.includes(words))).direction;
  document.title = [hidden, posts.every(post => post.checkVisibility()), direction("كلب"),
    direction("<script>"), all("script").length, all("img").map(each => each.naturalWidth > 0)];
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
    assert not re.search(r'(src|href)="(?!data:)', report)
    assert "PolaFusion" not in report

    (fresh.path / "frame.html").write_text(FRAME, "utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--allow-file-access-from-files", f"--user-data-dir={fresh.path / 'browser'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *flags, "--dump-dom", (fresh.path / "frame.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "<title>true,true,rtl,ltr,0,true,true</title>" in page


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
