import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TOY, toy_posts
from safetensors.torch import load_file
from torch.nn import functional
from transformers import AutoConfig, AutoModel

from tailfold.errors import UserError
from tailfold.members import kinds
from tailfold.members.encoder.batching import Tokens
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.inference import infer
from tailfold.members.encoder.int8 import quantize
from tailfold.members.encoder.outputs import TaskLoss
from tailfold.members.encoder.pretrained import Pretrained, layer_stack
from tailfold.members.finetune import fitting, member
from tailfold.members.finetune.network import Network
from tailfold.members.settings import Finetune
from tailfold.members.training_set import TrainingSet

CPU = Hardware(torch.device("cpu"), torch.float32)
POSTS = toy_posts(120)
DATA = TrainingSet.of(POSTS, TOY, 2, 0)


@pytest.fixture
def settings(tiny_model):
    defaults = {"kind": "finetune", "model": tiny_model, "folds": 2, "epochs": 1}
    return lambda **changes: Finetune(**defaults | changes)


@pytest.fixture
def pretrained(tiny_model):
    return Pretrained.load(tiny_model)


@pytest.fixture
def tokens(pretrained):
    return Tokens.of(POSTS["text"].tolist(), pretrained.tokenizer, 128)


@pytest.mark.parametrize("pooling", ["cls", "mean", "concat"])
@torch.no_grad()
def test_a_padded_batch_matches_plain_passes_over_single_posts(
    settings, pretrained, tokens, pooling
):
    network = Network(pretrained.encoder, settings(pooling=pooling), TOY).eval()
    rows = np.arange(8)
    assert len(set(tokens.lengths[rows])) > 1
    for row, logits in zip(rows, network(*tokens.batch(rows, CPU.device)), strict=True):
        inputs = pretrained.tokenizer(POSTS["text"][row], return_tensors="pt")
        states = pretrained.encoder(**inputs).last_hidden_state[0]
        pooled = {"cls": states[0], "mean": states.mean(0), "max": states.max(0).values}
        if pooling == "concat":
            layers = zip(network.pool.projections, pooled.values(), strict=True)
            pooled["concat"] = torch.cat([torch.tanh(layer(part)) for layer, part in layers])
        torch.testing.assert_close(logits, network.head(pooled[pooling]))


@pytest.mark.parametrize("kind", ["bce", "focal", "cross_entropy"])
def test_losses_match_torchs_own_and_skip_unknown_labels(kind):
    torch.manual_seed(0)
    targets = torch.from_numpy(DATA.targets)
    logits = torch.randn(targets.shape, requires_grad=True)
    expected = 0
    for task in TOY:
        known = targets[:, TOY.span(task)].isfinite().all(1)
        scores, truth = (each[known, TOY.span(task)] for each in (logits, targets))
        classes = 3 if task.kind == "multiclass" else 2
        weight = len(truth) / (classes * truth.sum(0)) if kind == "bce" else None
        if task.kind == "multiclass":
            loss = functional.cross_entropy(scores, truth, weight, reduction="none")
        else:
            loss = functional.binary_cross_entropy_with_logits(
                scores, truth, pos_weight=weight, reduction="none"
            )
        expected += (loss * (1 - torch.exp(-loss)) ** 2 if kind == "focal" else loss).mean()

    ours = TaskLoss(kind, 2.0, TOY, DATA.targets)(logits, targets)

    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits) for each in (ours, expected)))


