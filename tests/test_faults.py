"""kill -9, Ctrl-C and a full disk, in the real pipeline."""

import json
import shutil

import pytest
from repos import Repo

pytestmark = pytest.mark.pipeline


@pytest.mark.slow
def test_a_run_that_breaks_again_and_again_ends_as_an_unbroken_one(repo, finished):
    for name in ("build", "model", "submissions", "metrics", ".cache", ".dvc/cache"):
        shutil.rmtree(repo.path / name)
    (repo.path / "dvc.lock").unlink()
    # As a stage's first file, or a member's second fold, is being saved.
    faults = {
        "preprocess": ("SIGKILL", ""),
        "embed cold": ("SIGINT", ""),
        "train ngram 1": ("full", ""),
        "train tiny 1": ("SIGKILL", "fold1.safetensors"),
        "bundle": ("SIGKILL", ""),
        "evaluate": ("full", ""),
    }

    log = ""
    while faults:
        output = repo.run("dvc", "repro", succeeds=None, TEST_FAULTS=json.dumps(faults))
        broken = output.rpartition("> python src/run_stage.py ")[2].splitlines()[0]
        fault, _ = faults.pop(broken)
        assert "Traceback" not in output
        assert ("File too large" in output) == (fault == "full")
        log += output
    log += repo.run("dvc", "repro")

    assert "encoder: 1 of 2 models to train" in log
    for leftover in repo.path.rglob("*.unfinished"):  # which neither DVC nor git looks at
        leftover.unlink()
    for pattern in ("build/**/*", "model/**/*", "metrics/**/*", "submissions/**/*", "dvc.lock"):
        assert repo.bytes_of(pattern) == finished.bytes_of(pattern)
    assert not list(repo.path.glob(".cache/folds/*/"))


def test_the_working_caches_can_be_seen_and_cleared_without_losing_a_result(repo):
    assert " 0.0 MB  .cache/embeddings" not in repo.run("tailfold", "cache")
    assert " 0.0 MB  .cache/embeddings" in repo.run("tailfold", "cache", "--clear", "embeddings")
    assert repo.repro() == {"check"}


def test_ctrl_c_reaches_a_stage_when_the_tests_are_a_background_job(tmp_path):
    code = "import signal; print(signal.getsignal(signal.SIGINT) is signal.SIG_IGN)"
    assert Repo(tmp_path).run("sh", "-c", f"python -c '{code}' & wait") == "False\n"
