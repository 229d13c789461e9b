"""The exported model, away from its repo."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import SAMPLE
from python_calamine import CalamineWorkbook
from typer.testing import CliRunner

import tailfold
from tailfold.cli.app import app
from tailfold.data.formats import table
from tailfold.errors import UserError

pytestmark = pytest.mark.pipeline

ODD = pd.DataFrame(
    {
        "n": ["007", "-5", "1234567890123456789", "4"],
        "Text": ['=HYPERLINK("x")', "", "@you\nhi", "NA"],
        "=sum": ["+x", "-", "", "null"],
    }
)


@pytest.fixture
def predict(finished, tmp_path, monkeypatch):
    shutil.copytree(finished.path / "model", tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    return lambda *given: (
        CliRunner().invoke(app, ["predict", *given], catch_exceptions=False).stdout
    )


def test_predict_gives_what_evaluate_scored_in_any_order(
    predict, finished, polar_tasks, monkeypatch
):
    monkeypatch.setattr(table, "CHUNK_ROWS", 50)
    parts = [
        pd.read_csv(p).assign(language=p.stem) for p in sorted((SAMPLE / "test").glob("*.csv"))
    ]
    posts = pd.concat(parts, ignore_index=True).sample(frac=1, random_state=0)
    posts.replace({"language": {"eng": "English", "tur": "tr"}}).to_csv("in.csv", index=False)
    assert "140 labelled" in predict("in.csv", "-o", "out.csv")

    out = pd.read_csv("out.csv").set_axis(posts.index).sort_index()
    labels, chances = (
        pd.read_parquet(finished.path / f"build/round1/ensemble/test_{what}.parquet")
        for what in ("labels", "probabilities")
    )
    assert out["id"].tolist() == labels["id"].tolist()
    np.testing.assert_equal(
        out.filter(like="pred_").to_numpy(), labels[polar_tasks.columns].to_numpy()
    )
    expected = polar_tasks.unconditional(chances[polar_tasks.columns].to_numpy())
    np.testing.assert_allclose(out.filter(like="prob_"), expected, atol=0.002)

    scored = CliRunner().invoke(app, ["score", "--gold", str(SAMPLE / "test"), "--pred", "out.csv"])
    assert json.loads(scored.stdout)["type"]["macro_f1"] == pytest.approx(
        finished.scores["test"]["type"]["macro_f1"], abs=1e-4
    )
    model = tailfold.load("model")
    np.testing.assert_allclose(
        model.predict_proba(posts["text"], posts["language"]).sort_index(), expected, atol=0.002
    )
    assert model.predict(["one"], "en").columns.tolist() == polar_tasks.names
    assert model.predict([]).shape == (0, 12)


def test_posts_without_a_language_are_labelled_as_with_it(finished, sample):
    model, posts = tailfold.load(finished.path / "model"), sample[::10]
    expected = model.predict_proba(posts["text"], posts["language"])
    for unsaid in (None, "und", "", [" "] * len(posts)):
        pd.testing.assert_frame_equal(model.predict_proba(posts["text"], unsaid), expected)
    assert model.predict(posts["text"]).equals(model.predict(posts["text"], posts["language"]))


def test_python_takes_half_an_emoji_and_names_a_wrong_number_of_languages(finished):
    model = tailfold.load(finished.path / "model")
    assert model.predict_proba(["hi \ud83d"]).equals(model.predict_proba(["hi \ufffd"]))
    with pytest.raises(ValueError, match="2 texts, but 1 languages"):
        model.predict(["a", "b"], ["en"])


def test_every_row_and_cell_is_kept_and_none_becomes_a_formula(predict):
    ODD.to_csv("in.csv", index=False)
    assert "4 labelled; 1 without text" in predict("in.csv", "-o", "out.csv")
    assert pd.read_csv("out.csv", dtype=str, keep_default_na=False).iloc[:, :3].to_dict("list") == {
        "n": ODD["n"].tolist(),
        "Text": ['\'=HYPERLINK("x")', "", "'@you\nhi", "NA"],
        "'=sum": ["'+x", "-", "", "null"],
    }
    predict("in.csv", "-o", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[ODD.columns], ODD)
    predict("in.csv", "-o", "out.xlsx")
    rows = (
        CalamineWorkbook.from_path("out.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert [row[:3] for row in rows] == [list(ODD), *ODD.to_numpy().tolist()]
    assert rows[1][3] in (0, 1) and 0 < rows[1][4] < 1


@pytest.mark.parametrize("output", ["out.parquet", "out.csv", "out.xlsx"])
def test_typed_columns_pass_through(predict, output):
    typed = pd.DataFrame(
        {"id": [2**62 + 1, None], "text": ["a", None], "tags": [["x"], []], "seen": [True, False]},
        dtype=object,
    ).assign(day=pd.to_datetime(["2020-01-02", None]))
    typed.to_parquet("in.parquet")
    predict("in.parquet", "-o", output)
    if output == "out.parquet":
        pd.testing.assert_frame_equal(
            pd.read_parquet(output)[typed.columns], pd.read_parquet("in.parquet")
        )
    else:
        out = (pd.read_csv if output == "out.csv" else pd.read_excel)(
            output, dtype=str, **({"engine": "calamine"} if output == "out.xlsx" else {})
        )
        assert (out["id"][0], out["day"][0][:10]) == (str(2**62 + 1), "2020-01-02")


@pytest.mark.parametrize(
    ("content", "output", "message"),
    [
        ("id,text\n1,a\n2,b\n3,c,d\n", "out.csv", "row 4: 3 cells"),
        ("text,pred_other\na,1\n", "out.csv", '"pred_other" already'),
        ("post\na\n", "out.csv", 'column named "text"'),
        ("text\na\n", "in.csv", "is the input"),
        ("text\na\n", "out.txt", "must end in"),
    ],
    ids=lambda value: value[:20],
)
def test_a_failure_leaves_the_earlier_output(
    predict, tmp_path, monkeypatch, content, output, message
):
    monkeypatch.setattr(table, "CHUNK_ROWS", 1)
    (tmp_path / "in.csv").write_text("text\nearlier\n")
    predict("in.csv", "-o", "out.csv")
    earlier = (tmp_path / "out.csv").read_bytes()
    (tmp_path / "in.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        predict("in.csv", "-o", output)
    assert (tmp_path / "out.csv").read_bytes() == earlier
    assert {path.name for path in tmp_path.iterdir()} == {"model", "in.csv", "out.csv"}


def test_a_newer_or_missing_model_is_named(predict, tmp_path):
    card = tmp_path / "model/model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"format": 99}))
    with pytest.raises(UserError, match="newer tailfold"):
        tailfold.load("model")
    with pytest.raises(UserError, match="there is no elsewhere"):
        tailfold.load("elsewhere")


def test_help_imports_nothing_heavy():
    code = "import sys, tailfold.cli.app; print({'numpy', 'pydantic', 'dvc'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
