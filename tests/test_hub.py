"""Models that have been fetched need no network."""

import shutil
import sys

import pytest
from fake_hub import COMMIT, FakeHub
from helpers import ROOT
from sentencepiece import SentencePieceProcessor
from stand_ins import write_stand_in

from tailfold.members.encoder.pretrained import Pretrained
from tailfold.presets.use import use

LABSE, MDEBERTA = "sentence-transformers/LaBSE", "microsoft/mdeberta-v3-base"
# One process for all of it, since each would take seconds to import Transformers.
WHOLE_RUN = f"""
import sys
from pathlib import Path
sys.path.insert(0, {str(ROOT / "tests")!r})
import tailfold, transformers.integrations.hub_kernels as kernels
from pretend_gpu import pretend_gpu
from repos import Repo

kernels.get_device_type = lambda _: "cuda"  # what Transformers chooses kernels by
with pretend_gpu():
    Repo(Path()).run_here("bundle", "export")
    print(len(tailfold.load().predict(["on a GPU"])), "post on a GPU")
print(len(tailfold.load().predict(["on a CPU"])), "post on a CPU")
"""


@pytest.fixture
def hub(tmp_path):
    with FakeHub(tmp_path / "huggingface") as server:
        for number, name in enumerate([LABSE, MDEBERTA]):
            server.models[name] = write_stand_in(name, tmp_path / f"model{number}", layers=2)
        yield server


def test_a_sentencepiece_file_alone_is_a_tokenizer(tmp_path):
    tokenizer, text = Pretrained.find(str(write_stand_in(MDEBERTA, tmp_path))).tokenizer(), "Bu bir"
    pieces = SentencePieceProcessor(str(tmp_path / "spm.model"))
    assert tokenizer(text)["input_ids"] == pieces.encode(text, add_bos=True, add_eos=True)


@pytest.mark.slow
def test_fetched_models_are_trained_and_used_without_a_request(fresh, hub):
    use(["quick"], fresh.path / "params.yaml")
    fresh.set("pseudo_label.enabled", False)
    small = {"folds": 2, "epochs": 1, "max_length": 8}
    members = {
        "frozen": {"kind": "frozen", "model": LABSE, **small},
        "tuned": {"kind": "finetune", "model": MDEBERTA, "batch_size": 128, **small},
    }
    fresh.set("members", members)
    # A download that was cut short: Transformers would make an empty tokenizer from these alone.
    cached = hub.cache / f"hub/models--{LABSE.replace('/', '--')}/snapshots/{COMMIT}"
    cached.mkdir(parents=True)
    for name in ("config.json", "tokenizer_config.json"):
        (cached / name).write_bytes((hub.models[LABSE] / name).read_bytes())

    assert fresh.run("tailfold", "fetch", "models", **hub.environment).count(COMMIT) == 2
    assert (cached / "tokenizer.json").exists()
    # The second model has only a .bin file, and no converted copy is looked for.
    assert not [each for each in hub.requests if "discussions" in each or "commits" in each]

    # `hf download` leaves no record of the files that a model lacks.
    for record in list(hub.cache.glob("hub/*/.no_exist")):
        shutil.rmtree(record)
    hub.requests.clear()
    output = fresh.run(sys.executable, "-c", WHOLE_RUN, **hub.environment)
    assert "1 post on a GPU" in output and "1 post on a CPU" in output
    assert hub.requests == []
