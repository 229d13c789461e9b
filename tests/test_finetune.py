import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import MDEBERTA, TOY, of_family, scorer, toy_posts, train_member, training_set
from pretend_gpu import APPLE, GPU
from safetensors.torch import load_file
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoModel

from tailfold.errors import UserError
from tailfold.members.encoder.batching import Tokens, shuffled_batches
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.inference import infer
from tailfold.members.encoder.int8 import measuring, quantize
from tailfold.members.encoder.outputs import TaskLoss
from tailfold.members.encoder.precision import use_unchecked_masks
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.finetune import Finetune, calibration, fitting
from tailfold.members.finetune.dropout import SlicedDropout
from tailfold.members.finetune.network import Network
from tailfold.members.finetune.optimizer import Optimizer
from tailfold.members.finetune.rows import EmbeddingRows
from tailfold.members.manifest import Manifest
from tailfold.members.training_set import TrainingSet

CPU = Hardware(torch.device("cpu"), torch.float32)
POSTS = toy_posts(120)
DATA = TrainingSet.of(POSTS, TOY, 0, 2)
UNPINNED = Manifest(settings={}, columns=[])
ROWS = np.arange(len(POSTS))
HALF = [
    ("cpu", torch.bfloat16),
    ("cpu", torch.float16),
    pytest.param("cuda", torch.bfloat16, marks=GPU),
    pytest.param("cuda", torch.float16, marks=GPU),
]


@pytest.fixture
def settings(tiny_model):
    defaults = {"kind": "finetune", "model": tiny_model, "folds": 2, "epochs": 1}
    return lambda **changes: Finetune(**defaults | changes)


@pytest.fixture
def pretrained(tiny_model):
    return Pretrained.find(tiny_model)


@pytest.fixture
def tokens(pretrained):
    return Tokens.of(POSTS["text"].tolist(), pretrained.tokenizer(), 128)


def predict(folder):
    return scorer(folder)(POSTS).probabilities


@pytest.mark.parametrize("pooling", ["cls", "mean", "concat", "last"])
@torch.no_grad()
def test_a_padded_batch_matches_plain_passes_over_single_posts(
    settings, pretrained, tokens, pooling
):
    network = Network(pretrained, settings(pooling=pooling), TOY, CPU).eval()
    plain, tokenizer, rows = (
        AutoModel.from_pretrained(pretrained.name),
        pretrained.tokenizer(),
        ROWS[:8],
    )
    assert len(set(tokens.lengths[rows])) > 1
    for row, logits in zip(rows, network(*tokens.batch(rows, CPU.device)), strict=True):
        states = plain(**tokenizer(POSTS["text"][row], return_tensors="pt")).last_hidden_state[0]
        pooled = {"cls": states[0], "mean": states.mean(0), "max": states.max(0).values}
        if pooling == "concat":
            layers = zip(network.pool.projections, pooled.values(), strict=True)
            pooled["concat"] = torch.cat([torch.tanh(layer(part)) for layer, part in layers])
        torch.testing.assert_close(logits, network.head((pooled | {"last": states[-1]})[pooling]))


