"""Real servers on loopback, called as their clients would."""

import http.client
import json
import re
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import openai
import pytest
from helpers import ROOT, toy_posts
from repos import ENVIRONMENT

import tailfold
from tailfold.errors import UserError
from tailfold.serving import batching, gate
from tailfold.serving.answers import Answers
from tailfold.serving.app import application, key_for, server
from tailfold.serving.batching import Size

FOLDER = ROOT / "tests/released/0.2.0/model"
ANALYZE, KEY = "/v1alpha1/comments:analyze", "sk-a-secret"
TEXTS = toy_posts(12)["text"].tolist()
EVERY_API = {
    "/predict": lambda text: {"texts": [text]},
    "/v1/moderations": lambda text: {"input": text},
    ANALYZE: lambda text: {"comment": {"text": text}, "requestedAttributes": {"BAD": {}}},
}


@pytest.fixture(scope="module")
def model():
    return tailfold.load(FOLDER)


@contextmanager
def running(model, key=None, flags=()):
    answers = Answers(model)
    made = server(application(answers, key, ["TOXICITY=bad"], list(flags)))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, thread = (
            listener.getsockname()[1],
            threading.Thread(None, made.run, args=([listener],)),
        )
        thread.start()
        try:
            yield port, answers.batcher
        finally:
            made.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def served(model):
    with running(model) as both:
        yield both


@pytest.fixture
def port(served):
    return served[0]


@pytest.fixture
def held(model, monkeypatch):
    """The model waits for `go`, and notes each call's texts."""
    state, score = SimpleNamespace(go=threading.Event(), calls=[]), model.score

    def waiting(posts):
        state.calls.append(posts["text"].tolist())
        assert state.go.wait(60)
        if "poison" in state.calls[-1]:
            raise ValueError(str(state.calls[-1]))
        return score(posts)

    monkeypatch.setattr(model, "score", waiting)
    yield state
    state.go.set()