def test_batches_hold_every_post_once_with_little_padding(pretrained, sample):
    tokens = Tokens.of(sample["text"].tolist(), pretrained.tokenizer, 128)
    rows = np.arange(len(sample))
    batches = tokens.shuffled(rows, 16, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == rows.tolist()
    assert max(map(len, batches)) == 16
    padded = sum(tokens.batch(batch, CPU.device)[0].numel() for batch in batches)
    assert padded < 1.06 * tokens.lengths.sum()


def test_posts_that_are_cut_short_are_counted(pretrained):
    tokens = Tokens.of(["cat " * 6, "cat " * 7], pretrained.tokenizer, 8)
    assert (tokens.lengths.tolist(), tokens.cut_short.sum()) == ([8, 8], 1)
    assert tokens.ids[1][-1] == pretrained.tokenizer.sep_token_id


def test_training_stops_early_and_goes_back_to_the_best_epoch(
    settings, pretrained, tokens, monkeypatch
):
    chosen = settings(epochs=10, patience=2)
    network = Network(pretrained.encoder, chosen, TOY)
    scores, heads = iter([0.2, 0.6, 0.5, 0.4, 0.9]), []

    def scripted(*_):
        heads.append(network.head.weight.detach().clone())
        return next(scores)

    monkeypatch.setattr(fitting, "_stopping_score", scripted)
    assert fitting.fit_fold(network, tokens, DATA, 0, chosen, CPU) == [0.2, 0.6, 0.5, 0.4]
    assert torch.equal(network.head.weight, heads[1])
    assert not torch.equal(heads[1], heads[3])


def test_stopping_posts_are_neither_trained_on_nor_held_out(settings):
    trained, stopping = fitting.split_rows(DATA, 0, settings(epochs=3))
    assert len(stopping) == 6
    assert sorted([*trained, *stopping]) == np.flatnonzero(DATA.fold != 0).tolist()


def test_an_interrupted_member_goes_on_to_the_same_result(settings, tmp_path, monkeypatch):
    whole = kinds.train(settings(), DATA, tmp_path).probabilities
    (tmp_path / "fold1.safetensors").unlink()
    fitted = []
    monkeypatch.setattr(member, "fit_fold", lambda *a: fitted.append(a[3]) or fitting.fit_fold(*a))
    np.testing.assert_equal(kinds.train(settings(), DATA, tmp_path).probabilities, whole)
    assert fitted == [1]


def test_only_trained_weights_are_stored(settings, tmp_path):
    kinds.train(settings(top_layers=1), DATA, tmp_path)
    names = load_file(tmp_path / "fold0.safetensors")
    assert {name.partition("layer.1.")[0] for name in names} == {
        "encoder.encoder.",
        "head.weight",
        "head.bias",
    }


def test_a_changed_or_missing_base_model_is_named(settings, tiny_model, tmp_path):
    base = shutil.copytree(tiny_model, tmp_path / "base")
    kinds.train(settings(model=str(base)), DATA, tmp_path / "member")
    (base / "config.json").write_text(Path(tiny_model, "config.json").read_text() + " ")
    with pytest.raises(UserError, match="has changed since training"):
        kinds.predict(tmp_path / "member", TOY, {"dev": POSTS})
    with pytest.raises(UserError, match="cannot load the model"):
        Pretrained.load(str(tmp_path / "absent"))


def test_a_diverged_model_is_not_saved(settings, tmp_path):
    with pytest.raises(UserError, match="learning_rate"):
        kinds.train(settings(learning_rate=1e30), DATA, tmp_path)
    assert not list(tmp_path.glob("*.safetensors"))


@pytest.mark.parametrize("family", ["xlm-roberta", "deberta-v2", "convbert", "distilbert"])
def test_other_encoder_families_train(settings, pretrained, tokens, family):
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = AutoConfig.for_model(family, vocab_size=100, embedding_size=32, **sizes)
    chosen = settings(top_layers=1, pooling="concat")
    network = Network(AutoModel.from_config(config), chosen, TOY)
    before = network.trained_weights()
    fitting.fit_fold(network, tokens, DATA, 0, chosen, CPU)
    moved = [name for name, new in network.trained_weights().items() if (new != before[name]).any()]
    assert any(".layer.1." in name for name in moved)
    assert not any(".layer.0." in name for name in moved)
    together = network.probabilities(tokens, np.arange(40), CPU, "")
    shortest = tokens.lengths[:40].argmin(keepdims=True)
    alone = network.probabilities(tokens, shortest, CPU, "")
    np.testing.assert_allclose(alone, together[shortest], atol=1e-5)


GPU = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


@pytest.mark.parametrize(
    ("device", "dtype"),
    [
        ("cpu", torch.bfloat16),
        ("cpu", torch.float16),
        pytest.param("cuda", torch.bfloat16, marks=GPU),
        pytest.param("cuda", torch.float16, marks=GPU),
    ],
)
def test_half_precision_learns_and_agrees_with_fp32(settings, tmp_path, monkeypatch, device, dtype):
    chosen = settings(epochs=12, patience=None, learning_rate=5e-3, train_embeddings=True)
    monkeypatch.setattr(Hardware, "best", lambda: Hardware(torch.device(device), dtype))
    kinds.train(chosen, DATA, tmp_path)
    half = kinds.predict(tmp_path, TOY, {"dev": POSTS})["dev"].probabilities
    monkeypatch.setattr(Hardware, "best", lambda: CPU)
    full = kinds.predict(tmp_path, TOY, {"dev": POSTS})["dev"].probabilities
    assert ((half[:, 0] > 0.5) == POSTS["bad:bad"]).mean() > 0.9
    np.testing.assert_allclose(half, full, atol=0.02)


@pytest.mark.skipif(not CPU.has_int8, reason="needs AVX2")
def test_int8_stays_close_to_fp32_and_keeps_posts_apart(pretrained, tokens):
    def states(rows):
        def first_token(ids, mask):
            return pretrained.encoder(input_ids=ids, attention_mask=mask).last_hidden_state[:, 0]

        return infer(first_token, tokens, rows, CPU, lambda _: None)

    rows = np.arange(len(POSTS))
    exact = states(rows)
    quantize(layer_stack(pretrained.encoder))
    rough = states(rows)
    assert 0 < (rough - exact).abs().max() < 0.01
    torch.testing.assert_close(states(rows[5:6])[0], rough[5], atol=1e-5, rtol=0)
