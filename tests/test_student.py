import json
import shutil
import subprocess
import sys
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import MDEBERTA, TOY, of_family, toy_posts
from repos import Repo
from transformers import AutoModel, AutoTokenizer, pipeline

from tailfold import load, stages
from tailfold.data.halves import halves
from tailfold.ensemble.decision import Decision
from tailfold.ensemble.soft_labels import conditional, soft_labels
from tailfold.ensemble.thresholds import NEVER
from tailfold.errors import UserError
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.student import Distill
from tailfold.members.student.labelling import Labeller
from tailfold.members.student.network import Student
from tailfold.members.student.tokenizer import student_tokenizer
from tailfold.members.student.training import matching_cut, train_student
from tailfold.tasks import Tasks, TaskSettings
from tailfold.workspace import store
from tailfold.workspace.student import refuse_foreign_folder
from tailfold.workspace.transfer import transfer_set

CPU = Hardware(torch.device("cpu"), torch.float32)
PLAIN = """
import json, sys
sys.modules["tailfold"] = None  # any import of it fails
from transformers import pipeline
classify = pipeline("text-classification", "student", top_k=None, truncation=True)
json.dump(classify(json.load(sys.stdin)), sys.stdout)
"""


def decision(gate="hard", **more):
    cuts = dict(zip(TOY.columns, [0.2, 0.1, NEVER, 0.5, 0.25, 0.25], strict=True))
    tables = {column: {"*": cut} for column, cut in cuts.items()}
    tables["bad:bad"]["tur"] = 0.8
    return Decision(voters=[], stacker=None, gate=gate, thresholds=tables, **{"forced": []} | more)


def test_soft_labels_move_each_languages_threshold_to_a_half():
    probabilities = np.tile([0.5, 0.5, 1, 0.5, 0.4, 0.1], (3, 1))
    probabilities[2] = np.nan
    soft = soft_labels(decision(), probabilities, pd.Series(["eng", "tur", "eng"]), TOY)
    # Odds of 1 against 1/4 are 0.8. Red's 0.9 is held to its gate's. Dog has 1.6 to cat's 1.
    assert soft[0, [0, 1, 3, 4]] == pytest.approx([0.8, 0.8, 1 / 2.6, 1.6 / 2.6])
    assert soft[1, :2] == pytest.approx([0.2, 0.2])
    assert soft[0, 2] < 0.1 and np.isnan(soft[2]).all()


@pytest.mark.parametrize(
    "more", [{}, {"gate": "soft"}, {"joint": ["colour"]}, {"forced": ["colour"]}]
)
def test_a_half_gives_the_ensembles_labels(more):
    rng = np.random.default_rng(0)
    probabilities = TOY.normalised(rng.random((300, 6)).round(1) + 1e-3).clip(max=1)
    languages, chosen = pd.Series(rng.choice(["eng", "tur"], 300)), decision(**more)
    recovered = conditional(TOY.unconditional(probabilities), TOY)
    np.testing.assert_allclose(recovered, probabilities)
    soft = soft_labels(chosen, probabilities, languages, TOY)
    assert ((soft >= 0.5) == chosen.labels(probabilities, languages.to_numpy(str), TOY)).all()


def test_the_cut_flags_as_many_posts_as_the_ensemble():
    logits = np.array([-3.0, -1, -2, 4, -5])
    assert matching_cut(logits, np.array([0.9, 0.1, 0.6, np.nan, 0.2])) == -2.5
    assert matching_cut(logits, np.zeros(5)) > 4


def test_halves_keep_every_word_whole_and_cut_any_script():
    texts = ["one two three four five six seven", "太短", "这是一句没有空格的话" * 3]
    parts = halves(pd.DataFrame({"text": texts, "language": ["eng", "zho", "zho"]}), 0)
    assert parts["language"].tolist() == ["eng", "eng", "zho", "zho"]
    assert [" ".join(parts["text"][:2]), "".join(parts["text"][2:])] == texts[::2]