@pytest.mark.parametrize(("device", "dtype"), [("cpu", torch.float32), *HALF])
def test_the_fast_paths_logits_gradients_and_update_match_plain_transformers(
    settings, pretrained, tokens, device, dtype
):
    hardware, rows = Hardware(torch.device(device), dtype), ROWS[:12]
    chosen = settings(train_embeddings=True, batch_size=5, learning_rate=1e-3)
    network = Network(pretrained, chosen, TOY, hardware).eval()
    plain = torch.nn.Module()
    plain.encoder, plain.head = AutoModel.from_pretrained(pretrained.name), torch.nn.Linear(32, 6)
    plain.load_state_dict(network.state_dict())
    inputs = pretrained.tokenizer()(POSTS["text"][rows].tolist(), padding=True, return_tensors="pt")
    mask = inputs.attention_mask[..., None]
    logits = plain.head((plain.encoder(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1))
    TaskLoss("bce", 0, TOY, DATA.targets)(logits, torch.from_numpy(DATA.targets[rows])).backward()

    def assert_near(ours, theirs, times=1):
        tolerance = times * (1e-4 if dtype == torch.float32 else 0.03)
        assert (ours.float().cpu() - theirs).norm() <= tolerance * theirs.norm()

    steps = fitting.Steps(network, tokens, DATA, ROWS, chosen)
    with torch.no_grad():
        assert_near(network(*tokens.batch(rows, hardware.device)), logits)
    steps.gradients(rows)  # in three accumulated parts
    scale = float(steps.optimizer._scale)
    # A key's bias has no effect, so its gradient is rounding alone.
    theirs = {
        n: w for n, w in plain.named_parameters() if w.grad is not None and "key.bias" not in n
    }
    table = theirs.pop("encoder.embeddings.word_embeddings.weight")
    for name, weight in theirs.items():
        assert_near(network.get_parameter(name).grad.float() / scale, weight.grad)
    lookups = list(steps.optimizer._rows._lookups)
    ids, gradients, norm = steps.optimizer._rows.gather()
    assert_near(gradients / scale, table.grad[ids.cpu()])
    assert_near(norm / scale, table.grad.norm())

    steps.optimizer._rows._lookups = lookups
    before = {name: weight.detach().clone() for name, weight in theirs.items()}
    torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
    torch.optim.AdamW(plain.parameters(), lr=1e-3).step()
    steps.optimizer.step(1)
    ours, expected = (
        torch.cat([(weights[name].detach().cpu() - before[name]).flatten() for name in theirs])
        for weights in (steps.optimizer._master, theirs)
    )
    assert_near(ours, expected, 10)


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=GPU), pytest.param("mps", marks=APPLE)]
)
def test_clipping_matches_torchs_own_over_steps_of_unlike_sizes(settings, pretrained, device):
    """One step would not show it: Adam's first is the same at any scale."""
    chosen = settings(top_layers=1, learning_rate=1e-3)
    hardware = Hardware(torch.device(device), torch.float32)
    network = Network(pretrained, chosen, TOY, hardware)
    ours = [weight for weight in network.parameters() if weight.requires_grad]
    theirs = [weight.detach().cpu().clone() for weight in ours]
    optimizer, adam = Optimizer(network, chosen, hardware), torch.optim.AdamW(theirs, lr=1e-3)
    for size in (100, 1e-4, 3, 0.01):
        for weight, plain in zip(ours, theirs, strict=True):
            plain.grad = size * torch.randn_like(plain)
            weight.grad = plain.grad.to(device, copy=True)
        optimizer.step(1)
        torch.nn.utils.clip_grad_norm_(theirs, 1.0)
        adam.step()
    torch.testing.assert_close(ours, theirs, check_device=False, atol=1e-6, rtol=0)


def test_a_rare_tokens_row_moves_as_far_as_under_adam():
    ours, theirs = (torch.nn.Embedding.from_pretrained(torch.zeros(2, 1)) for _ in range(2))
    rows, adam = EmbeddingRows(ours), torch.optim.Adam(theirs.requires_grad_().parameters(), lr=1)
    for step in range(1200):
        ids = torch.tensor([[0, 1, 1] if step == 1000 else [0]])
        for table in (ours, theirs):
            table(ids).sum().backward()
        rows.step(*rows.gather()[:2], 1)
        adam.step()
        adam.zero_grad()
    torch.testing.assert_close(ours.weight, theirs.weight, rtol=0.02, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_sliced_dropout_drops_its_share_anew_and_keeps_the_mean(dtype):
    torch.manual_seed(0)
    with SlicedDropout():
        first, second = (torch.nn.Dropout(0.1)(torch.ones(10**6, dtype=dtype)) for _ in range(2))
        assert torch.nn.Dropout(0.1).eval()(first) is first
    assert first.float().mean() == pytest.approx(1, abs=0.001)
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.003)
    assert (first + second == 0).float().mean() == pytest.approx(0.01, abs=0.001)


@pytest.mark.parametrize(("device", "dtype"), HALF[1:])
def test_a_step_reads_nothing_back_from_the_device(settings, pretrained, tokens, device, dtype):
    class Reads(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments, options=None):
            assert not any(n in str(operation) for n in ("_local_scalar", "nonzero", "unique"))
            return operation(*arguments, **options or {})

    chosen = settings(train_embeddings=True)
    network = Network(pretrained, chosen, TOY, Hardware(torch.device(device), dtype)).eval()
    use_unchecked_masks(network.encoder)  # as on a GPU
    steps = fitting.Steps(network, tokens, DATA, ROWS, chosen)
    with Reads():
        steps.gradients(ROWS[:16])
        steps.optimizer.step(1)


