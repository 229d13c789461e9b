"""A teammate's clone, and queued experiments, with the real DVC."""

import re
import shutil

import boto3
import pandas as pd
import pytest
from moto.server import ThreadedMotoServer
from repos import Repo, ran, training

pytestmark = pytest.mark.pipeline


def clone(repo):
    repo.commit()
    repo.run("dvc", "push")
    repo.run("git", "clone", ".", "../teammate")
    teammate = Repo(repo.path.parent / "teammate")
    teammate.run("dvc", "pull")
    return teammate


@pytest.fixture
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = "http://{}:{}".format(*server.get_host_and_port())
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    boto3.client("s3", "us-east-1", endpoint_url=url, **keys).create_bucket(Bucket="team")
    yield url
    server.stop()


@pytest.mark.slow
def test_a_teammate_pays_for_no_reply_and_no_embedding_again(repo, llm):
    repo.drop("tiny", "ngram")
    repo.set("augment.llm.base_url", llm.url)
    repo.set("augment.llm.model", "small")
    repo.run("dvc", "remote", "add", "--default", "team", repo.path.parent / "remote")
    repo.repro()
    paid, teammate = len(llm.requests), clone(repo)
    assert paid and teammate.repro() == {"check"}

    teammate.set("ensemble.thresholds.polarization", 0.9)
    assert not training(teammate.repro("evaluate"))
    assert teammate.scores["dev"]["polarization"] != repo.scores["dev"]["polarization"]

    teammate.append("data/sample/dev/eng.csv", "new,A post that nobody has embedded" + ",0" * 12)
    teammate.set("augment.llm.max_requests", 9999)
    output = teammate.run("dvc", "repro", "embed@cold")
    assert {"generate", "embed@cold"} <= ran(output)
    assert len(llm.requests) == paid
    assert re.search(r": 1 of [\d,]+ texts are new", output)


@pytest.mark.slow
def test_a_teammate_reuses_a_run_and_an_experiment_from_s3(repo, s3):
    repo.run("dvc", "remote", "add", "--default", "team", "s3://team/runs")
    options = {"endpointurl": s3, "access_key_id": "test", "secret_access_key": "test"}
    repo.append(".dvc/config", "".join(f"    {key} = {value}\n" for key, value in options.items()))
    teammate = clone(repo)
    assert teammate.repro() == {"check"}

    change = ["-S", "members.ngram.folds=3", "evaluate"]
    assert "train@ngram" in ran(repo.run("dvc", "exp", "run", "--name", "three", *change))
    repo.run("dvc", "exp", "push", "--run-cache", teammate.path, "three")
    assert not training(ran(teammate.run("dvc", "exp", "run", "--pull", *change)))
    assert teammate.scores == repo.scores
    assert "Verdict" in teammate.run("tailfold", "compare", "HEAD", "three")


@pytest.mark.slow
def test_queued_experiments_run_their_own_code_and_an_ablation_ends_in_a_table(repo):
    shutil.rmtree(repo.path / "data/sample/dev")
    repo.drop("tiny", "cold")
    stage, marker = "src/tailfold/stages/check.py", repo.path.parent / "ran.txt"
    mark = f"\nwith open({str(marker)!r}, 'a') as file:\n    file.write('{{}} ')\n"
    code = (repo.path / stage).read_text()
    (repo.path / stage).write_text(code + mark.format("queued"))
    repo.run("dvc", "exp", "run", "--queue", "check")
    (repo.path / stage).write_text(code + mark.format("later"))

    output = repo.run("tailfold", "ablate", "single")

    assert marker.read_text().split() == ["queued", "later", "later"]
    assert "Macro-F1 on oof" in output
    table = pd.read_csv(repo.path / "ablations/single.csv").set_index(["variant", "task"])
    assert len(table) == 6
    assert table["macro_f1"]["gated", "type"] != table["macro_f1"]["not gated", "type"]
    assert (repo.path / "ablations/single.png").stat().st_size > 5000

    sides = "*gated-42-*", "HEAD,workspace"
    latex = repo.run("tailfold", "compare", *sides, "--format", "latex")
    runs = table.xs("type", level="task")["macro_f1"]
    mean, deviation = re.search(r"type & \(mean\) & (\S+) \$\\pm\$ (\S+) &", latex).groups()
    assert [float(mean), float(deviation)] == pytest.approx([runs.mean(), runs.std()], abs=1e-3)
    assert "% Verdict" in latex and "share a seed" in latex


def test_data_added_to_dvc_reaches_a_teammate_and_outlives_a_checkout(fresh):
    shutil.copytree(fresh.path / "data/sample", fresh.path / "data/mine")
    fresh.run("git", "init")
    fresh.run("dvc", "add", "data/mine")
    fresh.run("dvc", "remote", "add", "--default", "team", fresh.path.parent / "remote")
    (fresh.path / "dvc.yaml").unlink()  # no stage has run, so there are no results to share
    posts, teammate = fresh.bytes_of("data/mine/*/*"), clone(fresh)
    fresh.run("dvc", "checkout")  # as `dvc exp run` does
    assert posts == fresh.bytes_of("data/mine/*/*") == teammate.bytes_of("data/mine/*/*")
    assert "data/mine/" not in fresh.run("git", "ls-files")
