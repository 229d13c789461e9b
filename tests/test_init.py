"""From a user's file to a repo."""

import shutil
import sys
from pathlib import Path

import datasets
import pandas as pd
import pytest
from helpers import ROOT, SAMPLE
from repos import Repo, ran, training
from typer.testing import CliRunner

from tailfold.cli.app import app
from tailfold.errors import UserError
from tailfold.params import Params
from tailfold.project import init as making
from tailfold.project.inferring import infer_tasks
from tailfold.project.questions import Labels
from tailfold.schema import validate

POSTS = pd.read_csv(SAMPLE / "train/eng.csv").rename(columns={"text": "Post"})


def infer(columns, **flags):
    table = pd.DataFrame({name: cells.split() for name, cells in columns.items()}, dtype="str")
    return infer_tasks(table, Labels([list(columns)], **flags))


@pytest.mark.parametrize(
    ("columns", "flags", "tasks"),
    [
        ({"a": "0 1.0 TRUE"}, {}, {"a": {"kind": "binary", "labels": ["a"]}}),
        ({"a": "0 1", "b": "no no"}, {}, {"a_b": {"kind": "multilabel", "labels": ["a", "b"]}}),
        (
            {"a": "0 .4 1"},
            {"cutoff": 0.5},
            {"a": {"kind": "binary", "labels": ["a"], "cutoff": 0.5}},
        ),
        (
            {"a": "x Y y y z"},
            {},
            {"a": {"kind": "multiclass", "labels": list("xyz"), "column": "a"}},
        ),
        (
            {"a": "x_y y"},
            {"separator": "_"},
            {"a": {"kind": "multilabel", "labels": ["x", "y"], "column": "a", "separator": "_"}},
        ),
        (
            {"a": "x_y z w"},
            {"separator": "_"},
            {"a": {"kind": "multiclass", "labels": ["w", "x_y", "z"], "column": "a"}},
        ),
        (
            {"kind": "HS V -", "rude": "1 1 0"},
            {"gate": "rude", "positive": ["hs"]},
            {
                "rude": {"kind": "binary", "labels": ["rude"]},
                "hs": {"kind": "binary", "labels": ["HS"], "column": "kind", "gate": "rude"}
                | {"positive": ["HS"], "negative": ["-", "V"]},
            },
        ),
    ],
)
def test_tasks_follow_from_the_values(columns, flags, tasks):
    assert infer(columns, **flags) == tasks


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": "OFF NOT"}, "--positive"),
        ({"a": "0 0.4 1"}, "--cutoff"),
        ({"a": "0 2 3", "b": "0 1 1"}, "--cutoff"),
        ({"a": "x y x;y"}, "--separator ';'"),
        ({"a": "x x"}, 'post has the class "x"'),
        ({"a": " ".join(f"id{n}" for n in range(50))}, "Is it an id"),
        ({"a": " ".join(f"id{n}" for n in range(5000))}, "5,000 different values, and the limit"),
    ],
)
def test_what_is_unclear_is_asked_and_not_guessed(columns, message):
    with pytest.raises(UserError, match=message):
        infer(columns)


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(making, "_track", lambda _: None)
    POSTS[:50].to_csv("posts.csv", index=False)

    def run(*flags, train="posts.csv", labels="polarization"):
        given = ["init", "new", "--train", train, "--text", "post", "--labels", labels, *flags]
        return CliRunner().invoke(app, given, catch_exceptions=False).stdout

    return run


def test_fifty_rows_are_enough_and_labels_without_positives_are_listed(init, tmp_path):
    POSTS[:50].assign(other=0).to_csv("posts.csv", index=False)
    said = init("--preset", "ngram", "--gate", "polarization", labels="political,other")
    assert "other: 0 of 50, so it will never be predicted" in said
    (repo := Repo(tmp_path / "new")).run_here()
    assert list(repo.scores) == ["oof"]
    assert "no dev or test posts to score" in (repo.path / "metrics/summary.txt").read_text()


def test_posts_and_labels_in_two_text_files_are_matched_by_line(init, tmp_path):
    (folder := tmp_path / "hate").mkdir()
    (folder / "mapping.txt").write_text("0\tfine\n1\thate")
    for split, texts in {"train": ['"a, b', "c\u2028d", "", "e"], "val": list("fghi")}.items():
        (folder / f"{split}_text.txt").write_text(" \n".join(texts) + "\n", "utf-8")
        (folder / f"{split}_labels.txt").write_text("1\r\n0\r\n0\r\n1\r\n")
    flags = "--text", "text", "--preset", "ngram", "--positive", "hate"
    (folder / "val_labels.txt").write_text("1\n0\n")
    with pytest.raises(UserError, match=r"val_text\.txt has 4 lines and val_labels\.txt has 2"):
        init(*flags, train="hate", labels="label")
    (folder / "val_labels.txt").write_text("0\n0\n0\n1")
    init(*flags, train="hate", labels="label")
    train, dev = (pd.read_csv(f"new/data/{name}.csv") for name in ("train", "val"))
    assert train.dropna().to_numpy().tolist() == [
        ['"a, b', "hate"],
        ["c\u2028d", "fine"],
        ["e", "hate"],
    ]
    assert (dev["label"].tolist(), len(list(folder.iterdir()))) == (["fine"] * 3 + ["hate"], 5)