def test_an_fp16_overflow_skips_the_step_and_lowers_the_scale(settings, pretrained, tokens):
    chosen = settings(train_embeddings=True)
    network = Network(pretrained, chosen, TOY, Hardware(CPU.device, torch.float16))
    steps = fitting.Steps(network, tokens, DATA, ROWS, chosen)
    before = {name: weight.clone() for name, weight in network.state_dict().items()}
    steps.optimizer._scale.fill_(2.0**40)
    steps.run([ROWS[:16]], "")
    torch.testing.assert_close(dict(network.state_dict()), before, rtol=0, atol=0)
    assert steps.optimizer._scale == 2.0**39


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
    tokens = Tokens.of(sample["text"].tolist(), pretrained.tokenizer(), 128)
    rows = np.arange(len(sample))
    batches = shuffled_batches(tokens.lengths, rows, 16, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == rows.tolist()
    assert max(map(len, batches)) == 16
    padded = sum(tokens.batch(batch, CPU.device)[0].numel() for batch in batches)
    assert padded < 1.06 * tokens.lengths.sum()


def test_posts_that_are_cut_short_are_counted(pretrained):
    tokens = Tokens.of(["cat " * 6, "cat " * 7], pretrained.tokenizer(), 8)
    assert (tokens.lengths.tolist(), tokens.cut_short.sum()) == ([8, 8], 1)
    assert tokens.ids[-1] == pretrained.tokenizer().sep_token_id


def test_training_stops_early_and_goes_back_to_the_best_epoch(
    settings, pretrained, tokens, monkeypatch
):
    chosen = settings(epochs=10, patience=2)
    network = Network(pretrained, chosen, TOY, CPU)
    scores, heads = iter([0.2, 0.6, 0.5, 0.4, 0.9]), []

    def scripted(*_):
        heads.append(network.head.weight.detach().clone())
        return next(scores)

    monkeypatch.setattr(fitting, "_stopping_score", scripted)
    weights = fitting.fit_fold(network, tokens, DATA, 0, chosen, "")
    assert len(heads) == 4
    assert torch.equal(weights["head.weight"], heads[1].half())
    assert not torch.equal(heads[1], heads[3])


def test_stopping_posts_are_neither_trained_on_nor_held_out(settings):
    trained, stopping = fitting.split_rows(DATA, 0, settings(epochs=3))
    assert len(stopping) == 6
    assert sorted([*trained, *stopping]) == np.flatnonzero(DATA.fold != 0).tolist()


def test_only_trained_weights_are_stored_and_every_score_comes_from_them(settings, tmp_path):
    chosen = settings(top_layers=1, train_embeddings=True, predict_int8=False, folds=1, holdout=0.5)
    oof = train_member(chosen, POSTS, tmp_path)
    stored = load_file(tmp_path / "fold0.safetensors")
    own = {"head.weight", "head.bias", "embeddings", "embedding_rows", "held_out_probabilities"}
    assert {name.partition("layer.1.")[0] for name in stored} == {"encoder.encoder.", *own}
    assert stored["embeddings"].shape == (18, 32)  # six words, ten digits, [CLS] and [SEP]
    assert stored["encoder.encoder.layer.1.output.dense.weight"].dtype == torch.float16
    rows = training_set(chosen, POSTS).held_out(0)
    np.testing.assert_equal(scorer(tmp_path)(POSTS.iloc[rows]).probabilities, oof[rows])


def test_a_model_per_task_learns_from_that_tasks_labels_alone(settings, tmp_path):
    chosen = settings(per_task=True, predict_int8=False)
    before = chosen.fit(DATA, tmp_path / "a", UNPINNED, None).probabilities
    changed = DATA.take(ROWS)
    changed.targets[:, 3:] = changed.targets[::-1, 3:]
    after = chosen.fit(changed, tmp_path / "b", UNPINNED, None).probabilities
    assert len(list(tmp_path.glob("a/fold*"))) == 6
    np.testing.assert_equal(after[:, :3], before[:, :3])
    assert not np.allclose(after[:, 3:], before[:, 3:])


def test_a_changed_or_missing_base_model_is_named(settings, tiny_model, tmp_path):
    base = shutil.copytree(tiny_model, tmp_path / "base")
    train_member(settings(model=str(base)), POSTS, tmp_path / "member")
    (base / "config.json").write_text(Path(tiny_model, "config.json").read_text() + " ")
    with pytest.raises(UserError, match="has changed since training"):
        predict(tmp_path / "member")
    with pytest.raises(UserError, match="cannot load the model"):
        Pretrained.find(str(tmp_path / "absent")).tokenizer()


def test_a_diverged_model_is_not_saved(settings, tmp_path):
    with pytest.raises(UserError, match="learning_rate"):
        train_member(settings(learning_rate=1e30), POSTS, tmp_path)
    assert not list(tmp_path.glob("*.safetensors"))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=GPU)])
def test_running_out_of_memory_names_the_setting(settings, tmp_path, monkeypatch, device):
    monkeypatch.setattr(Network, "forward", lambda *_: torch.empty(2**55, device=device))
    with pytest.raises(UserError, match="out of memory; lower the member's batch_size"):
        train_member(settings(), POSTS, tmp_path)
    assert not list(tmp_path.glob("*.safetensors"))


