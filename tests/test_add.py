"""What `tailfold add` makes of a file, and the whole loop."""

import json
from pathlib import Path

import pandas as pd
import pytest
from helpers import sentences
from typer.testing import CliRunner

from tailfold import stages
from tailfold.cli.app import app
from tailfold.data.duplicates import Fingerprints
from tailfold.data.settings import Data
from tailfold.errors import UserError
from tailfold.loop.additions import read_data
from tailfold.params import Params
from tailfold.tasks import Tasks

FIRST = "id,text,bad\n1,good morning 😀,0\n2,you fool,1\n007,nice hat,0\n"
[KEY] = Fingerprints.of(["good morning 😀"]).keys
BEFORE = {"1": 0, "2": 1, "007": 0}


def tailfold(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture
def start(tmp_path, monkeypatch):
    """A repo's params and data, without DVC."""

    def made(train=FIRST, data=None, **task):
        Path("data").mkdir()
        Path("data/train.csv").write_text(train, "utf-8")
        Path("data/dev.csv").write_text("id,text,bad\n1,good night,0\n9,go away,0\n")
        tasks = {"bad": {"kind": "binary", "labels": ["bad"]} | task}
        data = {"path": "data", "default_language": "en"} | (data or {})
        Path("params.yaml").write_text(json.dumps({"data": data, "tasks": tasks, "preprocess": {}}))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tailfold.project.storing.dvc_add", lambda _: None)
    return made


def add(content, *flags, name="new.csv"):
    Path(name).write_text(content, "utf-8")
    return tailfold("add", name, *flags)


def labels(split="train", by="id"):
    params = Params(Path("params.yaml"))
    posts = read_data(params.get("data", Data), Tasks.of(params))[0][split]
    assert not posts.duplicated(["language", "id"]).any()
    return posts.set_index(by)["bad:bad"].to_dict()


@pytest.mark.parametrize(
    "content",
    [
        "id,bad\n1.0,1\n2.0,\n",
        "ID;Text;Bad\n1;Good morning!;yes\n2;you fool;yes\n",
        "id,text,bad\n1,good morning grinning face,1\n",  # as cleaned
        "text,bad\ngood morning 😀,1\n",
        "id,text,bad\n2,good morning 😀,1\n",  # renumbered
        f"corrects,id,text,bad\npost 1 #{KEY},1.2E+18,cleaned otherwise,1\n",
    ],
)
def test_a_correction_is_shown_and_leaves_the_original_alone(start, content):
    start()
    assert "1 posts corrected\n  1: bad: 0 to 1\n" in add(content)
    assert (labels(), labels("dev")) == (BEFORE | {"1": 1}, {"1": 0, "9": 0})
    assert "changes nothing" in add(content)
    [stored] = Path("data/added").iterdir()
    stored.unlink()
    assert (labels(), Path("data/train.csv").read_text("utf-8")) == (BEFORE, FIRST)


def test_row_numbers_and_rounded_ids_never_pass_for_known_ones(start):
    start()
    rows = "id,text,bad\n1,a,1\n2,b,\n1.2E+18,c,0\n1.2E+18,d,1\n9,e,1\n"
    assert "1 without a label" in add(rows)
    expected = {"good morning 😀": 0, "you fool": 1, "nice hat": 0, "a": 1, "c": 0, "d": 1, "e": 1}
    assert (labels(by="text"), labels()["9"], labels("dev")["9"]) == (expected, 1, 0)
    add(rows.replace("a,1", "a,0").replace("b,", "b,1"))  # the same file, a day later
    assert (labels(by="text"), len(labels())) == (expected | {"a": 0, "b": 1}, 8)


@pytest.mark.parametrize("name", ["1.79409E+18", '"1,79E+18"', "1794091234567890000"])
def test_a_long_id_finds_its_post_when_it_is_rounded_or_its_text_is_edited(start, name):
    first, second = "1794091234567890123", "1794091234567890456"
    start(f"id,text,bad\n{first},good morning 😀,0\n{second},you fool,1\n")
    output = add(f"id,text,bad\n{name},good morning grinning face,1\n{name},new,1\n")
    assert "2 with an id that a spreadsheet has rounded" in output
    add(f"id,text,bad\n{second},you tool,0\n")
    assert labels() == {first: 1, second: 0, "0001_new_2": 1}


def test_a_correction_goes_to_its_posts_split_and_the_last_one_wins(start):
    start()
    add("id,bad\n9,1\n2,0\n")
    add("id,bad\n1,1\n", "--split", "dev")
    add("id,bad\n2,1\n")
    add("text,bad,split\nx,1,test\ny,0,train\n")
    assert (labels("dev"), labels("test", "text")) == ({"1": 1, "9": 1}, {"x": 1})
    assert labels() == BEFORE | {"0004_new_2": 0}


def test_a_correction_follows_its_post_when_numbered_rows_shift(start):
    start("text,bad\na,0\nb,0\nc,0\n")
    add("id,bad\ntrain_2,1\ntrain_3,1\n")
    Path("data/train.csv").write_text("text,bad\nb,0\nd,0\ne,0\n")
    assert labels(by="text") == {"b": 1, "d": 0, "e": 0}


def test_an_empty_cell_means_no_except_in_a_suggestion(start):
    start(empty_is_negative=True)
    add("text,bad\na,1\nb,\n")
    add("suggested,text,bad\n1,c,1\n2,d,\n3,e,0\n")
    assert list(labels(by="text").items())[3:] == [("a", 1), ("b", 0), ("c", 1), ("e", 0)]


def test_a_file_need_not_be_saved_as_the_first_one_was(start):
    start("1,a,0\n2,b,1\n", {"encoding": "cp1252", "header": ["id", "text", "bad"]})
    add("text,bad\nşü,1\n")
    add("id,bad\n2,0\n")
    Path("old.csv").write_text("5,café,1\n", "cp1252")
    tailfold("add", "old.csv")
    assert labels(by="text") == {"a": 0, "b": 0, "şü": 1, "café": 1}


def test_a_label_studio_export_gives_the_majoritys_labels(start):
    def task(number, name, text, *answers):
        results = [[{"from_name": "bad", "value": {"choices": [each]}}] for each in answers]
        data = {"suggested": number, "id": name, "text": text, "bad": ""}
        return {"id": number, "data": data, "annotations": [{"result": r} for r in results]}

    start(empty_is_negative=True)
    export = [task(1, 5, "a", "yes", "no", "yes"), task(2, 6, "b"), task(3, 2, "you fool", "no")]
    add(json.dumps(export), name="project.json")
    assert labels() == BEFORE | {"2": 0, "5": 1}


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("id,bad\n1,1\n3,1\n", "a.csv", 'row 3: "3" in column "id" is the id of no post'),
        ("id,text,bad\n4,a,maybe\n", "a.csv", 'a.csv, row 2: "maybe"'),
        ("id,text,label\n4,a,1\n", "a.csv", "has no label column"),
        ("text,bad\na,\n", "a.csv", "no row of a.csv has a label"),
        ("annotation_id,annotator,text,bad\n1,1,a,\n", "a.csv", "export JSON"),
        ("corrects,text,bad\npost 1 #abc,other words,1\n", "a.csv", "has changed since"),
        ("text,bad\na,1\n", "posts_test.csv", "say --split test"),
        ("text,bad\na,1\ngo away,1\n", "a.csv", "say --split dev to correct"),
    ],
)
def test_a_file_that_is_refused_leaves_nothing_behind(start, content, name, message):
    start()
    with pytest.raises(UserError, match=message):
        add(content, name=name)
    assert not Path("data/added").exists()


