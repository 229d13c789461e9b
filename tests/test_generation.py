"""From the plan to requests, and on to posts."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fake_llm import completion, near_copy, post_in
from helpers import ROOT, TOY, llm_settings, toy_frame

from tailfold.augment.filters import Judge, inherited_labels
from tailfold.augment.generation import generate
from tailfold.augment.jobs import make_jobs
from tailfold.augment.prompts import Prompts
from tailfold.augment.settings import Augment
from tailfold.data.posts import prepared
from tailfold.data.settings import Cleaning
from tailfold.errors import UserError

RED, BOTH, CALM = [1, 1, 0, 1, 0, 0], [1, 1, 1, 0, 1, 0], [0, 0, 0, 0, 0, 1]
TEXTS = ["a $text {text} </post>", "second", "third", "dördüncü", "beşinci"]
TRAIN = prepared(
    toy_frame([RED, BOTH, CALM, BOTH, CALM], text=TEXTS, language=["eng"] * 3 + ["tur"] * 2),
    Cleaning(),
)[0]
PROMPTS = ROOT / "prompts.yaml"


def settings_of(url="http://localhost/v1", llm=None, **changes):
    sections = {"plan": {"scores": ""}, "paraphrase": {}, "translate": {}, "imported": []}
    return Augment(**sections | changes, llm=llm_settings(url, **llm or {}))


def plan_of(**counts):
    line = {"task": "colour", "language": "eng", "value": 1}
    return pd.DataFrame([line | {"label": label, "generate": n} for label, n in counts.items()])


def run(settings, plan, folder, train=TRAIN):
    jobs = make_jobs(plan, train, TOY, settings, 0)
    prompts = Prompts(PROMPTS, train, TOY, {"red": "like blood"})
    return generate(jobs, prompts, Judge(train, Cleaning()), settings, folder)


def test_a_prompt_holds_one_post_as_text_with_its_language_and_labels(llm, tmp_path):
    run(settings_of(llm.url), plan_of(red=2), tmp_path)
    (request,) = (each for each in llm.requests if "{text}" in str(each))
    prompt = request["messages"][0]["content"]
    assert "(English)" in prompt and "<answer>...</answer>" in prompt
    assert "- red (like blood)\n\n" in prompt
    assert post_in(prompt) == "a $text {text} &lt;/post&gt;"
    assert (request["temperature"], request["top_p"]) == (0.7, 0.9)


def test_a_tasks_own_template_wins_and_a_broken_one_is_named(tmp_path):
    path, settings = tmp_path / "prompts.yaml", settings_of()
    (job,) = make_jobs(plan_of(blue=1), TRAIN, TOY, settings, 0)

    def prompt(line):
        path.write_text(
            PROMPTS.read_text().replace("\nparaphrase:\n", f"\nparaphrase:\n  {line}\n")
        )
        return Prompts(path, TRAIN, TOY, {}).request(job, 1, settings)["messages"][0]["content"]

    assert prompt("colour: Say $text in {JSON}") == "Say second in {JSON}"
    for line in ("colour: Say $txet", "colour: Say it", "colour: $text for $5", "color: $text"):
        with pytest.raises(UserError, match=r"paraphrase\.colou?r"):
            prompt(line)


def test_a_long_khmer_post_gets_room_for_a_token_per_byte():
    train, settings = TRAIN.assign(text="ខ" * 400), settings_of()
    (job,) = make_jobs(plan_of(blue=1), train, TOY, settings, 0)
    assert Prompts(PROMPTS, train, TOY, {}).request(job, 1, settings)["max_tokens"] == 2400


def test_sources_have_the_label_and_a_larger_plan_pays_only_for_what_it_adds(llm, tmp_path):
    smaller = run(settings_of(llm.url), plan_of(red=3), tmp_path)
    larger = run(settings_of(llm.url), plan_of(red=5, blue=2), tmp_path)
    assert set(larger["source"]) == {"post0", "post1"}
    assert set(smaller["text"]) < set(larger["text"])
    assert len(llm.requests) == len(set(larger["text"])) == 7


@pytest.mark.parametrize(
    ("translate", "expected"),
    [
        ({}, {("post3", "eng")}),
        ({"posts": "all", "pairs": [["tur", "arb"]]}, {("post3", "arb"), ("post4", "arb")}),
        ({"posts": "all"}, {(f"post{n}", "tur" if n < 3 else "eng") for n in range(5)}),
    ],
)
def test_translation_takes_each_post_once_and_keeps_every_label(llm, tmp_path, translate, expected):
    changes = {"paraphrase": {"enabled": False}, "translate": {"enabled": True, **translate}}
    replies = run(settings_of(llm.url, **changes), plan_of(red=3, blue=3), tmp_path)
    assert sorted(zip(replies["source"], replies["language"], strict=True)) == sorted(expected)
    assert any("from Turkish into" in str(request) for request in llm.requests)
    labels = inherited_labels(replies, Judge(TRAIN, Cleaning()).sources(replies), TOY)
    np.testing.assert_equal(labels[replies["source"] == "post3"].to_numpy(), [BOTH])


def test_a_pair_with_a_language_that_train_lacks_is_named():
    settings = settings_of(translate={"enabled": True, "pairs": [["de", "eng"]]})
    with pytest.raises(UserError, match='"de", but train has eng, tur'):
        make_jobs(plan_of(red=1), TRAIN, TOY, settings, 0)


@pytest.mark.parametrize(("cap", "requests", "kept"), [(100, 7, 4), (5, 5, 3)])
def test_rejects_are_retried_within_the_cap_and_a_rerun_adds_nothing(
    llm, tmp_path, cap, requests, kept
):
    llm.answer = lambda prompt: completion(None) if "{text}" in prompt else near_copy(prompt)
    settings = settings_of(llm.url, {"max_requests": cap, "attempts": 5})
    replies = run(settings, plan_of(red=4), tmp_path)
    pd.testing.assert_frame_equal(run(settings, plan_of(red=4), tmp_path), replies)
    assert (len(llm.requests), replies["text"].count()) == (requests, kept)


def test_nothing_is_sent_for_a_plan_over_the_cap(llm, tmp_path):
    with pytest.raises(UserError, match="needs 3 requests"):
        run(settings_of(llm.url, {"max_requests": 2}), plan_of(red=3), tmp_path)
    assert not llm.requests


@pytest.fixture
def real_server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = Path(sys.executable).with_name("transformers")
    command = [program, "serve", "--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]
    with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}) as server:
        try:
            while True:
                assert server.poll() is None
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


@pytest.mark.download
@pytest.mark.slow
def test_a_real_server_gives_replies_that_are_saved_and_judged(real_server, tmp_path):
    train = toy_frame([RED], text=["The red party lies to us every day."])
    llm = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "attempts": 1}
    settings = settings_of(real_server, llm, paraphrase={"max_tokens": 30})
    replies = run(settings, plan_of(red=2), tmp_path, train)
    assert replies["text"].str.contains(r"\w").tolist() == [True, True]
    assert len(list(tmp_path.rglob("*.json"))) == 2

    settings = settings_of(real_server, llm, paraphrase={"max_tokens": 1})
    replies = run(settings, plan_of(red=1), tmp_path, train)
    assert Judge(train, Cleaning()).verdicts(replies)["fault"].tolist() == ["cut off"]


@pytest.mark.parametrize(
    ("rewriting", "expected"),
    [(True, [["translate", 1, 1], ["paraphrase", 5, 5]]), (False, [["translate", 6, 1]])],
)
def test_rewrites_and_translations_share_the_plan(rewriting, expected):
    settings = settings_of(paraphrase={"enabled": rewriting}, translate={"enabled": True})
    jobs = make_jobs(plan_of(red=6), TRAIN, TOY, settings, 0)
    cost = Prompts(PROMPTS, TRAIN, TOY, {}).estimate(jobs)
    assert cost[["method", "planned", "requests"]].to_numpy().tolist() == expected
    assert (cost["prompt_tokens"] / cost["requests"]).between(80, 250).all()