def taught(model, tasks, folder, epochs):
    """On soft labels alone, which are far less sure of a positive than of a negative."""
    posts = toy_posts(300)
    soft = 0.02 + 0.6 * posts[tasks.columns].to_numpy()
    model = of_family("bert", Pretrained.find(model), folder / "encoder", initializer_range=0.2)
    rates = {"learning_rate": 3e-3, "embedding_learning_rate": 2e-2}
    settings = Distill(model=model, layers=1, epochs=epochs, batch_size=32, **rates)
    train_student(settings, tasks.with_labels(posts, soft * np.nan), soft, tasks, 0, folder)


def test_a_student_learns_every_kind_of_task_from_soft_labels(tiny_model, tmp_path):
    taught(tiny_model, TOY, tmp_path, 50)
    unseen = toy_posts(100, seed=1)
    right = Labeller(tmp_path, TOY)(unseen["text"].tolist()) == unseen[TOY.columns]
    assert right.mean().min() > 0.9


@pytest.mark.parametrize("lowercase", [True, False])
def test_the_saved_tokenizer_folds_case_if_asked(tiny_model, tmp_path, lowercase):
    cased = shutil.copytree(tiny_model, tmp_path / "cased")
    AutoTokenizer.from_pretrained(tiny_model, do_lower_case=False).save_pretrained(cased)
    settings = Distill(model=str(cased), lowercase=lowercase, max_length=8)
    student_tokenizer(Pretrained.find(str(cased)), settings).save_pretrained(cased)
    saved = AutoTokenizer.from_pretrained(cased)
    upper, lower, long = saved(["BAD İi", "bad ii", "a " * 20], truncation=True).input_ids
    assert (upper == lower, len(long), saved.pad_token_id) == (lowercase, 8, 0)


def test_a_lone_binary_label_has_its_opposite(tiny_model, tmp_path):
    taught(tiny_model, Tasks({"bad": TaskSettings(kind="binary", labels=["bad"])}), tmp_path, 10)
    answers = pipeline("text-classification", str(tmp_path))(["3 bad cat", "3 cat 4"])
    assert [each["label"] for each in answers] == ["bad", "not bad"]


@pytest.mark.parametrize(
    ("family", "more"),
    [("bert", {}), ("xlm-roberta", {}), ("deberta-v2", MDEBERTA), ("modernbert", {})],
)
@torch.no_grad()
def test_the_saved_folder_is_the_cut_down_encoder_less_the_cuts(tiny_model, tmp_path, family, more):
    model = of_family(family, Pretrained.find(tiny_model), tmp_path / "encoder", **more)
    settings = Distill(model=model, layers=1, intermediate_size=8)
    student = Student(Pretrained.find(model), settings, TOY, CPU).eval()
    table = AutoModel.from_pretrained(model).get_input_embeddings().weight
    assert student.encoder.get_input_embeddings().weight.equal(table)
    for weight in student.parameters():  # so that attention and every token matter
        weight.copy_((weight + 0.3 * torch.randn_like(weight)).half())
    ids, cuts = torch.tensor([[2, 5, 7, 3], [2, 9, 3, 0]]), torch.arange(6.0)
    before = student(ids, (ids > 0).long())
    student.save(tmp_path, {}, cuts)
    saved = type(student.model).from_pretrained(tmp_path)
    assert (saved.config.num_hidden_layers, saved.dtype) == (1, torch.float32)
    torch.testing.assert_close(
        saved(ids, (ids > 0).long()).logits, before - cuts, atol=0.01, rtol=0
    )


@pytest.mark.parametrize(
    ("family", "layers", "message"),
    [
        ("bert", 3, "layers is 3, but"),
        ("gpt2", None, "has a decoder"),
        ("t5", None, "has a decoder"),
    ],
)
def test_an_unfit_model_is_refused(tiny_model, tmp_path, family, layers, message):
    model = of_family(family, Pretrained.find(tiny_model), tmp_path)
    with pytest.raises(UserError, match=message):
        Student(Pretrained.find(model), Distill(model=model, layers=layers), TOY, CPU)