def call(port, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    content = json.dumps(body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", path, content, headers)
    with connection.getresponse() as response:
        found = response.status, json.loads(response.read())
    connection.close()
    return found


def client(port, key="unused"):
    direct = openai.DefaultHttpxClient(trust_env=False)
    url = f"http://127.0.0.1:{port}/v1"
    return openai.OpenAI(base_url=url, api_key=key, max_retries=0, http_client=direct)


def until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError


def test_predict_gives_the_models_labels_and_explanations(port, model):
    status, found = call(
        port, "/predict", {"texts": TEXTS, "languages": "English", "explain": True}
    )
    results, flags = found["results"], model.predict(TEXTS, "en")
    assert status == 200 and {each["language"] for each in results} == {"en"}
    assert [each["labels"] for each in results] == [
        list(flags.columns[r]) for r in flags.to_numpy(bool)
    ]
    found = [list(each["probabilities"].values()) for each in results]
    np.testing.assert_allclose(found, model.predict_proba(TEXTS, "en"), atol=1e-6)
    reasons = [
        (n, r["label"], r["words"]) for n, e in enumerate(results) for r in e["explanations"]
    ]
    expected = model.explain(TEXTS, "en")[["post", "label", "words"]]
    assert reasons and reasons == list(expected.itertuples(index=False, name=None))
    assert call(port, "/predict", {"texts": []}) == (200, {"results": []})
    assert call(port, "/health") == (200, {"status": "ok"})
    assert set(call(port, "/openapi.json")[1]["paths"]) == {"/health", *EVERY_API}


def test_openais_client_gets_our_labels_as_categories(port, model):
    results = client(port).moderations.create(input=TEXTS, model="omni-moderation-latest").results
    flags = model.predict(TEXTS).astype(bool)
    assert [each.flagged for each in results] == flags["bad"].tolist()
    assert 0 < flags["bad"].sum() < len(TEXTS)
    assert [each.categories.to_dict() for each in results] == flags.to_dict("records")
    found = [each.category_scores.bad for each in results]
    np.testing.assert_allclose(found, model.predict_proba(TEXTS)["bad"], atol=1e-6)

    parts = [{"type": "text", "text": "bad"}, {"type": "text", "text": "red"}]
    together, joined = (client(port).moderations.create(input=x) for x in (parts, "bad\nred"))
    assert together.results == joined.results and together.id.startswith("modr-")
    with pytest.raises(openai.BadRequestError, match="only text") as refused:
        client(port).moderations.create(
            input=[{"type": "image_url", "image_url": {"url": "data:"}}]
        )
    assert refused.value.type == "invalid_request_error"


def test_other_labels_can_set_flagged(model):
    with running(model, flags=["CAT"]) as (port, _):
        results = client(port).moderations.create(input=TEXTS).results
    assert [each.flagged for each in results] == (model.predict(TEXTS)["cat"] == 1).tolist()
    with pytest.raises(UserError, match='"rude" is none of bad'):
        application(Answers(model), None, ["TOXICITY=rude"], [])


def test_perspectives_request_gets_summary_and_span_scores(port, model):
    text, sentences = "bad 😀 red cat! 4 dog.", ["bad 😀 red cat!", "4 dog."]
    request = {
        "comment": {"text": text, "type": "PLAIN_TEXT"},
        "context": {"entries": [{"text": "An article"}]},
        "requestedAttributes": {
            "TOXICITY": {"scoreType": "PROBABILITY"},
            "RED": {"scoreThreshold": 1},
        },
        "languages": ["en-GB"],
        "spanAnnotations": True,
        "doNotStore": True,
        "clientToken": "comment-7",
        "sessionId": "1",
    }
    whole, first, second = (
        {"value": pytest.approx(value, abs=0.002), "type": "PROBABILITY"}
        for value in model.predict_proba([text, *sentences], "en")["bad"]
    )
    spans = [{"begin": 0, "end": 15, "score": first}, {"begin": 16, "end": 22, "score": second}]
    scores = {"TOXICITY": {"spanScores": spans, "summaryScore": whole}, "RED": {}}
    expected = {"attributeScores": scores, "languages": ["en-GB"], "clientToken": "comment-7"}
    assert call(port, f"{ANALYZE}?key=any", request) == (200, expected)

    found = call(port, ANALYZE, {"comment": {"text": text}, "requested_attributes": {"BAD": {}}})[1]
    guessed = model.score(toy_posts(1).assign(text=text, language=None)).languages.tolist()
    assert found["languages"] == found["detectedLanguages"] == guessed
    assert [span["end"] for span in found["attributeScores"]["BAD"]["spanScores"]] == [22]


def test_a_comment_of_many_sentences_gets_longer_spans(port):
    request = EVERY_API[ANALYZE]("a. " * 300) | {"spanAnnotations": True}
    spans = call(port, ANALYZE, request)[1]["attributeScores"]["BAD"]["spanScores"]
    assert [(span["begin"], span["end"]) for span in spans] == [
        (n, n + 5) for n in range(0, 900, 6)
    ]


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"comment": {"text": ""}}, "COMMENT_EMPTY", "Comment must be non-empty."),
        ({"requestedAttributes": {}}, "NO_REQUESTED_ATTRIBUTES", "Missing requested_attributes"),
        (
            {"requestedAttributes": {"SPAM": {}}},
            "INVALID_REQUEST",
            "Unknown requested attribute: SP",
        ),
        ({"comment": {"text": "a", "type": "HTML"}}, "INVALID_REQUEST", "PLAIN_TEXT"),
        ({"languages": ["fi"]}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE", "request languages: fi"),
    ],
)
def test_perspectives_errors_have_its_shape(port, change, kind, message):
    status, found = call(port, ANALYZE, EVERY_API[ANALYZE]("cat") | change)
    error = found["error"]
    assert (status, error["code"], error["status"]) == (400, 400, "INVALID_ARGUMENT")
    assert error["details"][0]["errorType"] == kind and message in error["message"]


def test_an_unsupported_attribute_can_be_dropped(port):
    request = EVERY_API[ANALYZE]("cat") | {"languages": ["fi"], "dropUnsupportedAttributes": True}
    assert call(port, ANALYZE, request) == (200, {"attributeScores": {}, "languages": ["fi"]})
    request |= {"languages": ["en"], "requestedAttributes": {"INSULT": {}, "BAD": {}}}
    assert list(call(port, ANALYZE, request)[1]["attributeScores"]) == ["BAD"]


def test_perspectives_keys_need_no_quotes(port):
    text = 'bad: "cat", dog: {a: 1}'
    bare = f"{{comment: {{text: {json.dumps(text)}}}, requestedAttributes: {{BAD:{{}}}} }}"
    quoted = {"comment": {"text": text}, "requestedAttributes": {"BAD": {}}}
    assert call(port, ANALYZE, bare) == call(port, ANALYZE, quoted)
    assert call(port, ANALYZE, bare)[0] == 200