@pytest.mark.parametrize(
    ("family", "more"),
    [
        ("xlm-roberta", {}),
        ("deberta-v2", MDEBERTA),
        ("convbert", {}),
        ("distilbert", {"hidden_dim": 64}),
        ("modernbert", {}),
        ("albert", {}),
        ("llama", {}),
        ("t5", {"d_ff": 64, "d_kv": 16}),
    ],
)
def test_other_families_learn(settings, pretrained, tmp_path, monkeypatch, family, more):
    monkeypatch.setattr(Hardware, "best", lambda: Hardware(CPU.device, torch.bfloat16))
    model = of_family(family, pretrained, tmp_path / "model", **more)
    quick = {"epochs": 10, "patience": None, "learning_rate": 3e-3, "folds": 1, "holdout": 0.1}
    chosen = settings(model=model, pooling="concat", train_embeddings=True, **quick)
    train_member(chosen, POSTS, tmp_path / "member")
    together = predict(tmp_path / "member")
    assert ((together[:, 0] > 0.5) == POSTS["bad:bad"]).mean() > 0.9
    alone = scorer(tmp_path / "member")(POSTS[:1]).probabilities
    np.testing.assert_allclose(alone, together[:1], atol=0.02)


def test_a_decoder_cannot_pool_its_first_token(settings, pretrained, tmp_path):
    model = of_family("llama", pretrained, tmp_path)
    with pytest.raises(UserError, match="set pooling to last"):
        Network(Pretrained.find(model), settings(pooling="cls"), TOY, CPU)


@pytest.mark.download
@pytest.mark.slow
def test_lora_teaches_an_llm_and_stores_only_its_adapters(settings, tmp_path):
    quick = {
        "folds": 1,
        "holdout": 0.25,
        "epochs": 3,
        "patience": None,
        "learning_rate": 1e-3,
        "batch_size": 8,
    }
    chosen = settings(model="HuggingFaceTB/SmolLM2-135M-Instruct", lora=4, pooling="mean", **quick)
    data = training_set(chosen, POSTS)
    oof, rows = train_member(chosen, POSTS, tmp_path), data.held_out(0)
    assert ((oof[rows, 0] > 0.5) == POSTS["bad:bad"][rows]).mean() > 0.85
    stored = load_file(tmp_path / "fold0.safetensors")
    assert all("lora_" in name for name in stored if name.startswith("encoder."))
    assert all(weight.any() for name, weight in stored.items() if "lora_B" in name)
    np.testing.assert_equal(scorer(tmp_path)(POSTS.iloc[rows]).probabilities, oof[rows])


@pytest.mark.parametrize(("device", "dtype"), HALF)
def test_half_precision_learns_and_agrees_with_fp32(settings, tmp_path, monkeypatch, device, dtype):
    chosen = settings(epochs=12, patience=None, learning_rate=5e-3, train_embeddings=True)
    monkeypatch.setattr(Hardware, "best", lambda: Hardware(torch.device(device), dtype))
    train_member(chosen, POSTS, tmp_path)
    half = predict(tmp_path)
    monkeypatch.setattr(Hardware, "best", lambda: CPU)
    assert ((half[:, 0] > 0.5) == POSTS["bad:bad"]).mean() > 0.9
    np.testing.assert_allclose(half, predict(tmp_path), atol=0.02)


@pytest.mark.skipif(not CPU.has_int8, reason="needs AVX2")
@pytest.mark.parametrize(("measured", "by_token"), [(False, True), (True, True), (True, False)])
def test_int8_stays_close_to_fp32_and_keeps_posts_apart(pretrained, tokens, measured, by_token):
    def states(rows):
        return infer(lambda ids: encoder(ids).last_hidden_state[:, 0], tokens, rows, CPU, len)

    encoder = pretrained.encoder()
    with measuring(encoder) as ranges:
        states(ROWS[60:])
    exact = states(ROWS)
    quantize(encoder, ranges if measured else None, rough=by_token)
    rough = states(ROWS)
    assert 0 < (rough - exact).abs().max() < 0.01
    torch.testing.assert_close(states(ROWS[5:6])[0], rough[5], atol=1e-5, rtol=0)


@pytest.mark.skipif(not Hardware.best().has_int8, reason="needs AVX2, and no GPU")
def test_int8_is_kept_only_where_it_changes_little(settings, tmp_path, monkeypatch):
    for tolerance, kept in [(0.02, True), (0, False)]:
        monkeypatch.setattr(calibration, "_TOLERANCE", tolerance)
        train_member(settings(), POSTS, tmp_path / str(kept))
        assert (
            any("int8" in name for name in load_file(tmp_path / f"{kept}/fold0.safetensors"))
            == kept
        )


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("posts", [1, 2, 7, 60])
def test_any_number_of_cores_gives_each_post_its_own_output(tokens, threads, posts):
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        sums = infer(lambda ids: ids.sum(1), tokens, ROWS[:posts], CPU, len)
    finally:
        torch.set_num_threads(before)
    assert sums.tolist() == [tokens.take(ROWS[[row]]).ids.sum() for row in range(posts)]
