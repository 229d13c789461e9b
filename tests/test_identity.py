"""A member is trained again when its result would change, and only then."""

import json
import re
import shutil
import sys

import fake_hub
import pandas as pd
import pytest
import torch
from fake_hub import COMMIT, FakeHub
from helpers import SAMPLE
from repos import ran, training
from safetensors.torch import load_file, save_file
from stand_ins import write_stand_in

import tailfold

pytestmark = pytest.mark.pipeline

TOY_KIND = """
import json
from typing import Literal

import numpy as np

from tailfold.members.protocol import Scored
from tailfold.members.trained import Trained


class BaseRate(Trained):
    kind: Literal["base_rate"]

    def fit(self, data, folder, manifest, inputs):
        rates = [np.nanmean(data.targets[data.training_rows(n)], 0) for n in range(self.folds)]
        (folder / "rates.json").write_text(json.dumps(np.mean(rates, 0).tolist()))
        return Scored(data.out_of_fold(rates), {})

    def load(self, folder, manifest, tasks, inputs):
        rates = json.loads((folder / "rates.json").read_text())
        return lambda posts: Scored(np.tile(rates, (len(posts), 1)), {})
"""


def edit(repo, name, old, new):
    path = repo.path / "src/tailfold" / name
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


def identities(repo, **environment):
    repo.run(sys.executable, "src/run_stage.py", "check", **environment)
    return noted(repo)


def noted(repo):
    """As the last run left them."""
    found = repo.bytes_of("build/members/*") | repo.bytes_of("build/encoders/*")
    return {f"{path.parent.name}/{path.stem}": content for path, content in found.items()}


def changed(before, after):
    return {name for name in before if before[name] != after[name]}


def test_a_comment_in_every_file_reruns_nothing(repo):
    for path in (repo.path / "src").rglob("*.*"):
        if path.suffix in (".py", ".yaml"):
            text = path.read_text("utf-8").replace('"""', '"""Reworded. ', 1)
            path.write_text(f"# A remark\n{text}\n# Another\n", "utf-8")
    assert repo.repro() == {"check"}


def test_helpers_for_files_and_messages_change_no_member(repo):
    before = noted(repo)
    edit(repo, "data/spreadsheets.py", '"\'" + cells', '"`" + cells')
    edit(repo, "workspace/store.py", "indent=2).encode() + ", "indent=2).encode('ascii') + ")
    edit(repo, "members/encoder/pretrained.py", "cannot load the model", "no such model as")
    edit(repo, "members/workers/processes.py", "lifeline, ours =", "lifeline, ours = _ =")
    repo.append("src/tailfold/params.py", "\n\ndef unused():\n    return 1\n")
    repo.set("members.cold.epochs", 8)  # the default
    assert changed(before, identities(repo)) == set()


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("members/ngram/linear.py", "= 1.25", "= 1.5", {"members/ngram"}),
        ("members/finetune/pooling.py", ".tanh()", ".relu()", {"members/tiny"}),
        ("members/frozen/head.py", "_SHIFT_GAIN = 5", "_SHIFT_GAIN = 4", {"members/cold"}),
        (
            "members/frozen/pooled.py",
            "import gelu",
            "import relu as gelu",
            {"members/cold"},
        ),
        ("data/folds.py", "2**40", "2**41", {"members/ngram", "members/cold", "members/tiny"}),
    ],
)
def test_an_edit_changes_the_members_that_run_it(repo, name, old, new, expected):
    before = noted(repo)
    edit(repo, name, old, new)
    assert changed(before, identities(repo)) == expected


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("mine.py", "import mine"),
        ("tailfold/members/ngram/mine.py", "from . import mine"),
        ("tailfold/mine.py", "import tailfold.mine as mine"),
        ("tailfold/mine.py", "import tailfold.mine\nmine = tailfold.mine"),
        ("tailfold/mine.py", "import importlib\nmine = importlib.import_module('tailfold.mine')"),
    ],
)
def test_a_users_own_import_is_followed(fresh, file, line):
    (fresh.path / "src" / file).write_text("def weight():\n    return 1\n")
    edit(
        fresh,
        "members/ngram/linear.py",
        "_WORD_WEIGHT = 1.25",
        f"{line}\n_WORD_WEIGHT = mine.weight()",
    )
    before = identities(fresh)
    (fresh.path / "src" / file).write_text("def weight():\n    return 2\n")
    assert changed(before, identities(fresh)) == {"members/ngram"}