@pytest.mark.parametrize("path", EVERY_API)
def test_odd_requests_are_answered_or_refused_with_a_reason(port, path, monkeypatch):
    assert call(port, path, EVERY_API[path]("half \ud83d\x00"))[0] == 200
    for body in ("{", "[]", "", b"\xff\xfe\xfd", EVERY_API[path](7)):
        status, found = call(port, path, body)
        assert status == 400 and found["error"]["message"]
    assert call(port, path, EVERY_API[path]("a" * (batching.REQUEST.characters + 1)))[0] == 413
    assert call(port, path, "", **{"Content-Length": str(gate.BODY_BYTES + 1)})[0] == 413
    monkeypatch.setattr(gate, "BODY_BYTES", 9)
    assert call(port, path, iter([b" " * 5, b" " * 5]))[0] == 413  # in chunks, with no length
    monkeypatch.setattr(gate, "BODY_SECONDS", 0.01)
    assert call(port, path, "{", **{"Content-Length": "2"})[0] == 408


@pytest.mark.parametrize("limit", [Size(6, 10**6), Size(99, sum(map(len, TEXTS[:6])))])
def test_waiting_requests_share_a_batch_and_the_rest_get_429(
    served, model, held, monkeypatch, limit
):
    monkeypatch.setattr(batching, "QUEUE", limit)
    port, batcher = served
    with ThreadPoolExecutor(6) as pool:
        asked = [pool.submit(call, port, "/predict", {"texts": TEXTS[:1]})]
        until(lambda: held.calls)
        asked += [pool.submit(call, port, "/predict", {"texts": [text]}) for text in TEXTS[1:6]]
        until(lambda: batcher.is_full)
        with pytest.raises(openai.RateLimitError):
            client(port).moderations.create(input="cat")
        refused = call(port, ANALYZE, EVERY_API[ANALYZE]("cat"))[1]["error"]
        held.go.set()
    assert (refused["code"], refused["status"]) == (429, "RESOURCE_EXHAUSTED")
    assert list(map(len, held.calls)) == [1, 5]
    found = [each.result()[1]["results"][0]["probabilities"]["bad"] for each in asked]
    np.testing.assert_allclose(found, model.predict_proba(TEXTS[:6])["bad"], atol=0.002)
    assert call(port, "/predict", {"texts": TEXTS[:6]})[0] == 200


def test_a_failure_spares_the_batchs_other_requests_and_logs_no_post(
    model, held, monkeypatch, capfd
):
    monkeypatch.setattr(batching, "QUEUE", Size(3, 99))
    with running(model) as (port, batcher), ThreadPoolExecutor(3) as pool:
        asked = [pool.submit(call, port, "/predict", {"texts": ["dog"]})]
        until(lambda: held.calls)
        asked += [pool.submit(call, port, "/predict", {"texts": [x]}) for x in ("poison", "cat")]
        until(lambda: batcher.is_full)
        held.go.set()
    assert [each.result()[0] for each in asked] == [200, 500, 200]
    log = capfd.readouterr().err
    assert "ValueError" in log and "poison" not in log


def test_a_key_is_needed_beyond_loopback(port, monkeypatch):
    monkeypatch.setenv(gate.KEY, " ")
    assert [key_for(host) for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    for host in ("0.0.0.0", "::", "", "localhost.example"):  # only names: nothing is bound
        with pytest.raises(UserError, match=gate.KEY):
            key_for(host)
    monkeypatch.setenv(gate.KEY, KEY)
    assert key_for("0.0.0.0") == KEY
    hosts = ["localhost:1", "[::1]:1", "proxy.example"]
    assert [call(port, "/predict", {"texts": []}, Host=h)[0] for h in hosts] == [200, 200, 403]


def test_the_command_checks_its_key_logs_nothing_and_ends_gracefully(tmp_path):
    command = [sys.executable, "-c", "from tailfold.cli import main; main()", "serve"]
    with subprocess.Popen(
        [*command, "--model", FOLDER, "--port", "0"],
        env=ENVIRONMENT | {gate.KEY: KEY},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)$", process.stdout.readline())[1])
            with pytest.raises(openai.AuthenticationError):
                client(port, "wrong").moderations.create(input="cat")
            assert client(port, KEY).moderations.create(input="cat").results
            request = EVERY_API[ANALYZE]("cat")
            statuses = [
                call(port, f"{ANALYZE}?key={key}", request)[0] for key in (KEY, "", "%C3%A9")
            ]
            assert statuses == [200, 401, 401]

            body = json.dumps({"texts": TEXTS}).encode()
            in_hand = socket.create_connection(("127.0.0.1", port), 60)
            head = f"POST /predict?key={KEY} HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue"
            in_hand.sendall(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode())
            assert b"100" in in_hand.recv(99)
        finally:
            process.terminate()
        time.sleep(0.3)  # for the server to begin its shutdown
        in_hand.sendall(body)
        with in_hand, in_hand.makefile("rb") as answer:
            assert answer.read().count(b'"probabilities"') == len(TEXTS)
        assert (process.stdout.read(), process.wait(60)) == ("", 0)
