"""Our own BERT, the stored forms of weights, and `tailfold export`."""

import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, of_family, toy_posts
from pretend_gpu import pretend_gpu
from repos import Repo
from safetensors.torch import load_file
from typer.testing import CliRunner

import tailfold
from tailfold.cli.app import app
from tailfold.errors import UserError
from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.encoder.tokenizer import SavedTokenizer, save_tokenizer
from tailfold.members.frozen import Encoder, states
from tailfold.members.ngram.storage import decoded, encoded
from tailfold.model.exporting import export_model

RELEASED = ROOT / "tests/released/0.2.0/model"
TEXTS = [*toy_posts(30)["text"], "", "cat [PAD] dog", "bad red " * 99]


def read(model, **settings):
    pretrained = Pretrained.find(str(model))
    reader = states.StateReader(pretrained, Encoder(model=str(model), tokens=True, **settings))
    vectors, packed = reader.read(Tokens.of(TEXTS, pretrained.tokenizer(), 16))
    return vectors.astype(float), np.concatenate(packed)


def export_encoder(model, folder, **settings):
    pretrained = Pretrained.find(model)
    folder.mkdir()
    save_tokenizer(pretrained.tokenizer(), folder)
    return states.export(pretrained, Encoder(model=model, **settings), folder)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "model"
    done = CliRunner().invoke(app, ["export", str(folder), "--model", str(RELEASED)])
    assert done.exit_code == 0, done.exception
    return folder


@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_our_bert_gives_the_states_of_transformers(tiny_model, tmp_path, monkeypatch, family):
    model = of_family(family, Pretrained.find(tiny_model), tmp_path)
    monkeypatch.setenv("TAILFOLD_DEVICE", "cpu")
    assert Pretrained.find(model).bert(Hardware.best())
    ours = read(model, layers=[1, 2])
    monkeypatch.setattr(Pretrained, "bert", lambda *_: None)
    if Hardware.best().has_int8:
        np.testing.assert_equal(ours, read(model, layers=[1, 2]))
    else:  # floating-point products round differently in batches of other sizes
        np.testing.assert_allclose(ours[0], read(model, layers=[1, 2])[0], atol=0.02)


def test_a_bert_with_another_activation_is_left_to_transformers(tiny_model, tmp_path):
    model = of_family("bert", Pretrained.find(tiny_model), tmp_path, hidden_act="relu")
    assert Pretrained.find(model).bert(Hardware(torch.device("cpu"), torch.float32)) is None


def test_a_bert_is_exported_in_int8_and_runs_on_any_device(tiny_model, tmp_path):
    assert export_encoder(tiny_model, tmp_path / "int8", layers=[1]) == [1]
    weights = load_file(tmp_path / "int8/int8.safetensors")
    assert not [name for name in weights if "layer.1" in name]
    for name in ("embeddings.word_embeddings", "encoder.layer.0.output.dense"):
        assert weights[f"{name}.weight"].dtype == torch.int8
    expected = read(tiny_model, layers=[1])[0]
    np.testing.assert_allclose(read(tmp_path / "int8", layers=[1])[0], expected, atol=0.05)
    with pretend_gpu():
        np.testing.assert_allclose(read(tmp_path / "int8", layers=[1])[0], expected, atol=0.05)


@pytest.mark.parametrize(("family", "int8"), [("bert", False), ("electra", True), ("t5", True)])
def test_other_encoders_lose_only_what_never_runs(tiny_model, tmp_path, family, int8):
    more = {"d_ff": 64, "num_decoder_layers": 1} if family == "t5" else {}
    model = of_family(family, Pretrained.find(tiny_model), tmp_path / "whole", **more)
    export_encoder(model, tmp_path / "cut", layers=[1], int8=int8)
    names = " ".join(load_file(tmp_path / "cut/model.safetensors"))
    assert not [part for part in ("encoder.layer.1", "block.1", "decoder.block") if part in names]
    found, expected = (read(each, layers=[1], int8=int8) for each in (tmp_path / "cut", model))
    # Where weights lie in memory can move a last bit, and with it a rounding to int8.
    np.testing.assert_allclose(found[0], expected[0], atol=0.02 if int8 else 0.002)


@pytest.mark.parametrize("options", [{}, {"truncation": True, "max_length": 8}])
def test_a_saved_tokenizer_gives_the_same_ids_and_offsets(tiny_model, tmp_path, options):
    save_tokenizer(original := Pretrained.find(tiny_model).tokenizer(), tmp_path)
    for texts in (TEXTS, TEXTS[-1]):
        found, expected = (
            tokenizer(texts, return_offsets_mapping=True, **options)
            for tokenizer in (SavedTokenizer(tmp_path), original)
        )
        assert found == {name: expected[name] for name in ("input_ids", "offset_mapping")}


def test_a_weight_in_one_byte_keeps_its_size_and_sign():
    weights = np.random.default_rng(0).standard_t(3, (2, 500, 3)).astype(np.float32)
    weights[:, :, 2] = weights[:, 0] = 0
    stored = encoded({"weights": weights})
    found, largest = decoded(stored)["weights"], np.abs(weights).max(axis=1, keepdims=True)
    assert stored["weights"].nbytes == weights.size
    assert (np.abs(found - weights) <= 0.023 * (np.abs(weights) + largest / 255)).all()
    assert not found[weights == 0].any()


def test_an_exported_model_predicts_the_same_and_can_be_exported_again(exported, tmp_path):
    expected = tailfold.load(RELEASED).predict_proba(TEXTS)
    np.testing.assert_allclose(tailfold.load(exported).predict_proba(TEXTS), expected, atol=0.005)
    export_model(exported, tmp_path / "again")
    assert Repo(exported).bytes_of("**/*") == Repo(tmp_path / "again").bytes_of("**/*")
    assert len({path.stat().st_mode for path in exported.rglob("*.*")}) == 1


def test_a_frozen_bert_loads_without_transformers_or_the_hub(exported):
    code = (
        "import sys; from helpers import scorer, toy_posts; from pathlib import Path\n"
        "from tailfold.model.card import Card; from tailfold.tasks import Tasks\n"
        "scorer(Path('members/frozen'), Tasks(Card.read(Path()).tasks))\n"
        "print('loaded', {'transformers', 'huggingface_hub'} & set(sys.modules))"
    )
    output = Repo(exported).run(sys.executable, "-c", code, PYTHONPATH=str(ROOT / "tests"))
    assert "loaded set()" in output


@pytest.mark.parametrize("name", ["int8.safetensors", "tokenizer.json"])
def test_a_copy_that_was_cut_short_is_named(exported, tmp_path, name):
    shutil.copytree(exported, tmp_path / "model")
    path = tmp_path / "model/members/frozen/pretrained" / name
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(UserError, match="pretrained is damaged; export the model again"):
        tailfold.load(tmp_path / "model")


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(tmp_path):
    source = Path(shutil.copytree(RELEASED, tmp_path / "model"))
    with pytest.raises(UserError, match="exists already"):
        export_model(source, tmp_path)
    with pytest.raises(UserError, match="is inside"):
        export_model(source, source / "members/ngram/copy")
    (source / "members/ngram/member.json").write_text("{")
    with pytest.raises(UserError, match="damaged"):
        export_model(source, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [source]


def test_the_version_is_shown():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"tailfold {version('tailfold')}\n"
