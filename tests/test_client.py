"""The LLM client, against a server that injects faults."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from math import ceil
from pathlib import Path

import pytest
from fake_llm import LIMITS, REFUSALS, FakeLlm, RateLimit, choice, completion, failure, near_copy
from helpers import ask_for

from tailfold.augment import pace
from tailfold.augment.responses import Reply
from tailfold.errors import UserError

KEY = "sk-very-secret"
THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the client would have waited. Their sum is its clock."""
    seconds = []

    class Instant(threading.Event):
        def wait(self, timeout):
            seconds.append(timeout + 1e-9)

    monkeypatch.setattr(pace, "Event", Instant)
    monkeypatch.setattr(pace, "monotonic", lambda: sum(seconds))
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


def test_top_p_is_left_out_for_a_model_that_takes_only_one_sampler(llm, tmp_path):
    both = failure(400, "`temperature` and `top_p` cannot both be specified for this model.")
    llm.answer = lambda prompt: both if "top_p" in llm.requests[-1] else near_copy(prompt)
    assert all(reply.text for reply in ask_for(llm.url, tmp_path, "ab", extra={"top_p": 0.9}))
    assert [(each["temperature"], "top_p" in each) for each in llm.requests[1:]] == [
        (0.7, False)
    ] * 2


def test_two_servers_with_one_model_name_keep_their_own_replies(llm, tmp_path):
    with FakeLlm() as other:
        llm.answer, other.answer = (lambda _: completion("one")), (lambda _: completion("other"))
        urls = [llm.url, other.url, f"{llm.url}/", other.url]
        texts = [ask_for(url, tmp_path, "a", model="default")[0].text for url in urls]
    assert texts == ["one", "other"] * 2
    assert len(llm.requests) == len(other.requests) == 1


def test_a_failing_server_is_asked_again_after_longer_and_longer_waits(llm, tmp_path, waits):
    answers = iter([failure(502), failure(500), None, (*failure(503), "7"), completion("at last")])
    llm.answer = lambda _: next(answers)
    assert ask_for(llm.url, tmp_path, "a")[0].text == "at last"
    assert waits == pytest.approx([0.5, 1, 2, 7], rel=0.25)


@pytest.mark.parametrize(
    "answer",
    [
        failure(200, "Upstream error", code=502),
        failure(200, "Rate limited upstream", code=429),
        completion("They are", "error"),
        completion("They are", "abort"),
        choice(message={"content": "They are"}, finish_reason="stop", error={"code": 502}),
    ],
)
def test_an_error_inside_a_200_is_retried_and_its_text_dropped(llm, tmp_path, waits, answer):
    answers = iter([answer, completion("whole")])
    llm.answer = lambda _: next(answers)
    assert ask_for(llm.url, tmp_path, "a") == [Reply(text="whole", finish_reason="stop")]


@pytest.mark.parametrize("answer", [failure(429), (*failure(429), "7"), failure(503), None])
@pytest.mark.parametrize(("outage", "survives"), [(110, True), (150, False)])
def test_a_run_ends_only_after_two_minutes_without_a_success(
    llm, tmp_path, waits, answer, outage, survives
):
    def with_outages(prompt):
        ends.setdefault(prompt, sum(waits) + outage * (prompt in "bc"))
        return answer if sum(waits) < max(ends.values()) else near_copy(prompt)

    llm.answer, ends = with_outages, {}
    if survives:  # two outages, which are longer than two minutes together
        assert all(reply.text for reply in ask_for(llm.url, tmp_path, "abc", concurrency=1))
        assert len(llm.requests) < 150
    else:
        with pytest.raises(UserError, match=r"two minutes|does not answer"):
            ask_for(llm.url, tmp_path, "abc", concurrency=1)
        assert 120 <= sum(waits) < 140


def test_a_429_makes_every_thread_wait_as_long_as_the_server_says(waits):
    shared = pace.Pace()
    one, other = shared.wait_for_turn(), shared.wait_for_turn()
    shared.slow_down(one, 7)
    shared.slow_down(other, None)
    assert shared.wait_for_turn() == pytest.approx(7)
    assert shared.wait_for_turn() > 7.1  # and they do not all start again at once


@pytest.mark.parametrize("says_when", [True, False])
@pytest.mark.parametrize("kind", LIMITS)
def test_the_pace_settles_at_a_steady_limit(waits, kind, says_when):
    limit, shared, turned_away = RateLimit(kind, 40, lambda: sum(waits)), pace.Pace(), 0
    while len(limit.accepted) < 600:
        started = shared.wait_for_turn()
        if wait := limit.wait():
            turned_away += 1
            shared.slow_down(started, ceil(wait) if says_when else None)
    assert sum(waits) < 1.2 * 60 * 600 / 40
    assert turned_away < 600


def test_the_pace_recovers_when_a_limit_is_lifted(waits):
    shared = pace.Pace()
    shared.slow_down(shared.wait_for_turn(), 5)
    starts = [shared.wait_for_turn() for _ in range(1000)]
    assert starts[-1] - starts[50] < 0.01


@pytest.mark.parametrize("provider", REFUSALS)
def test_a_refused_post_is_passed_over_and_not_asked_for_again(llm, tmp_path, provider):
    llm.answer = lambda prompt: REFUSALS[provider] if prompt == "a" else completion("fine")
    for _ in range(2):
        refused, fine = ask_for(llm.url, tmp_path, "ab")
        assert (refused, fine.text) == (Reply(text=None, finish_reason="content_filter"), "fine")
    assert len(llm.requests) == 2


@pytest.mark.parametrize(
    "answer", [failure(400, "不安全"), failure(403), failure(500), completion("They are", "error")]
)
def test_a_post_that_fails_in_an_unknown_way_is_passed_over_if_a_harmless_one_works(
    llm, tmp_path, waits, answer, capsys
):
    llm.answer = lambda prompt: answer if prompt == "a" else completion("fine")
    for _ in range(2):  # the second time, it is the only one to send
        failed, fine = ask_for(llm.url, tmp_path, "ab")
        assert (failed, fine.text) == (Reply(text=None, finish_reason="error"), "fine")
    assert "passing over posts" in capsys.readouterr().out
    llm.answer = lambda _: completion("mended")
    assert [reply.text for reply in ask_for(llm.url, tmp_path, "ab")] == ["mended", "fine"]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (failure(400, f"bad field for {KEY}"), r"rejects the request.*bad field for \[key\]"),
        (failure(403, f"{KEY[:9]}*** is blocked"), "refuses the key"),
    ],
)
def test_a_rejection_that_a_harmless_request_meets_too_stops_the_run(
    llm, tmp_path, answer, message
):
    llm.answer = lambda _: answer
    with pytest.raises(UserError, match=message) as error:
        ask_for(llm.url, tmp_path, range(500))
    assert KEY[:9] not in str(error.value)
    assert len(llm.requests) == 2


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (failure(401, f"{KEY[:9]}*** is not a key"), "refuses the key"),
        (failure(404, code="model_not_found"), 'knows no model "small"'),
        (failure(429, code="insufficient_quota"), "quota is spent"),
        (failure(402), "quota is spent"),
        (failure(200, code=402), "quota is spent"),
        (failure(403, "Invalid API key"), "refuses the key"),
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
        (completion([THINKING, *[{"type": "text", "text": "ha"}] * 2]), "haha", "stop", True),
        (choice(finish_reason="MAX_TOKENS"), None, "length", True),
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
