"""The LLM client, against a server that injects faults."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fake_llm import completion, failure, near_copy
from helpers import ask_for

from tailfold.augment import endpoint
from tailfold.augment.endpoint import Reply
from tailfold.errors import UserError

KEY = "sk-very-secret"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the client would have waited."""
    seconds, wait = [], endpoint._wait
    monkeypatch.setattr(endpoint, "_wait", lambda *args: seconds.append(wait(*args)) or 0)
    return seconds


def test_a_reply_is_paid_for_once(llm, tmp_path):
    first = ask_for(llm.url, tmp_path, "ab")
    assert ask_for(llm.url, tmp_path, "abc", concurrency=1)[:2] == first
    assert [reply.text[0] for reply in first] == ["a", "b"]
    assert len(llm.requests) == 3


def test_two_experiments_at_once_pay_once(llm, tmp_path):
    llm.answer = lambda prompt: threading.Event().wait(0.02) or near_copy(prompt)
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(lambda _: ask_for(llm.url, tmp_path, range(100)), range(2))
    assert one == other
    assert len(llm.requests) == 100


def test_a_killed_run_repeats_only_the_requests_that_were_in_flight(llm, tmp_path):
    code = f"from helpers import *; ask_for({llm.url!r}, Path({str(tmp_path)!r}), range(1000))"
    run = subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parent)
    llm.answer = lambda prompt: run.kill() if len(llm.requests) >= 500 else near_copy(prompt)
    assert run.wait(120) != 0
    llm.answer = near_copy
    replies = ask_for(llm.url, tmp_path, range(1000))
    assert [int(reply.text.split()[0]) for reply in replies] == list(range(1000))
    assert 1000 < len(llm.requests) <= 1000 + 24


def test_requests_run_side_by_side(llm, tmp_path):
    together = threading.Barrier(24, timeout=30)
    llm.answer = lambda prompt: (prompt != "0" and together.wait(), near_copy(prompt))[1]
    assert len(ask_for(llm.url, tmp_path, range(25))) == len(llm.requests) == 25


def test_extra_fields_are_passed_on_and_null_removes_one(llm, tmp_path):
    extra = {"chat_template_kwargs": {"enable_thinking": False}, "temperature": None}
    ask_for(llm.url, tmp_path, "a", extra=extra)
    (request,) = llm.requests
    assert request["chat_template_kwargs"] == {"enable_thinking": False}
    assert "temperature" not in request
    assert request["key"] == f"Bearer {KEY}"


def test_a_reasoning_model_is_asked_without_the_fields_that_it_refuses(llm, tmp_path):
    def answer(prompt):
        for field, code in {"max_tokens": "parameter", "temperature": "value"}.items():
            if field in llm.requests[-1]:
                return failure(400, param=field, code=f"unsupported_{code}")
        return near_copy(prompt)

    llm.answer = answer
    ask_for(llm.url, tmp_path, "abc")
    assert [each.get("max_completion_tokens") for each in llm.requests] == [None, 9, 9, 9, 9]


def test_a_busy_server_is_asked_again_after_longer_and_longer_waits(llm, tmp_path, waits):
    answers = iter([failure(429), failure(500), None, failure(503), completion("at last")])
    llm.answer, llm.retry_after = lambda _: next(answers), ""
    assert ask_for(llm.url, tmp_path, "a")[0].text == "at last"
    assert waits == pytest.approx([0.5, 1, 2, 4], rel=0.25)


def test_the_servers_own_wait_is_followed_until_it_is_given_up(llm, tmp_path, waits):
    llm.answer, llm.retry_after = lambda _: failure(429), "7"
    with pytest.raises(UserError, match="keeps failing"):
        ask_for(llm.url, tmp_path, "ab")
    assert waits == [7] * 8


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (failure(401, f"{KEY[:9]}*** is not a key"), "refuses the key"),
        (failure(404, code="model_not_found"), 'knows no model "small"'),
        (failure(429, code="insufficient_quota"), "quota is spent"),
        (failure(402), "quota is spent"),
        (failure(400, f"bad field for {KEY}"), r"rejects the request.*bad field for \[key\]"),
        ((200, "<html>"), "did not send a chat completion"),
    ],
)
@pytest.mark.parametrize("answered", [0, 30])
def test_a_fault_that_will_not_pass_stops_the_run_at_once(llm, tmp_path, answer, message, answered):
    llm.answer = lambda prompt: near_copy(prompt) if int(prompt) < answered else answer
    with pytest.raises(UserError, match=message) as error:
        ask_for(llm.url, tmp_path, range(500), concurrency=4)
    assert KEY[:9] not in str(error.value)
    assert len(llm.requests) <= (answered + 4 if answered else 1)
    assert len(list(tmp_path.rglob("*.json"))) >= answered - 4


def test_a_server_that_never_answers_is_named(llm, tmp_path, waits):
    llm.answer = lambda _: None
    with pytest.raises(UserError, match="does not answer"):
        ask_for(llm.url, tmp_path, "ab")
    assert sum(waits) < 2


@pytest.mark.parametrize(
    ("answer", "text", "reason", "saved"),
    [
        (failure(400, code="content_filter"), None, "content_filter", True),
        (completion(None, refusal="I won't"), None, "content_filter", True),
        (completion(None), None, "stop", True),
        (completion("half \ud83d"), "half \ufffd", "stop", True),
        (completion(f"your key is {KEY}"), "your key is [key]", "stop", True),
        (failure(400, type="exceed_context_size_error"), None, "context_length", False),
    ],
)
def test_an_odd_reply_does_not_stop_the_others(llm, tmp_path, answer, text, reason, saved):
    llm.answer = lambda prompt: answer if prompt == "a" else completion("fine")
    odd, fine = ask_for(llm.url, tmp_path, "ab")
    assert (odd, fine.text) == (Reply(text=text, finish_reason=reason), "fine")
    files = [path.read_text() for path in tmp_path.rglob("*.json")]
    assert len(files) == 1 + saved
    assert KEY not in "".join(files)