def test_an_id_that_languages_share_needs_its_language(start):
    start("id,language,text,bad\n1,en,a,0\n1,tr,b,0\n", {"default_language": None})
    with pytest.raises(UserError, match="several posts"):
        add("id,bad\n1,1\n")
    add("id,language,bad\n1,Turkish,1\n")
    assert labels(by="language") == {"en": 0, "tr": 1}


@pytest.mark.pipeline
def test_suggestions_and_doubts_go_round_the_loop(repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    assert "changes nothing" in tailfold("add", "metrics/doubtful.csv")
    doubtful = pd.read_csv("metrics/doubtful.csv")
    doubtful.loc[0, "polarization"] = flipped = 1 - doubtful["polarization"][0]
    doubtful.to_csv("metrics/doubtful.csv", index=False)
    edited = Path("metrics/doubtful.csv").read_bytes()
    assert "1 posts corrected" in tailfold("add", "metrics/doubtful.csv")
    embedded = repo.bytes_of(".cache/embeddings/**/*")
    tailfold("stage", "preprocess"), tailfold("stage", "embed", "cold")
    assert repo.bytes_of(".cache/embeddings/**/*") == embedded

    train = pd.read_csv("data/sample/train/eng.csv")
    texts = [*train["text"], *sentences(30)]
    pd.DataFrame({"body": texts, "url": range(len(texts))}).to_csv("pool.csv", index=False)
    said = tailfold("suggest", "pool.csv", "--text", "body", "-n", 40, "-o", "picks.csv")
    picks = pd.read_csv("picks.csv")
    assert sorted(picks["url"]) == list(range(len(train), len(texts))) and "no more" in said
    assert picks["text"].equals(picks["body"]) and picks["polarization"].isna().all()
    picks.loc[:9, "polarization"] = 0
    picks.to_csv("picks.csv", index=False)
    assert "train: 10 new posts" in tailfold("add", "picks.csv")
    status = repo.run("git", "status", "--short", "--untracked-files=all", "data", "metrics")
    assert [line for line in status.splitlines() if line.endswith(".csv")] == []
    assert status.count(".csv.dvc") == 2

    assert "No verdict: the workspace has changed" in tailfold("compare", "HEAD", "workspace")
    repo.drop("tiny", "cold")
    repo.run_here()
    posts = pd.read_parquet("build/posts/train.parquet").set_index("id")
    assert posts["polarization:polarization"][doubtful["id"][0]] == flipped
    assert "10 only in B, left out; 1 have other true labels" in tailfold(
        "compare", "HEAD", "workspace"
    )
    Path("metrics/doubtful.csv").write_bytes(edited)
    stages.run("check")
    assert [path.read_bytes() for path in Path(".cache/edited").iterdir()] == [edited]


def test_scoring_a_file_of_the_data_folder_uses_its_corrections(start):
    start()
    Path("pred.csv").write_text("id,bad\n1,0\n9,1\n")
    Path("copy.csv").write_text(Path("data/dev.csv").read_text())
    add("id,bad\n9,1\n")
    add("id,bad\n1,1\n", "--split", "train")  # another post than dev's first

    def f1(gold):
        output = tailfold("score", "--gold", gold, "--pred", "pred.csv")
        return json.loads(output[output.index("{") : output.rindex("}") + 1])["bad"]["macro_f1"]

    assert (f1("data/dev.csv"), f1("copy.csv")) == (1, pytest.approx(1 / 3, abs=1e-3))
    Path("pred.csv").write_text("text,pred_bad\ngo away,1\ngood night,0\n")
    assert f1("data/dev.csv") == 1
    Path("copy.csv").write_text("text\ngo away\n")
    with pytest.raises(UserError, match="has no labels"):
        f1("copy.csv")
