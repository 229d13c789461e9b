"""What `tailfold predict` may write, and where."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT
from repos import Repo
from typer.testing import CliRunner

from tailfold.cli.app import app
from tailfold.data.tables import read_table
from tailfold.errors import UserError, one_line_errors
from tailfold.model.writing import writing

FORMATS = ["csv", "tsv", "parquet", "xlsx"]
NOBODY = 65534


def write(path, text="a"):
    with writing(path) as chunk:
        chunk(pd.DataFrame({"text": [text], "pred_bad": [1], "prob_bad": [0.9]}))


@pytest.mark.parametrize("end", FORMATS)
def test_only_an_unchanged_output_is_replaced(tmp_path, end):
    write(output := tmp_path / f"out.{end}")
    first = output.read_bytes()
    write(output, "b")
    assert output.read_bytes() != first

    kept = shutil.copy(output, tmp_path / f"kept.{end}")
    output.write_bytes(output.read_bytes().replace(b"1", b"0") + b" ")
    (train := tmp_path / f"train.{end}").write_text("text,bad\na,1\n")
    for path in (kept, output, train):
        before = path.read_bytes()
        with pytest.raises(UserError, match="not an unchanged output"):
            write(path)
        assert path.read_bytes() == before


def test_an_output_that_is_edited_during_the_run_is_kept(tmp_path):
    write(output := tmp_path / "out.csv")
    with pytest.raises(UserError, match="not an unchanged output"), writing(output):
        output.write_text("corrected")
    assert output.read_text() == "corrected"


@pytest.mark.parametrize("longest", ["a" * 32_767, "😀" * 16_383 + "a"], ids=["letters", "emoji"])
def test_excel_keeps_a_post_whole_or_refuses_it(tmp_path, longest):
    write(output := tmp_path / "out.xlsx", longest)
    with pytest.raises(UserError, match="too long for Excel"):
        write(output, f"{longest}a")
    assert read_table(output, ["text"])["text"].item() == longest


@pytest.mark.parametrize("end", FORMATS)
def test_a_read_only_folder_is_named_in_one_line(tmp_path, monkeypatch, end):
    monkeypatch.chdir(tmp_path)
    tmp_path.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or NOBODY)  # root may write anywhere
    try:
        with pytest.raises(SystemExit, match=rf"cannot write out\.{end} "), one_line_errors():
            write(Path(f"out.{end}"))
    finally:
        os.seteuid(user)
        tmp_path.chmod(0o755)


def test_git_adds_neither_the_posts_nor_their_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (repo := Repo(tmp_path)).run("git", "init")
    Path("params.yaml").touch()
    Path("inbox").mkdir()
    Path("inbox/new [1].txt").write_text("text\nA post\n")
    Path("inbox/notes.txt").touch()
    model = str(ROOT / "tests/released/0.2.0/model")
    given = ["predict", "inbox/new [1].txt", "-o", "metrics/Out.CSV", "--model", model]
    CliRunner().invoke(app, given, catch_exceptions=False)
    repo.run("git", "add", ".")
    assert repo.run("git", "ls-files").split() == ["inbox/notes.txt", "params.yaml"]
