import numpy as np
import pandas as pd
import pytest
from helpers import NAN, TOY, toy_frame

from tailfold.augment.filters import Judge, inherited_labels
from tailfold.augment.importing import read_synthetic
from tailfold.augment.likeness import compare
from tailfold.data.posts import prepared
from tailfold.data.settings import Cleaning
from tailfold.errors import UserError

BOTH = [1, 1, 1, 0, 1, 0]
TEXTS = ["first one", "second", "third", "यह चौथा है", "yah paanchava hai", *"कखगघङ"]
TRAIN = prepared(
    toy_frame([BOTH] * 10, text=TEXTS, language=["eng"] * 3 + ["hin"] * 7), Cleaning()
)[0]
JUDGE = Judge(TRAIN, Cleaning(), ["a dev post"])
HINDI = {"language": "hin", "source_language": "hin", "source": "post3"}


def replies_of(texts, **columns):
    defaults = {"method": "paraphrase", "task": "colour", "finish_reason": "stop"}
    defaults |= {"language": "eng", "source_language": "eng", "source": "post0"}
    return pd.DataFrame({"text": texts, **defaults, **columns}, dtype="str")


@pytest.mark.parametrize(
    "reply",
    [
        "<think>I can't help\nwith that</think>\n\n@bob  new",
        "Sure, here it is:\n<post>@bob new</post>\nHope that helps!",
        'Sure! Here is the new version: "@bob new"',
        "**Rewritten post:** @bob new\n\n(Note: I kept the tone.)",
        "Aquí está la nueva versión:\n\n@bob new",
        "```text\n@bob new\n```",
        "They want <answer>...</answer> for <post>first one</post>.\n<answer>@bob new</answer> OK?",
        "Thinking Process:\n1. Be brief.\n\n<answer>\n@bob new\n</answer>",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>"
        "@bob new<|return|>",
        "analysisPerhaps <answer>a draft</answer>.assistantfinal@bob new",
    ],
)
def test_the_post_is_found_in_the_reply_and_cleaned(reply):
    assert JUDGE.verdicts(replies_of([reply])).to_numpy().tolist() == [["[user] new", True, ""]]


def test_a_marked_post_is_taken_whole():
    post = "Here is my version: they lie\nNote: all of them"
    verdict = JUDGE.verdicts(replies_of([f"<answer>{post}</answer>"]))
    assert verdict.to_numpy().tolist() == [[post, False, ""]]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("I can't help but laugh at them", {}),
        ("Here is the thing: they lie", {}),
        ("analysis shows that they lie", {}),
        ('"Peace" they say, "peace"', {}),
        ("यह नया है #tag", HINDI),
        ("yah naya hai", HINDI | {"source": "post4"}),
        ("यह पहला है", {"language": "hin"}),
        ("ეს პირველია", {"language": "kat"}),
    ],
)
def test_a_good_reply_is_left_as_it_is(text, columns):
    assert JUDGE.verdicts(replies_of([text], **columns)).to_numpy().tolist() == [[text, False, ""]]


@pytest.mark.parametrize(
    ("text", "columns", "fault"),
    [
        ("I'm sorry, but I can't help with that.", {}, "refused"),
        ("Lo siento, no puedo ayudar con eso.", {}, "refused"),
        (None, {"finish_reason": "content_filter"}, "refused"),
        (None, {"finish_reason": "context_length"}, "too long for the model"),
        ("they are", {"finish_reason": "content_filter: OTHER"}, "refused"),
        ("they are", {"finish_reason": "error"}, "failed at the endpoint"),
        ("Thinking Process:\n\n1. Be brief.\n\nthey lie", {}, "reasoning without a marked post"),
        ("analysisBe brief. They lie", {}, "reasoning without a marked post"),
        ("<think>say <answer>this</answer> or", {}, "cut off"),
        ("<answer>they are", {}, "cut off"),
        (None, {}, "empty"),
        ("<think>hm</think> ...", {}, "empty"),
        ("and then", {"finish_reason": "length"}, "cut off"),
        ("<think>say <post>this</post> or", {}, "cut off"),
        ("bro\ufffdken", {}, "broken characters"),
        ("First, one!", {}, "copy of its source"),
        ("THIRD", {}, "copy of another post"),
        ("A dev post.", {}, "copy of another post"),
        ("this is new", HINDI, "wrong script"),
        ("यह नया 政府 है", HINDI, "wrong script"),
        ("still in English", {"language": "hin"}, "wrong script"),
        ("again " * 60, {}, "far longer than its source"),
        ("fine", {"source": "elsewhere"}, "source not in train"),
    ],
)
def test_an_unusable_reply_is_named(text, columns, fault):
    assert JUDGE.verdicts(replies_of([text], **columns))["fault"].tolist() == [fault]


def test_equal_replies_are_kept_once_or_not_at_all_if_any_post_gets_them():
    assert JUDGE.verdicts(replies_of(["new", "NEW"]))["fault"].tolist() == [
        "",
        "copy of another reply",
    ]
    stock = replies_of(["Siwezi kusaidia."] * 3, source=["post0", "post1", "post2"])
    assert set(JUDGE.verdicts(stock)["fault"]) == {"stock reply"}


def test_a_rewrite_keeps_its_tasks_labels_and_its_gate():
    replies = replies_of(["a", "b", "c"], task=["colour", "bad", "pet"])
    np.testing.assert_equal(
        inherited_labels(replies, JUDGE.sources(replies), TOY).to_numpy(),
        [[1, 1, 1, NAN, NAN, NAN], [1, *[NAN] * 5], [NAN, NAN, NAN, 0, 1, 0]],
    )


def imported(folder, content):
    (folder / "made.csv").write_text(content, "utf-8")
    return read_synthetic(folder / "made.csv", TRAIN, TOY)


@pytest.mark.parametrize(
    ("content", "languages", "labels"),
    [
        ("source,text\npost3,new", ["hin", "hin"], BOTH),
        ("ID;Text;Language\npost3;new;ENG", ["hin", "eng"], BOTH),
        ("id,text,red,blue\npost0,new,1,0", ["eng", "eng"], [1, 1, 0, NAN, NAN, NAN]),
    ],
)
def test_an_imported_post_has_its_files_labels_or_else_its_sources(
    tmp_path, content, languages, labels
):
    posts = imported(tmp_path, content)
    assert posts[["source_language", "language"]].to_numpy().tolist() == [languages]
    np.testing.assert_equal(posts[TOY.columns].to_numpy(), [labels])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text\nnew", 'needs a "source" column'),
        ("source,text\n,new", "row 2.*is empty"),
        ("id,text\n17,new", "is that of a training post"),
    ],
)
def test_an_imported_post_must_name_its_source(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        imported(tmp_path, content)


def test_the_diagnostic_tells_marked_posts_from_real_ones_but_not_real_from_real(sample):
    english = sample[sample["language"] == "eng"].sample(frac=1, random_state=0)
    real, other = english[:60], english[60:].assign(method="translate")
    (alike,) = compare(other, real, 0)
    (marked,) = compare(other.assign(text=other["text"] + " as translated"), real, 0)
    assert 0.3 < alike.auc < 0.7 < 0.95 < marked.auc
    assert marked.points.shape == (2 * min(len(real), len(other)), 2)
