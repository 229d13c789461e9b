import numpy as np
import pytest
import torch
from helpers import embed, of_family, toy_posts
from transformers import AutoConfig, AutoModel, AutoTokenizer

from tailfold.errors import UserError
from tailfold.members.embeddings import Embeddings, keys_of
from tailfold.members.encoder.pretrained import Pretrained
from tailfold.members.frozen import Encoder, embedding, states
from tailfold.members.frozen.packing import unpack

TEXTS = list(dict.fromkeys(toy_posts(60)["text"]))[:50]


@pytest.fixture
def encoded(monkeypatch):
    """How many posts each call of the encoder was given."""
    counts, in_batches = [], states.in_batches

    def counting(model, tokens, rows, *rest):
        counts.append(len(rows))
        return in_batches(model, tokens, rows, *rest)

    monkeypatch.setattr(states, "in_batches", counting)
    return counts


@pytest.mark.parametrize("int8", [True, False])
@pytest.mark.parametrize("layers", [[1], [1, 2]])
@torch.no_grad()
def test_vectors_match_a_plain_transformers_pass(tiny_model, tmp_path, layers, int8):
    settings = Encoder(model=tiny_model, layers=layers, int8=int8, max_length=8)
    rows = embed(settings, TEXTS, tmp_path).take(keys_of(TEXTS))
    tokenizer, plain = (
        AutoTokenizer.from_pretrained(tiny_model),
        AutoModel.from_pretrained(tiny_model),
    )
    for text, cut_short, vector in zip(TEXTS, rows.cut_short, rows.vectors, strict=True):
        inputs = tokenizer(text, truncation=True, max_length=8, return_tensors="pt")
        hidden = plain(**inputs, output_hidden_states=True).hidden_states
        last = hidden[layers[-1]][0]
        expected = torch.cat([*(hidden[n][0].mean(0) for n in layers), last[0], last.amax(0)])
        np.testing.assert_allclose(vector, expected, atol=0.02)
        assert cut_short == (len(tokenizer(text).input_ids) > 8)


def test_only_new_posts_are_embedded_unless_the_encoder_changes(tiny_model, tmp_path, encoded):
    for texts in (TEXTS[:40] * 2, TEXTS[::-1], TEXTS[5:]):
        embed(Encoder(model=tiny_model), texts, tmp_path)
    embed(Encoder(model=tiny_model, layers=[1]), TEXTS, tmp_path)
    assert encoded == [40, 10, 50]


def test_an_interrupted_pass_goes_on_to_the_same_bytes(tiny_model, tmp_path, monkeypatch, encoded):
    def run(name):
        found = embed(Encoder(model=tiny_model), TEXTS, tmp_path / name)
        found.share(keys_of(TEXTS), tmp_path / f"{name}.arrow", True)
        return (tmp_path / f"{name}.arrow").read_bytes()

    def write_once(*args):
        if len(encoded) > 1:
            raise KeyboardInterrupt
        write(*args)

    write = embedding.write_rows
    monkeypatch.setattr(embedding, "_SHARD", 20)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(embedding, "write_rows", write_once)
        run("broken")
    resumed = run("broken")
    assert encoded == [20, 20, 20, 10]
    assert resumed == run("whole")
    assert Embeddings([tmp_path / "whole.arrow"]).has(keys_of(["", TEXTS[0]])).tolist() == [0, 1]


def test_a_layer_that_the_model_lacks_is_named(tiny_model, tmp_path):
    with pytest.raises(UserError, match=r"`layers` has 3, but .* has 2"):
        embed(Encoder(model=tiny_model, layers=[3]), TEXTS, tmp_path)


