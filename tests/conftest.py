import os
from pathlib import Path

import pytest
from fake_llm import FakeLlm
from helpers import ROOT, SAMPLE
from hypothesis import settings

from tailfold.data.posts import cleaned, for_training
from tailfold.data.reading import read_split
from tailfold.data.settings import Cleaning
from tailfold.params import Params
from tailfold.tasks import Tasks

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def published():
    """The folder with POLAR and the published results; docs/development.md has its layout."""
    if not os.environ.get("TAILFOLD_TEST_DATA"):
        pytest.skip("TAILFOLD_TEST_DATA is not set")
    return Path(os.environ["TAILFOLD_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def polar_tasks():
    return Tasks.of(Params(ROOT / "src/tailfold/presets/data/polar.yaml"))


@pytest.fixture(scope="session")
def sample(polar_tasks):
    posts = cleaned(read_split(SAMPLE, "train", polar_tasks), Cleaning())
    return for_training(posts, polar_tasks)[0].assign(real=True)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A random two-layer BERT, with a tokenizer that knows a few words and spells out the rest."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = "abcdefghijklmnopqrstuvwxyz0123456789"
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "bad",
        "red",
        "blue",
        "cat",
        "dog",
        "fox",
    ]
    vocabulary = [*words, *letters, *(f"##{letter}" for letter in letters)]
    folder = tmp_path_factory.mktemp("tiny_model")
    BertTokenizer(vocab={word: n for n, word in enumerate(vocabulary)}).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
    )
    BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def llm():
    with FakeLlm() as server:
        yield server
