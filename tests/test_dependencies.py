"""Each stage reruns when something that it uses changes, and only then."""

import importlib
import json
import re
import shutil
import sys
import threading
from inspect import CO_OPTIMIZED
from pathlib import Path

import pytest
from helpers import ROOT
from repos import STAGES, training

from tailfold import stages
from tailfold.params import Params
from tailfold.project.pipeline import TEMPLATES, dvc_yaml
from tailfold.workspace import code, identity

# Stages that validate all of `augment`, though each uses only the parts that dvc.yaml names.
WHOLE_SECTION = {"plan": "augment", "generate": "augment", "filter": "augment"}


def declared(repo, name, member, section):
    text = json.dumps(STAGES[name].get("do", STAGES[name]).get(section, []))
    text = text.replace("${key}", member)
    params = Params(repo.path / "params.yaml")
    return json.loads(re.sub(r"\$\{(.+?)\}", lambda found: params.get(found[1], str), text))


def test_this_repo_has_the_pipeline_and_prompts_that_init_writes():
    assert (ROOT / "dvc.yaml").read_text("utf-8") == dvc_yaml(checkout=True), "tailfold upgrade"
    assert (ROOT / "prompts.yaml").read_bytes() == (TEMPLATES / "prompts.yaml").read_bytes()


@pytest.mark.pipeline
def test_every_file_that_a_stage_opened_is_watched(finished):
    for arguments, name, member in list(finished.commands())[1:]:
        watched = declared(finished, name, member, "deps")
        outputs = declared(finished, name, member, "outs")
        watched += [next(iter(each)) if isinstance(each, dict) else each for each in outputs]
        # Identities cover the code and the pretrained model, and the cache is keyed by content.
        watched += ["params.yaml", "src", "encoder", "build/encoders", ".cache", "dvc.lock"]
        used = json.loads((finished.path / f".git/traces/{' '.join(arguments)}.json").read_text())
        assert "params.yaml" in used
        assert not [p for p in map(Path, used) if not any(map(p.is_relative_to, watched))], (
            arguments
        )


@pytest.mark.pipeline
def test_every_function_that_a_stage_calls_is_in_its_checksums(repo, monkeypatch):
    def note(frame, event, _):
        module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_qualname
        if (
            event == "call"
            and module.startswith("tailfold.")
            and frame.f_code.co_flags & CO_OPTIMIZED
        ):
            called.add((module, name.partition(".")[0]))

    monkeypatch.chdir(repo.path)
    importlib.import_module("tailfold.members.finetune.member")
    shutil.rmtree("model")
    repo.set(
        "members.cold",
        repo.params["members"]["cold"] | {"tokens": True, "epochs": 1, "token_epochs": 1},
    )
    for path in repo.path.glob("data/sample/*/[st]*.csv"):  # fewer posts, since tracing is slow
        path.unlink()
    called, kinds = set(), {name: each["kind"] for name, each in repo.params["members"].items()}
    for arguments, _, member in repo.commands():
        importlib.import_module(stage := f"tailfold.stages.{arguments[0]}")
        called.clear()
        sys.setprofile(note), threading.setprofile(note)
        try:
            stages.run(*arguments)
        finally:
            sys.setprofile(None), threading.setprofile(None)
        roots, skipped = (
            [f"{stage}.main"],
            (*code.WITHOUT_EFFECT, "tailfold.params", "tailfold.stages.run"),
        )
        if member:
            roots += [f"tailfold.members.{kinds[member]}", "tailfold.data.guessing.Guesser"]
            roots += ["tailfold.data.scripts.is_blank"]
            skipped += identity.WITHOUT_EFFECT
        missed = called - code.reached(roots, skipped)
        names = [f"{module}.{name}" for module, name in missed if not name.startswith(("<", "__"))]
        assert not [name for name in names if not name.startswith(skipped)], arguments


def test_every_setting_that_a_stage_reads_is_watched(fresh, monkeypatch):
    fresh.set("pseudo_label", {"enabled": True, "source": "unlabeled", "confidence": 0})
    monkeypatch.chdir(fresh.path)
    read, get = [], Params.get
    monkeypatch.setattr(
        Params, "get", lambda own, key, *rest: read.append(key) or get(own, key, *rest)
    )
    for arguments, name, member in fresh.commands():
        watched = declared(fresh, name, member, "params")
        in_paths = re.findall(r"\$\{(.+?)\}", str(STAGES[name]))
        read.clear()
        stages.run(*arguments)
        if name != "check" and watched != [{"params.yaml": None}]:
            assert set(read) <= {*watched, *in_paths, WHOLE_SECTION.get(name)}, name


@pytest.mark.pipeline
def test_an_edit_reruns_the_stages_that_run_that_code(repo):
    repo.append("src/tailfold/evaluation/report/template.html", "<p>A footnote")
    repo.append("src/tailfold/cli/repo.py", "# A remark\n")
    repo.set("augment.llm.concurrency", 3)
    assert repo.repro() == {"check", "evaluate", "report"}
    assert "A footnote" in (repo.path / "metrics/report.html").read_text()
    repo.append("src/tailfold/members/ngram/linear.py", "_WORD_WEIGHT = 1\n")
    assert training(repo.repro("ensemble")) == {"probe", "train@ngram"}
