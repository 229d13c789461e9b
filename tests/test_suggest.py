"""Which posts are suggested, and which labels are doubted."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import NAN, TOY, sentences, toy_frame

from tailfold.data.reading import read_posts
from tailfold.data.settings import PLAIN
from tailfold.loop import picking
from tailfold.loop.doubts import doubtful_table
from tailfold.model.writing import write_csv
from tailfold.tasks import Tasks, TaskSettings

TWO = Tasks({"tone": TaskSettings(kind="multilabel", labels=["rude", "rare"])})


def frame(texts, rude=0.5, rare=0.0, language="en"):
    columns = {"language": language, "tone:rude": rude, "tone:rare": rare}
    return pd.DataFrame({"text": texts} | columns)


def pick(pool, count, labelled=(), chunk=10**6):
    chunks = (pool[at : at + chunk] for at in range(0, len(pool), chunk))
    labelled = frame(pd.Series(labelled, dtype="str"), 0.0)
    return picking.pick(chunks, labelled, TWO, count, Counter())


def test_uncertain_posts_are_picked_for_every_language_and_label():
    pool = frame(sentences(1000), rude=0.001, rare=0.0001, language=["en"] * 900 + ["tr"] * 100)
    pool.loc[:499, "tone:rude"], pool.loc[500:509, "tone:rare"] = 0.5, 0.05
    pool.loc[900:909, "tone:rude"], pool.loc[910:919, "tone:rare"] = 0.8, 0.01
    places = np.digitize(pick(pool, 40).index, [500, 510, 900, 910, 920])
    assert Counter(places.tolist()) == {0: 10, 1: 10, 3: 10, 4: 10}


def test_neither_labelled_posts_nor_copies_crowd_out_the_rest(monkeypatch):
    monkeypatch.setattr(picking, "_WAITING", 200)
    viral, *known = sentences(201, seed=1)
    copies = [f"RT @bob{n}: {viral} {word}" for n, word in enumerate(sentences(300, words=1))]
    known_again = [f"{text.upper()}!" for text in known[:100]] + [f"{t} lol" for t in known[100:]]
    pool = frame([*copies, *known_again, *sentences(100, seed=2)], [0.5] * 500 + [0.001] * 100)
    picks = pick(pool, 20, known, chunk=100).index
    assert ((picks < 300).sum(), (picks >= 500).sum()) == (1, 19)


def test_a_pool_in_chunks_gives_the_same_picks(monkeypatch):
    monkeypatch.setattr(picking, "_WAITING", 100)
    rng = np.random.default_rng(0)
    languages = rng.choice(["en", "tr", "de"], 2000, p=[0.8, 0.19, 0.01])
    pool = frame(sentences(2000), rng.random(2000), rng.random(2000) ** 9, languages)
    assert pick(pool, 12, chunk=70).index.tolist() == pick(pool, 12).index.tolist()


def test_picks_cover_the_subjects_that_no_labelled_post_does():
    subjects = sentences(7, seed=3, words=4)
    texts = [f"{subjects[n // 5]} {own}" for n, own in enumerate(sentences(35, words=8))]
    picks = pick(frame(texts[:30]), 6, [f"{subjects[6]} and more"]).index
    assert sorted(picks // 5) == list(range(6))
    assert pick(frame(texts[2:7]), 1, [subjects[0]] * 9).index[0] >= 3


def test_doubts_are_ranked_and_spare_the_usual_posts_of_a_rare_label():
    labels, probabilities = zip(
        ([1, 1, 0, 1, 0, 0], [0.9, 0.3, 0.1, 0.4, 0.3, 0.3]),  # red is rare; cat is the likeliest
        ([0, 0, 0, 1, 0, 0], [0.8, 0.9, 0.9, 0.9, 0.1, 0.0]),  # nothing counts under its gate
        ([1, 1, 0, 1, 0, 0], [0.9, 0.01, 0.7, 0.9, 0.1, 0.0]),
        ([NAN, NAN, NAN, 1, 0, 0], [0.9, 0.9, 0.9, 0.1, 0.0, 0.9]),
        ([1, 0, 0, 0, 1, 0], [NAN] * 6),
        strict=True,
    )
    table = doubtful_table(toy_frame(labels), np.array(probabilities), TOY, PLAIN)
    assert table[["id", "doubt", "doubtful", "bad", "pet"]].to_numpy().tolist() == [
        ["post2", 0.99, "red, blue", "1", "cat"],
        ["post3", 0.9, "cat", "", "cat"],
        ["post1", 0.8, "bad", "0", "cat"],
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "binary", "labels": ["a"], "column": "c", "positive": ["0"], "negative": ["1"]},
        {"kind": "multilabel", "labels": ["a", "b"], "cutoff": 3},
        {"kind": "multilabel", "labels": ["a", "b"], "cutoff": 0.5},
        {"kind": "multilabel", "labels": ["a", "b"], "column": "c", "separator": ";"},
    ],
)
def test_the_doubtful_table_reads_back_with_the_same_labels(settings, tmp_path):
    tasks = Tasks({"task": TaskSettings(**settings)})
    labels = np.array([[1, 1], [0, 0], [1, 0]], np.float32)[:, : len(tasks.columns)]
    posts = pd.DataFrame({"id": ["007", "-a", "c"], "language": "en", "text": ["=1+1", "ş", "x"]})
    train = tasks.with_labels(posts.assign(key="0"), labels)
    table = doubtful_table(train, 1 - labels, tasks, PLAIN)
    write_csv(path := tmp_path / "doubtful.csv", table)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf") and "'=1+1" in path.read_text("utf-8")
    read = read_posts(path, tasks).reset_index(drop=True)
    pd.testing.assert_frame_equal(read, tasks.with_labels(posts, labels))
