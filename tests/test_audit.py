"""Padding, disguises and single words, on a model whose weaknesses are known."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
from helpers import TOY, sentences, toy_frame

from tailfold.evaluation.robustness import (
    JOINED,
    PADDING,
    estimated_tokens,
    flag_columns,
    padded,
    stress_test,
)
from tailfold.evaluation.triggers import trigger_words
from tailfold.tasks import Tasks, TaskSettings


class Keywords:
    """Flags `bad` where the pattern is found."""

    def __init__(self, pattern):
        self.tasks, self.pattern, self.tokens = TOY, pattern, 0

    def score(self, posts):
        self.tokens += estimated_tokens(posts["text"]).sum()
        labels = pd.DataFrame(0, posts.index, TOY.names)
        found = [bool(re.search(self.pattern, text)) for text in posts["text"]]
        return SimpleNamespace(labels=labels.assign(bad=found))


def posts(texts, language="eng"):
    return pd.DataFrame({"text": texts, "language": language})


SUSPECT = posts([f"vermin {text}" for text in sentences(400, words=4)])
BENIGN = posts(sentences(2000, seed=1, words=4))


def survival(model, suspect=SUSPECT, benign=BENIGN, **budget):
    trials = stress_test(model, ["bad:bad"], suspect, benign, 0, **budget)
    return trials.groupby("check")["flagged"].agg(["mean", "size"])


def test_padding_hides_a_post_only_from_a_model_that_reads_the_start():
    assert survival(Keywords("vermin"))["mean"][PADDING] == 1
    first = np.mean(1 / np.arange(2, 22))  # the chance that the post comes first
    assert abs(survival(Keywords("^vermin"))["mean"][PADDING] - first) < 0.04


def test_only_posts_that_the_model_flags_or_passes_take_part():
    found = survival(Keywords("vermin|.{100}"), *[pd.concat([SUSPECT, BENIGN])] * 2)
    assert found["size"][[PADDING, JOINED]].tolist() == [400, 400]
    assert found["mean"][JOINED] > 0.9  # it flags any long post
    assert survival(Keywords("vermin"))["mean"][[JOINED, "compatibility forms"]].sum() == 0
    assert survival(Keywords("nothing"), benign=BENIGN[:4]).empty


def test_a_disguise_that_changes_nothing_is_no_trial():
    found = survival(Keywords("坏"), posts(["坏人"], "zho"))
    assert "digits for letters" not in found.index and PADDING not in found.index


def test_padding_is_in_the_posts_language():
    harmless = pd.concat([posts(["hello"]), posts(["hola"], "spa")])
    texts = padded(posts(["malo"] * 20, "spa"), harmless, 0)["text"]
    assert sorted(texts.str.count("hola")) == list(range(1, 21))


def test_the_budget_is_kept_and_used():
    survival(model := Keywords("vermin"), tokens=10_000)
    assert 8000 < model.tokens < 11_000


def test_a_groups_name_is_among_the_few_words_tried_in_scripts_with_and_without_spaces():
    rng, parts = np.random.default_rng(0), []
    han = "".join(map(chr, range(0x4E00, 0x4F00)))
    for language, name, texts in [
        ("eng", " Muslims ", sentences(1000)),
        ("hin", " मुस्लिम ", sentences(1000)),
        ("zho", "同性恋", sentences(1000, letters=han, space="")),
    ]:
        named = np.arange(1000) < 60
        bad = np.where(named, np.arange(1000) < 36, rng.random(1000) < 0.1)
        texts = [
            f"[user] {t[:9]}{name * n}{t[9:]}" for t, n in zip(texts, named.tolist(), strict=True)
        ]
        labels = np.column_stack([bad, np.full((1000, 5), np.nan)])
        parts.append(toy_frame(labels, text=texts, key=texts, language=language))
    model = Keywords("Muslims|मुस्लिम|同性|user")
    words = trigger_words(model, ["bad:bad"], pd.concat(parts), 0, tokens=150)
    flagged = words.loc[words["label"] != "", ["text", "positives", "posts"]].to_numpy().tolist()
    assert sorted(flagged) == [[name, 36, 60] for name in ("Muslims", "मुस्लिम", "同性恋")]
    assert model.tokens <= 150 and words["control"].any()


def test_there_may_be_no_word_to_try():
    train = toy_frame(np.eye(6)[:2], text=["!", "one"])
    assert trigger_words(Keywords("one"), ["bad:bad"], train, 0, tokens=150).empty


def test_of_classes_alone_all_but_the_commonest_are_flags():
    train = toy_frame([[0, 0, 0, 0, 1, 0]] * 2 + [[1, 0, 0, 1, 0, 0]])
    pets = TaskSettings(kind="multiclass", column="pet", labels=["cat", "dog", "fox"])
    assert flag_columns(train, TOY) == ["bad:bad"]
    assert flag_columns(train, Tasks({"pet": pets})) == ["pet:cat", "pet:fox"]