def test_an_edit_to_the_pooling_is_not_served_old_vectors(repo):
    before = repo.bytes_of("build/embeddings/cold/train.arrow")
    edit(repo, "members/frozen/states.py", "last.amax(1)", "last.amin(1)")
    output = repo.run("dvc", "repro", "train@cold")
    assert re.search(r": ([\d,]+) of \1 texts are new", output)
    assert training(ran(output)) == {"train@cold"}
    assert repo.bytes_of("build/embeddings/cold/train.arrow") != before


def test_new_weights_in_a_local_folder_rerun_the_members_that_use_them(repo):
    before, weights = noted(repo), load_file(repo.path / "encoder/model.safetensors")
    save_file(
        {name: each * 2 for name, each in weights.items()}, repo.path / "encoder/model.safetensors"
    )
    assert repo.repro("embed@cold") == {"check", "embed@cold"}
    assert changed(before, noted(repo)) == {"members/cold", "encoders/cold", "members/tiny"}


def test_a_new_commit_on_the_hub_is_taken_only_when_asked_for(fresh, tmp_path, monkeypatch):
    def revision():
        return json.loads(identities(fresh, **hub.environment)["members/cold"])["revision"]

    name, newer = "sentence-transformers/LaBSE", "ab" * 20
    fresh.set("members.cold", {"kind": "frozen", "model": name})
    with FakeHub(tmp_path / "huggingface") as hub:
        hub.models[name] = write_stand_in(name, tmp_path / "model", layers=2)
        assert revision() == COMMIT
        monkeypatch.setattr(fake_hub, "COMMIT", newer)
        shutil.rmtree(hub.cache)  # as on a teammate's machine
        assert revision() == COMMIT
        fresh.run("tailfold", "fetch", "models", "--update", **hub.environment)
        assert revision() == newer
        fresh.set("members.cold.revision", COMMIT)
        assert revision() == COMMIT


def test_a_new_kind_of_member_is_one_file_and_two_lines(fresh):
    (fresh.path / "src/tailfold/members/base_rate.py").write_text(TOY_KIND)
    line = "from tailfold.members.base_rate import BaseRate\n"
    edit(fresh, "members/kinds.py", "from tailfold.params", line + "from tailfold.params")
    edit(fresh, "members/kinds.py", "[Ngram |", "[BaseRate | Ngram |")
    fresh.set("members.guess", {"kind": "base_rate", "folds": 2})
    script = "from pathlib import Path; from repos import Repo\n"
    script += "Repo(Path()).run_here('bundle', 'export', 'weigh')\n"
    script += "import tailfold; print(tailfold.load().predict(['a post']).shape)"
    paths = f"{fresh.path / 'src'}:{SAMPLE.parents[1] / 'tests'}"
    assert "(1, 12)" in fresh.run(sys.executable, "-c", script, PYTHONPATH=paths)
    assert (fresh.path / "model/members/guess/rates.json").exists()
    assert "guess,polarization" in (fresh.path / "build/contributions.csv").read_text()


def test_a_local_model_is_exported_whole_and_without_a_pickle(fresh, tiny_model):
    (local := fresh.path / "bertweet").mkdir()
    shutil.copy(f"{tiny_model}/config.json", local)
    torch.save(load_file(f"{tiny_model}/model.safetensors"), local / "pytorch_model.bin")
    torch.save({}, local / "training_args.bin")
    (local / "vocab.txt").write_text(
        "".join(f"{c}@@ 1\n{c} 1\n" for c in "abcdefghijklmnopqrstuvwxyz")
    )
    (local / "bpe.codes").write_text("t h 9\n")
    (local / "tokenizer_config.json").write_text('{"tokenizer_class": "BertweetTokenizer"}')
    fresh.set("members", {"cold": {"kind": "frozen", "model": "bertweet", "folds": 2, "epochs": 1}})
    fresh.run_here("bundle", "export")
    shutil.rmtree(local)
    files = {path.name for path in fresh.path.glob("model/members/cold/pretrained/*")}
    assert {"bpe.codes", "model.safetensors"} <= files and not any(".bin" in name for name in files)
    posts = pd.read_csv(SAMPLE / "test/eng.csv")
    scored = pd.read_parquet(fresh.path / "build/round1/ensemble/test_probabilities.parquet")
    shipped = tailfold.load(fresh.path / "model").predict_proba(posts["text"], "en")
    expected = scored.query("language == 'eng'")["polarization:polarization"]
    assert shipped["polarization"].tolist() == pytest.approx(expected.tolist(), abs=0.002)
