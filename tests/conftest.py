import os
import shutil
from pathlib import Path

import pytest
from fake_llm import FakeLlm
from filelock import FileLock
from helpers import ROOT, SAMPLE
from hypothesis import settings
from repos import ENVIRONMENT, STAGES, Repo

from tailfold.data.posts import for_training, prepared
from tailfold.data.reading import read_split
from tailfold.data.settings import Cleaning
from tailfold.params import Params
from tailfold.presets.use import use
from tailfold.tasks import Tasks

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_receipts(tmp_path_factory):
    """`tailfold predict` notes its outputs under the user's home."""
    state = str(tmp_path_factory.getbasetemp() / "state")
    os.environ["XDG_STATE_HOME"] = ENVIRONMENT["XDG_STATE_HOME"] = state


def pytest_collection_modifyitems(items):
    """One worker makes the shared first run, while the other has tests that need not wait."""
    items.sort(key=lambda item: "finished" not in item.fixturenames)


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
    posts = for_training(read_split(SAMPLE, "train", polar_tasks), polar_tasks)[0]
    return prepared(posts, Cleaning())[0].assign(real=True)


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


@pytest.fixture(scope="session")
def finished(tmp_path_factory, tiny_model):
    """A copy of this repo after one `dvc repro`, which all of pytest's workers share."""
    own = tmp_path_factory.getbasetemp()
    shared = (own.parent if os.environ.get("PYTEST_XDIST_WORKER") else own) / "finished"
    with FileLock(shared.with_suffix(".lock")):
        if not shared.exists():
            repo = Repo.like_this_one(tmp_path_factory.mktemp("first_run"))
            shutil.copytree(tiny_model, repo.path / "encoder")
            use(["sample", "ngram"], repo.path / "params.yaml")
            repo.set("augment.llm.base_url", None)
            repo.set(
                "members.cold", {"kind": "frozen", "model": "encoder", "folds": 2, "hidden": 16}
            )
            repo.set("members.ngram.folds", 2)
            repo.set(
                "members.tiny", {"kind": "finetune", "model": "encoder", "folds": 2, "epochs": 1}
            )
            repo.run("git", "init")
            traces = repo.path / ".git/traces"
            traces.mkdir()
            assert {s.split("@")[0] for s in repo.repro(TEST_TRACES=str(traces))} == set(STAGES)
            repo.commit()
            repo.path.rename(shared)
    return Repo(shared)


@pytest.fixture
def repo(finished, tmp_path):
    return Repo(shutil.copytree(finished.path, tmp_path / "repo"))


@pytest.fixture
def fresh(tmp_path):
    """A copy that has not run, with the n-gram member alone."""
    repo = Repo.like_this_one(tmp_path / "fresh")
    use(["sample", "ngram"], repo.path / "params.yaml")
    repo.set("members.ngram.folds", 2)
    return repo