@pytest.fixture(scope="module")
def distilled(finished, tmp_path_factory):
    repo = Repo(shutil.copytree(finished.path, tmp_path_factory.mktemp("distilled") / "repo"))
    settings = {"model": "encoder", "epochs": 1, "holdout": 0.2, "max_length": 64, "halves": False}
    repo.set("distill", {"enabled": True, **settings})
    with chdir(repo.path):
        for stage in ("check", "distill", "report"):
            stages.run(stage)
    return repo


@pytest.mark.pipeline
def test_transformers_alone_gives_the_labels_that_were_scored(distilled, polar_tasks):
    files = sorted(distilled.path.glob("data/sample/test/*.csv"))
    posts = pd.concat(map(pd.read_csv, files))
    done = subprocess.run(
        [sys.executable, "-c", PLAIN],
        input=json.dumps([*posts["text"], "far too long " * 600]),
        cwd=distilled.path,
        capture_output=True,
        text=True,
        check=True,
    )
    answers = json.loads(done.stdout)[:-1]
    scores = pd.DataFrame([{each["label"]: each["score"] for each in post} for post in answers])
    scores = scores[polar_tasks.names].to_numpy()
    labels = Labeller(distilled.path / "student", polar_tasks)(posts["text"].tolist())
    clear = np.abs(scores - 0.5) > 1e-6
    student = Labeller(distilled.path / "student", polar_tasks)
    assert (student([]).shape, student.cut_short([])) == ((0, 12), 0)  # a split without posts
    modes = {path.stat().st_mode for path in (distilled.path / "student").iterdir()}
    assert len(modes) == 1
    assert 0 < labels.mean() < 1 and clear.mean() > 0.9
    assert ((scores >= 0.5) == labels)[clear].all()


@pytest.mark.pipeline
def test_its_results_stand_beside_the_ensembles(distilled):
    results = json.loads((distilled.path / "metrics/student.json").read_text())
    for task, each in results["scores"]["test"].items():
        assert each["ensemble"] == pytest.approx(
            distilled.scores["test"][task]["macro_f1"], abs=1e-4
        )
    assert results["rows"]["train"]["cut short at max_length"]
    card = (distilled.path / "student/README.md").read_text()
    assert "library_name: transformers" in card and "optimistic" in card
    assert f"{results['scores']['dev']['type']['student']:.3f}" in card
    page = (distilled.path / "metrics/report.html").read_text("utf-8").partition('id="student"')[2]
    assert f"labels {results['posts_per_second']['student']:,} posts a second" in page


@pytest.mark.pipeline
def test_it_learns_from_raw_text_and_from_nothing_that_it_is_scored_on(repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    train, unlabeled = (store.read(store.posts_path(split)) for split in ("train", "unlabeled"))
    store.write(store.posts_path("unlabeled"), unlabeled.assign(in_test=unlabeled.index < 3))
    store.write(store.SYNTHETIC, train[:40].assign(text="made up from " + train["group"]))
    posts, soft, held_out, counts = transfer_set(Distill(holdout=0.3), load(), 0)
    texts = posts.groupby("source")["text"].agg(set)
    given = pd.concat(map(pd.read_csv, repo.path.glob("data/sample/train/*.csv")))["text"]
    assert texts["train"] == set(given) - set(held_out["text"])
    assert texts["train"] - set(train["text"])
    assert texts["synthetic"] == {
        f"made up from {g}" for g in {*train["group"][:40]} - {*held_out["group"]}
    }
    assert counts["unlabeled"]["left out: also in test"] == 3
    assert len(texts["halves"]) > len(texts["train"]) and np.isfinite(soft).all()


def test_a_users_own_student_folder_is_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "student").mkdir()
    (tmp_path / "student/thesis.txt").touch()
    with pytest.raises(UserError, match="move or delete"):
        refuse_foreign_folder()
