"""The GPU's path: on a pretend one, and on a real one where there is one."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import MDEBERTA, embed, of_family, scorer, toy_posts, train_member
from pretend_gpu import APPLE, DEVICE, GPU, pretend_gpu
from safetensors.torch import load_file, save_file
from torch.utils._python_dispatch import TorchDispatchMode

from tailfold.errors import UserError
from tailfold.members.encoder import hardware
from tailfold.members.encoder.batching import to_device
from tailfold.members.encoder.hardware import Hardware, out_of_memory
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.finetune import Finetune, fitting, member, optimizer
from tailfold.members.frozen import Encoder, Frozen
from tailfold.members.ngram import Ngram
from tailfold.members.workers import workers

POSTS = toy_posts(48)
FP32 = Hardware(torch.device("cpu"), torch.float32)
FP16 = replace(FP32, dtype=torch.float16)


def finetune(model, **changes):
    quick = {"folds": 1, "holdout": 0.25, "epochs": 1, "batch_size": 8, "predict_int8": False}
    return Finetune(kind="finetune", model=str(model), **quick | changes)


def train(settings, folder):
    return train_member(settings, POSTS, folder)


def predict(folder):
    return scorer(folder)(POSTS).probabilities


def run_on(monkeypatch, chosen):
    monkeypatch.setattr(Hardware, "best", lambda: chosen)


def test_the_pretend_gpu_catches_a_tensor_that_was_left_on_the_host(
    tiny_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        "tailfold.members.finetune.fitting.to_device", lambda values, _: torch.from_numpy(values)
    )
    with pretend_gpu(), pytest.raises(RuntimeError, match="on the same device"):
        train(finetune(tiny_model), tmp_path)


@pytest.mark.parametrize(
    ("action", "syncs"),
    [
        (lambda x: (x * torch.tensor(2.0)).sum(), 0),
        (lambda x: x[to_device(np.array([0]), DEVICE)], 0),
        (lambda x: x.sum().item(), 1),
        (lambda x: bool(x[0]), 1),
        (lambda x: x.tolist(), 1),
        (lambda x: x[x > 0], 1),
        (lambda x: x[torch.tensor([0])], 1),
        (lambda x: x.nonzero().cpu(), 2),
        (lambda x: x + torch.ones(3).to(DEVICE, non_blocking=True), 1),
        (lambda x: x + torch.tensor([1, 2, 3], device=DEVICE), 1),
    ],
)
def test_the_pretend_gpu_counts_what_makes_the_host_wait(action, syncs):
    with pretend_gpu() as gpu:
        action(torch.ones(3, device=DEVICE))
    assert len(gpu.syncs) == syncs


def test_the_pretend_apple_gpu_refuses_what_mps_lacks():
    with pytest.raises(TypeError, match="float64"), pretend_gpu(apple=True):
        to_device(np.ones(1), DEVICE)
    with pytest.raises(NotImplementedError, match="linalg_eig"), pretend_gpu(apple=True):
        torch.linalg.eig(torch.ones(2, 2, device=DEVICE))


MEMBERS = {
    "bert": {"pooling": "concat", "train_embeddings": True, "accumulate": 2, "batch_size": 4},
    "xlm-roberta": {"top_layers": 1, "int8": True, "predict_int8": True, "loss": "focal"},
    "deberta-v2": {"pooling": "cls", "train_embeddings": True},
    "convbert": {},
    "modernbert": {},
    "llama": {"lora": 2, "pooling": "last"},
}


@pytest.fixture(params=MEMBERS)
def finetuned(request, tiny_model, tmp_path):
    more = MDEBERTA if request.param == "deberta-v2" else {}
    model = of_family(request.param, Pretrained.find(tiny_model), tmp_path / "model", **more)
    return finetune(model, **MEMBERS[request.param])


def test_a_finetuned_member_runs_on_a_gpu_without_waiting_for_it(finetuned, tmp_path, monkeypatch):
    with pretend_gpu(apple=True) as gpu:
        train(finetuned, tmp_path / "member")
        on_gpu = predict(tmp_path / "member")
    assert len(gpu.steps) >= 5 and gpu.waiting_steps[1:] == []
    monkeypatch.setattr(Hardware, "has_int8", False)
    run_on(monkeypatch, FP32)
    np.testing.assert_allclose(on_gpu, predict(tmp_path / "member"), atol=1e-5)


@pytest.mark.parametrize("tokens", [False, True])
def test_a_frozen_member_runs_on_a_gpu(tiny_model, tmp_path, monkeypatch, tokens):
    settings = Frozen(kind="frozen", model=tiny_model, folds=2, epochs=2, int8=False, tokens=tokens)
    with pretend_gpu(apple=True):
        train(settings, tmp_path / "member")
        on_gpu = predict(tmp_path / "member")
    run_on(monkeypatch, FP32)
    np.testing.assert_allclose(on_gpu, predict(tmp_path / "member"), atol=1e-3)


@pytest.mark.parametrize("tokens", [False, True])
def test_a_frozen_members_steps_do_not_wait_for_the_gpu(tiny_model, tmp_path, tokens):
    with pretend_gpu() as gpu:
        train(
            Frozen(kind="frozen", model=tiny_model, folds=2, epochs=2, tokens=tokens),
            tmp_path / "member",
        )
    assert len(gpu.steps) >= 12
    assert len(gpu.waiting_steps) <= 2 + 2 * tokens, gpu.waiting_steps  # each head's first


REAL = [
    pytest.param("cuda", torch.bfloat16, marks=GPU),
    pytest.param("cuda", torch.float16, marks=GPU),
    pytest.param("mps", torch.float32, marks=APPLE),
]


def assert_agrees_with_the_cpu(settings, hardware, folder, monkeypatch):
    monkeypatch.setenv("TAILFOLD_WORKERS", "1")
    monkeypatch.setattr(Hardware, "has_int8", False)
    run_on(monkeypatch, hardware)
    train(settings, folder)
    on_gpu = predict(folder)
    run_on(monkeypatch, FP32)
    np.testing.assert_allclose(on_gpu, predict(folder), atol=0.03, equal_nan=False)


@pytest.mark.parametrize(("device", "dtype"), REAL)
def test_a_finetuned_member_on_a_real_gpu(finetuned, tmp_path, monkeypatch, device, dtype):
    def strictly(method):
        def run(*args):
            torch.cuda.set_sync_debug_mode("error")
            try:
                return method(*args)
            finally:
                torch.cuda.set_sync_debug_mode("default")

        return run

    if device == "cuda":
        monkeypatch.setattr(fitting.Steps, "gradients", strictly(fitting.Steps.gradients))
        monkeypatch.setattr(optimizer.Optimizer, "step", strictly(optimizer.Optimizer.step))
    real = Hardware(torch.device(device), dtype)
    assert_agrees_with_the_cpu(finetuned, real, tmp_path / "member", monkeypatch)


@pytest.mark.parametrize(("device", "dtype"), REAL)
def test_a_frozen_member_on_a_real_gpu(tiny_model, tmp_path, monkeypatch, device, dtype):
    settings = Frozen(kind="frozen", model=tiny_model, folds=2, epochs=2, int8=False)
    real = Hardware(torch.device(device), dtype)
    assert_agrees_with_the_cpu(settings, real, tmp_path / "member", monkeypatch)


def test_ngrams_leave_the_gpu_alone(tmp_path):
    with pretend_gpu() as gpu:
        train(Ngram(kind="ngram", folds=2), tmp_path)
        predict(tmp_path)
    assert not gpu.operations


def test_a_gpu_gets_neither_cudnn_attention_nor_kernels_from_the_hub(tiny_model, tmp_path):
    torch.backends.cuda.enable_cudnn_sdp(True)
    with pretend_gpu():
        train(finetune(tiny_model), tmp_path)
    assert not torch.backends.cuda.cudnn_sdp_enabled()
    assert not Pretrained.find(tiny_model).encoder().use_kernels


def test_each_foreach_list_has_one_type(tiny_model, tmp_path, monkeypatch):
    class Lists(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            if "_foreach" in str(operation):
                lists = (each for each in args if isinstance(each, list))
                seen.update(frozenset(tensor.dtype for tensor in each) for each in lists)
            return operation(*args, **kwargs or {})

    seen = Counter()
    run_on(monkeypatch, replace(FP32, dtype=torch.bfloat16))
    with Lists():
        train(finetune(tiny_model), tmp_path)
    assert set(seen) == {frozenset([torch.bfloat16]), frozenset([torch.float32])}


@pytest.mark.parametrize("changes", [{"top_layers": 1}, {"lora": 2}])
def test_fold_models_share_their_frozen_weights(tiny_model, tmp_path, monkeypatch, changes):
    run_on(monkeypatch, FP32)
    train(finetune(tiny_model, folds=3, **changes), tmp_path)
    encoder = sum(each.nbytes for each in Pretrained.find(tiny_model).encoder().parameters())
    trained = 4 * sum(each.numel() for each in load_file(tmp_path / "fold0.safetensors").values())
    with pretend_gpu() as gpu:
        score = scorer(tmp_path)
        score(POSTS[:1])
        loaded = gpu.uploaded
        score(POSTS[:1])
    assert encoder < loaded < 1.25 * encoder + 3 * trained < 3 * encoder
    assert gpu.uploaded - loaded < 1000  # the post's tokens


@pytest.mark.parametrize("kept", [0, 2**32])
def test_trained_word_embeddings_are_not_shared_between_folds(
    tiny_model, tmp_path, monkeypatch, kept
):
    run_on(monkeypatch, FP32)
    monkeypatch.setattr(member, "_MOST_KEPT", kept)
    changes = {"folds": 2, "top_layers": 1, "train_embeddings": True, "learning_rate": 0.01}
    oof = train(finetune(tiny_model, **changes), tmp_path)  # each from a network of its own
    rows = np.isfinite(oof[:, 0])
    with pretend_gpu() as gpu:
        score = scorer(tmp_path)
        np.testing.assert_allclose(score(POSTS).probabilities[rows], oof[rows], atol=1e-5)
        loaded = gpu.uploaded
        score(POSTS[:1])
    assert (gpu.uploaded - loaded < 1000) == bool(kept)


def with_weight(tiny_model, folder, value):
    """A copy whose first feed-forward layer has this bias."""
    shutil.copytree(tiny_model, folder)
    weights = load_file(folder / "model.safetensors")
    weights["encoder.layer.0.intermediate.dense.bias"].fill_(value)
    save_file(weights, folder / "model.safetensors")
    return folder


@pytest.mark.parametrize("frozen", [False, True])
def test_a_model_that_overflows_fp16_trains_and_predicts_in_fp32(
    tiny_model, tmp_path, monkeypatch, frozen
):
    settings = finetune(model := with_weight(tiny_model, tmp_path / "model", 1e5))
    if frozen:
        settings = Frozen(
            kind="frozen", model=str(model), folds=2, epochs=1, int8=False, tokens=True
        )
    run_on(monkeypatch, FP32)
    expected = train(settings, tmp_path / "fp32"), predict(tmp_path / "fp32")
    run_on(monkeypatch, FP16)
    np.testing.assert_equal(train(settings, tmp_path / "fp16"), expected[0])
    np.testing.assert_equal(predict(tmp_path / "fp16"), expected[1])
    assert np.isfinite(expected[1]).all()


def test_gradients_that_always_overflow_fp16_lead_to_fp32(tiny_model, tmp_path, monkeypatch):
    def overflowing(self, loss):
        backward(self, loss * (torch.inf if Hardware.best() == self._network.hardware else 1))

    settings, backward = finetune(tiny_model, batch_size=2), optimizer.Optimizer.backward
    run_on(monkeypatch, FP32)
    expected = train(settings, tmp_path / "fp32")
    run_on(monkeypatch, FP16)
    monkeypatch.setattr(optimizer.Optimizer, "backward", overflowing)
    np.testing.assert_equal(train(settings, tmp_path / "fp16"), expected)


def test_a_damaged_model_is_neither_cached_nor_left_out_of_the_vote(tiny_model, tmp_path):
    damaged = with_weight(tiny_model, tmp_path / "model", torch.nan)
    with pytest.raises(UserError, match="not finite"):
        embed(Encoder(model=str(damaged)), POSTS["text"].tolist(), tmp_path / "cache")
    assert not [path for path in tmp_path.glob("cache/*/*") if path.is_file()]

    train(finetune(tiny_model, top_layers=1), folder := tmp_path / "member")
    manifest = json.loads((folder / "member.json").read_text())
    manifest["settings"]["model"], manifest["revision"] = str(damaged), None
    (folder / "member.json").write_text(json.dumps(manifest))
    with pytest.raises(UserError, match="not finite"):
        predict(folder)


@pytest.fixture
def machine(monkeypatch):
    """Sets what torch says of the GPUs, and the error that their first kernel ends in."""

    def describe(error=None, mps=False, **answers):
        def fail(*_, **__):
            raise RuntimeError(error)

        monkeypatch.delenv("TAILFOLD_DEVICE", raising=False)
        monkeypatch.setattr(torch, "ones", fail if error else lambda *_, **__: torch.zeros(1))
        monkeypatch.setattr(torch.cuda, "init", fail)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.setattr(shutil, "which", lambda _: None)
        for name, answer in ({"is_available": False, "device_count": 0} | answers).items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
        hardware._warn_of_cpu.cache_clear()

    return describe


CARD = {"is_available": True, "device_count": 1, "current_device": 0, "get_device_name": "V100"}


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        (CARD | {"is_bf16_supported": True}, "cuda, bfloat16"),
        (CARD | {"is_bf16_supported": False}, "cuda, float16"),
        ({"mps": True}, "mps, float32"),
    ],
)
def test_a_gpu_is_used_unless_the_cpu_is_chosen(machine, monkeypatch, description, expected):
    machine(**description)
    assert str(Hardware.best()) == expected
    monkeypatch.setenv("TAILFOLD_DEVICE", "cpu")
    assert Hardware.best().is_cpu
    monkeypatch.setenv("TAILFOLD_DEVICE", "tpu")
    with pytest.raises(UserError, match='TAILFOLD_DEVICE is "tpu"; give cpu or auto'):
        Hardware.best()


@pytest.mark.parametrize(
    ("error", "message"),
    [
        ("no kernel image is available", r"\(V100\) is sm_70, .* for sm_75, sm_80 only; install"),
        ("device is busy or unavailable\nMore", r"not work \(device is busy or unavailable\); see"),
    ],
)
def test_a_card_that_cannot_run_is_named_with_the_fix(machine, error, message):
    machine(error, get_device_capability=(7, 0), get_arch_list=["sm_75", "sm_80"], **CARD)
    with pytest.raises(UserError, match=message):
        Hardware.best()


def test_with_an_old_driver_one_process_runs_on_the_cpu_and_says_why(machine, capsys):
    machine("The NVIDIA driver on your system is too old", device_count=4)
    with workers(None) as run:  # another process could not be given a lambda
        assert list(run(lambda *_: Hardware.best().is_cpu, [None])) == [(0, True)]
    assert capsys.readouterr().err.count("too old); update the NVIDIA driver") == 1


def test_a_gpu_that_goes_unused_is_named(machine, monkeypatch, capsys):
    machine("MPS backend out of memory", mps=True)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert Hardware.best().is_cpu
    warnings = capsys.readouterr().err
    assert "this torch has no CUDA; install" in warnings and "Apple's GPU does not" in warnings


@pytest.mark.parametrize("error", ["MPS backend out of memory", "CUBLAS_STATUS_ALLOC_FAILED"])
def test_every_gpus_lack_of_memory_gets_the_advice(error):
    with pytest.raises(UserError, match="out of memory; use less"), out_of_memory("use less"):
        raise RuntimeError(error)