@pytest.mark.parametrize(
    "family",
    ["xlm-roberta", "deberta-v2", "distilbert", "modernbert", "llama", "t5", "mt5", "bart"],
)
@torch.no_grad()
def test_other_encoder_families_give_the_chosen_layer(tiny_model, tmp_path, family):
    tokenizer = AutoTokenizer.from_pretrained(tiny_model)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = AutoConfig.for_model(
        family, vocab_size=len(tokenizer), pad_token_id=0, num_hidden_layers=3, **sizes
    )
    config.initializer_range = 0.1  # so that each layer changes the states
    torch.manual_seed(0)
    model = AutoModel.from_config(config).eval()
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "model")
    settings = Encoder(model=str(tmp_path / "model"), layers=[2])
    vector = embed(settings, TEXTS, tmp_path).take(keys_of(TEXTS[:1])).vectors[0]
    model = model.get_encoder() if config.is_encoder_decoder else model
    ids = tokenizer(TEXTS[0], return_tensors="pt").input_ids
    hidden = model(input_ids=ids, output_hidden_states=True).hidden_states
    errors = [np.linalg.norm(vector[:32] - layer[0].mean(0).numpy()) for layer in hidden]
    assert errors[2] < 0.2 * min(errors[1], errors[3])


def test_a_teammates_file_is_used_only_if_the_same_encoder_made_it(tiny_model, tmp_path, encoded):
    theirs = tmp_path / "theirs.arrow"
    embed(Encoder(model=tiny_model), TEXTS, tmp_path / "a").share(keys_of(TEXTS[:45]), theirs, True)
    embed(Encoder(model=tiny_model), TEXTS, tmp_path / "b", [theirs])
    embed(Encoder(model=tiny_model, max_length=9), TEXTS, tmp_path / "b", [theirs])
    assert encoded == [50, 5, 50]


def test_a_truncated_file_is_named(tiny_model, tmp_path):
    embed(Encoder(model=tiny_model), TEXTS, tmp_path)
    (path,) = tmp_path.glob("*/*.arrow")
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(UserError, match=f"{path.name} is damaged"):
        embed(Encoder(model=tiny_model), TEXTS, tmp_path)


@torch.no_grad()
def test_token_states_are_the_sum_of_the_layers_in_half_bytes_and_stay_on_disk(
    tiny_model, tmp_path
):
    settings = Encoder(model=tiny_model, layers=[1, 2], tokens=True)
    stored = embed(settings, TEXTS, tmp_path).of(TEXTS).states
    assert not any(each.flags.writeable for each in stored)  # they are views of the mapped file
    tokenizer, plain = (part.from_pretrained(tiny_model) for part in (AutoTokenizer, AutoModel))
    inputs = [tokenizer(text, return_tensors="pt") for text in TEXTS]
    exact = [sum(plain(**each, output_hidden_states=True).hidden_states[1:])[0] for each in inputs]
    assert [each.shape for each in stored] == [(len(each), 32 / 2 + 1) for each in exact]
    unpacked = unpack(torch.tensor(np.concatenate(stored)), torch.float32)
    channels = zip(unpacked.T, np.concatenate(exact).T, strict=True)
    assert min(np.corrcoef(*pair)[0, 1] for pair in channels) > 0.97
    alone = embedding.Embedder(settings, None)(TEXTS[7:8]).states[0]
    assert (alone == stored[7]).mean() > 0.9


@pytest.mark.parametrize(
    ("model", "prefix"),
    [
        ("intfloat/multilingual-e5-large", "query: "),
        ("models/E5-small-v2", "query: "),
        ("intfloat/multilingual-e5-large-instruct", ""),
        ("me/style5-base", ""),
    ],
)
def test_e5_gets_its_prefix(model, prefix):
    assert Encoder(model=model).prefix == prefix
    assert Encoder(model=model, prefix="").prefix == ""


def test_the_prefix_is_read_with_the_post(tiny_model, tmp_path):
    prefixed = embed(Encoder(model=tiny_model, prefix="cat "), ["dog"], tmp_path).of(["dog"])
    plain = embed(Encoder(model=tiny_model), ["cat dog"], tmp_path).of(["cat dog"])
    np.testing.assert_equal(prefixed.vectors, plain.vectors)


@pytest.mark.parametrize("family", ["albert", "vit", "whisper"])
def test_a_model_that_cannot_be_an_encoder_is_refused_in_one_line(tiny_model, tmp_path, family):
    more = {"decoder_attention_heads": 2, "decoder_layers": 1} if family == "whisper" else {}
    model = of_family(family, Pretrained.find(tiny_model), tmp_path / "model", **more)
    with pytest.raises(UserError, match=r"has no stack of layers|does not read text"):
        embed(Encoder(model=model), TEXTS, tmp_path)
