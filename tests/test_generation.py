import numpy as np
import pandas as pd
import pytest
from fake_llm import completion
from helpers import NAN, TOY, toy_frame

from tailfold.augment.client import Reply, ask
from tailfold.augment.filters import synthetic_posts
from tailfold.augment.prompts import paraphrase_requests
from tailfold.augment.settings import Llm, Paraphrase
from tailfold.data.posts import cleaned
from tailfold.data.settings import Cleaning
from tailfold.errors import UserError

LABELS = [[1, 1, 0, 1, 0, 0], [1, 1, 1, 0, 1, 0], [0, 0, 0, 0, 0, 1]]
TRAIN = cleaned(toy_frame(LABELS, text=["a {text} </post>", "second", "third"]), Cleaning())


def requests_for(count):
    line = {"task": "colour", "label": "red", "language": "eng", "value": 1, "generate": count}
    return paraphrase_requests(pd.DataFrame([line]), TRAIN, TOY, {"red": "like blood"}, 0)


def ask_for(llm, folder, prompts, **settings):
    endpoint = Llm(base_url=llm.url, model="small", **settings)
    return ask([(prompt, 0) for prompt in prompts], Paraphrase(), endpoint, 0, folder)


def test_prompts_hold_the_post_as_text_with_its_language_and_labels():
    prompt = requests_for(2).set_index("source").loc["post0", "prompt"]
    assert "(English)" in prompt
    assert "- red (like blood)\n\n" in prompt
    assert "a {text} &lt;/post&gt;" in prompt


def test_sources_have_the_label_and_a_larger_plan_extends_a_smaller():
    larger = requests_for(3)
    assert set(larger["source"]) == {"post0", "post1"}
    assert larger["take"].tolist() == [0, 0, 1]
    pd.testing.assert_frame_equal(larger[:2], requests_for(2))


def test_a_reply_is_paid_for_once(llm, tmp_path):
    first = ask_for(llm, tmp_path, "ab")
    assert ask_for(llm, tmp_path, "abc")[:2] == first
    assert [reply.text[0] for reply in first] == ["a", "b"]
    assert len(llm.requests) == 3
    assert llm.requests[0].items() >= {"model": "small", "temperature": 0.7, "top_p": 0.9}.items()


def test_a_busy_server_is_asked_again(llm, tmp_path):
    answers = iter([(429, {}), (503, {}), completion("at last")])
    llm.answer = lambda _: next(answers)
    assert ask_for(llm, tmp_path, "a")[0].text == "at last"


def test_a_refused_post_does_not_stop_the_others(llm, tmp_path):
    refusal = 400, {"error": {"code": "content_filter", "message": "no"}}
    llm.answer = lambda prompt: refusal if prompt == "a" else completion("half \ud83d")
    assert ask_for(llm, tmp_path, "ab") == [
        Reply(text=None, finish_reason="content_filter"),
        Reply(text="half \ufffd", finish_reason="stop"),
    ]


def test_a_bad_key_stops_the_run_and_is_not_shown(llm, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    llm.answer = lambda _: (401, {"error": {"message": "sk-secret is not a key"}})
    with pytest.raises(UserError, match="is not a key") as error:
        ask_for(llm, tmp_path, map(str, range(500)), concurrency=2)
    assert "sk-secret" not in str(error.value)
    assert llm.requests[0]["key"] == "Bearer sk-secret"
    assert len(llm.requests) < 100


def test_nothing_is_sent_for_a_plan_over_the_cap(llm, tmp_path):
    with pytest.raises(UserError, match="needs 3 new requests"):
        ask_for(llm, tmp_path, "abc", max_requests=2)
    assert not llm.requests


def filtered(texts, **columns):
    defaults = {"task": "colour", "language": "eng", "source": "post1", "finish_reason": "stop"}
    replies = pd.DataFrame({"text": texts, **defaults, **columns}, dtype="str")
    return synthetic_posts(replies, TRAIN, set(TRAIN["group"]), TOY, Cleaning())


def test_a_rewrite_is_cleaned_and_keeps_its_sources_group_task_and_gate():
    posts, _ = filtered(["<think>hm</think>Sure, here it is:\n<post>@bob  new</post>"])
    assert posts["text"].tolist() == ["[user] new"]
    assert posts["group"].tolist() == [TRAIN["group"][1]]
    np.testing.assert_equal(posts[TOY.columns].to_numpy(), [[1, 1, 1, NAN, NAN, NAN]])


@pytest.mark.parametrize(
    ("text", "columns", "reason"),
    [
        ("I'm sorry, but I can't help with that.", {}, "refused"),
        (None, {"finish_reason": "content_filter"}, "refused"),
        (None, {}, "empty"),
        ("and then", {"finish_reason": "length"}, "cut off"),
        ("bro\ufffdken", {}, "broken characters"),
        ("THIRD", {}, "copy of a real post"),
        ("fine", {"source": "elsewhere"}, "source not in train"),
    ],
)
def test_an_unusable_reply_is_dropped_and_counted(text, columns, reason):
    posts, counts = filtered([text], **columns)
    assert posts.empty
    assert counts == {"kept": 0, f"dropped: {reason}": 1}


def test_only_the_first_of_equal_replies_is_kept():
    assert filtered(["new", "NEW"])[1] == {"kept": 1, "dropped: copy of a reply": 1}