def test_marks_in_otherwise_empty_cells_are_asked_about(init):
    POSTS[:50].assign(rude=["x"] * 20 + [""] * 30, tags=["a,b", "a", ""] * 16 + ["", ""]).to_csv(
        "posts.csv", index=False
    )
    with pytest.raises(UserError, match="add --empty-is-negative --positive 'x'"):
        init(labels="rude")
    flags = ["--preset", "ngram", "--separator", ","]
    assert "18 posts have an empty cell" in init(*flags, labels="tags")
    shutil.rmtree("new")
    said = init(*flags, "--empty-is-negative", "--positive", "x", labels="rude,tags")
    assert "rude: 20 of 50" in said and "b: 16 of 50" in said


def test_a_row_of_totals_does_not_decide_the_task(init):
    pd.concat([POSTS[:50], pd.DataFrame({"id": ["Total"], "polarization": [21]})]).to_csv(
        "posts.csv", index=False
    )
    with pytest.raises(UserError, match='row 52: "21" in column "polarization" is not a label'):
        init()


@pytest.mark.parametrize("recipe", ["polafusion", "gpu", "quick"])
def test_any_recipe_fits_the_users_tasks(init, tmp_path, recipe):
    init("--preset", recipe)
    thresholds = validate(Params(tmp_path / "new/params.yaml")).ensemble.thresholds
    assert thresholds == {"polarization": 0.5 if recipe == "polafusion" else None}


def test_a_mistake_leaves_nothing_and_no_file_is_overwritten(init, tmp_path):
    POSTS[:50].assign(polarization=1).to_csv("same.csv", index=False)
    with pytest.raises(UserError, match="same labels for polarization"):
        init(train="same.csv")
    assert not (tmp_path / "new").exists()
    (tmp_path / "new/model").mkdir(parents=True)
    (tmp_path / "new/README.md").write_text("Mine")
    with pytest.raises(UserError, match=r"has README\.md, model already"):
        init()
    assert (tmp_path / "new/README.md").read_text() == "Mine"


@pytest.mark.parametrize("step", ["pathlib.Path.rename", "tailfold.project.init._track"])
def test_a_killed_init_is_finished_by_the_next(init, tmp_path, monkeypatch, step):
    with monkeypatch.context() as patch:
        patch.setattr(step, lambda *_: sys.exit(137))
        assert "Made" not in init("--preset", "ngram")
    init("--preset", "ngram")
    assert (tmp_path / "new/data/train/posts.csv").read_bytes() == Path("posts.csv").read_bytes()
    assert (tmp_path / "new/dvc.yaml").exists() and not list(tmp_path.rglob("*.unfinished"))
    with pytest.raises(UserError, match="already"):
        init("--preset", "ngram")


@pytest.mark.parametrize("source", ["saved", "hf:files"])
def test_a_hugging_face_data_set_keeps_its_class_names(init, tmp_path, monkeypatch, source):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    posts = datasets.Dataset.from_dict({"post": list(POSTS["Post"][:9]), "y": [0, 1, -1] * 3})
    posts = posts.cast_column("y", datasets.ClassLabel(names=["fine", "hate"]))
    posts.save_to_disk("saved")
    posts.to_parquet("files/train.parquet")
    assert "hate: 3 of 6" in init(
        "--positive", "hate", "--preset", "ngram", train=source, labels="y"
    )


@pytest.mark.pipeline
@pytest.mark.slow
def test_a_new_repo_takes_next_weeks_rows_and_follows_an_upgrade(tmp_path):
    installed = shutil.copytree(ROOT / "src/tailfold", tmp_path / "site/tailfold")
    site = {"PYTHONPATH": str(installed.parent)}  # without the hooks, so with DVC's own dvc.lock
    POSTS[:100].to_csv(tmp_path / "week1.csv", index=False)
    flags = [
        "--train",
        "week1.csv",
        "--text",
        "post",
        "--labels",
        "polarization",
        "--remote",
        "team",
    ]
    Repo(tmp_path).run("tailfold", "init", "new", *flags, "--preset", "ngram", **site)
    repo = Repo(tmp_path / "new")
    assert (tmp_path / "team").as_posix() in repo.run("git", "show", "HEAD:.dvc/config")
    assert repo.run("git", "status", "--short") == ""
    assert repo.run("git", "ls-files", "data") == "data/train/week1.csv.dvc\n"

    again = POSTS[:1].assign(id="again", polarization=1 - POSTS["polarization"][0])
    pd.concat([POSTS[100:], again]).to_csv(repo.path / "data/train/jan.csv", index=False)
    assert "2 posts have a duplicate with other labels" in repo.run("dvc", "repro", **site)
    assert repo.count("train", "read") == len(POSTS) + 1
    conflicts = pd.read_csv(repo.path / "metrics/conflicts.csv")
    assert set(conflicts["id"]) == {"again", POSTS["id"][0]}
    assert repo.repro(**site) == {"check"}

    Repo(installed).append("members/ngram/linear.py", "_WORD_WEIGHT = 1  # a new release\n")
    Repo(installed).append("project/template/pipeline.yaml", "# with other stages\n")
    output = repo.run("dvc", "repro", succeeds=False, **site)
    assert ran(output) == {"check"} and "run `tailfold upgrade`" in output
    repo.run("tailfold", "upgrade", **site)
    assert training(repo.repro("train", **site)) == {"probe", "train@ngram"}
