"""What each release stored, made by that release's own code from toy posts and a tiny encoder."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from repos import Repo

import tailfold
from tailfold.data.guessing import Guesser
from tailfold.experiments.revisions import Revision
from tailfold.members import kinds
from tailfold.members.embeddings import EmbeddingStore
from tailfold.members.frozen import Frozen
from tailfold.members.manifest import Manifest
from tailfold.members.protocol import Inputs
from tailfold.params import Params
from tailfold.schema import validate
from tailfold.tasks import Tasks

CLOSE = 0.02  # int8 and bf16 differ between CPUs


@pytest.fixture(params=sorted((ROOT / "tests/released").iterdir()), ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text("utf-8"))


def scorer(release, name, embeddings=None):
    guesser = Guesser.read((release / "model/languages.safetensors").read_bytes())
    tasks, inputs = (
        Tasks.of(Params(release / "repo/params.yaml")),
        Inputs(guesser, embeddings=embeddings),
    )
    return kinds.load(release / "model/members" / name, tasks, inputs)


def test_its_model_predicts_the_same(release, expected):
    model, posts = tailfold.load(release / "model"), (expected["texts"], expected["languages"])
    # The last post is in a language that train lacks, which every member now resolves alike.
    found = model.predict_proba(*posts)[:-1]
    np.testing.assert_allclose(found, expected["probabilities"][:-1], atol=CLOSE)
    assert model.predict(*posts).to_numpy().tolist() == expected["labels"]


@pytest.mark.parametrize("name", ["ngram", "frozen", "finetune", "lora"])
def test_its_members_give_the_same_probabilities(release, expected, name):
    posts = pd.DataFrame({"text": expected["texts"][1:10], "language": "en"})
    scored = scorer(release, name)(posts)
    np.testing.assert_allclose(scored.probabilities, expected["members"][name], atol=CLOSE)


def test_its_embeddings_are_those_of_todays_encoder(release):
    posts = pd.read_csv(release / "repo/data/dev/dev.csv")
    stored = EmbeddingStore(None, "", [release / "embeddings/dev.arrow"])
    np.testing.assert_allclose(
        scorer(release, "frozen", embeddings=stored)(posts).probabilities,
        scorer(release, "frozen")(posts).probabilities,
        atol=CLOSE,
    )


def test_its_params_have_every_key_that_dvc_looks_for(release):
    params = Params(release / "repo/params.yaml")
    validate(params)
    for stage in Params(ROOT / "dvc.yaml").values["stages"].values():
        for key in stage.get("do", stage).get("params", []):
            if isinstance(key, str):
                params.get(key.replace("${key}", "ngram"), object)


@pytest.mark.pipeline
def test_its_repo_runs_after_an_upgrade_and_pays_for_no_reply_again(release, tmp_path, llm):
    repo = Repo.released(release, tmp_path / "repo")
    shutil.copytree(release / "replies", repo.path / ".cache/replies")
    repo.drop("finetune", "lora", "frozen")
    repo.set("augment.llm.base_url", llm.url)

    repo.run("tailfold", "upgrade")
    repo.repro()

    assert not llm.requests
    paid = pd.read_parquet(release / "replies.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet(repo.path / "build/replies.parquet")[[*paid]], paid
    )
    assert repo.scores["dev"]["bad"]["macro_f1"] > 0.9


def test_its_results_can_be_compared_by_id(release, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(release / "results", tmp_path / "results"))
    shutil.copy(release / "repo/params.yaml", ".")
    scored = Revision.read("workspace").posts("oof").set_index("id")
    posts = pd.read_csv(release / "repo/data/train/posts.csv", index_col="id")
    assert scored["pet:cat"].eq(1).to_dict() == posts["pet"].eq("cat").to_dict()


def test_its_e5_member_still_gets_no_prefix(release, tmp_path):
    stored = json.loads((release / "model/members/frozen/member.json").read_text())
    stored["settings"]["model"] = "intfloat/multilingual-e5-base"
    (tmp_path / "member.json").write_text(json.dumps(stored))
    assert Frozen(**Manifest.read(tmp_path).settings).prefix == ""
