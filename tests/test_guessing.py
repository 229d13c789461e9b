"""Posts that do not say which language they are in."""

import shutil
from zipfile import ZipFile

import pandas as pd
import pytest

from tailfold.data.guessing import Guesser

TRAIN = pd.DataFrame(
    {
        "text": ["the weather is nice today", "bugün hava çok güzel", "الطقس جميل اليوم"],
        "language": ["en", "tr", "ar"],
    }
)
TEXTS = ["çok güzel https://the.weather.is/nice/today @today", "جميل", "nice", "nice"]


@pytest.mark.parametrize(
    ("trained", "given", "expected"),
    [
        (["en", "tr", "ar"], ["und", "und", "tr", "de"], ["tr", "ar", "tr", "de"]),
        (["und", "tr", "ar"], ["az", "und", "tr", "de"], ["tr", "und", "tr", "und"]),
        (["und"] * 3, ["tr", "ar", "en", "und"], ["und"] * 4),
        (["en"] * 3, ["und", "ar", "en", "und"], ["en", "ar", "en", "en"]),
    ],
)
def test_a_language_is_guessed_only_where_the_given_one_says_nothing(trained, given, expected):
    guesser = Guesser.read(Guesser.fit(TRAIN.assign(language=trained)).serialised())
    assert guesser.filled(pd.DataFrame({"text": TEXTS, "language": given})).tolist() == expected


@pytest.mark.pipeline
def test_the_pipeline_predicts_as_with_languages_and_reports_them_as_given(fresh):
    def results():
        fresh.run_here("evaluate")
        paths = sorted(fresh.path.glob("build/round1/ensemble/test_*.parquet"))
        return [pd.read_parquet(path) for path in paths]

    expected, folder = results(), fresh.path / "data/sample/test"
    pd.concat(map(pd.read_csv, sorted(folder.glob("*.csv")))).to_csv(f"{folder}.csv", index=False)
    shutil.rmtree(folder)
    for found, wanted in zip(results(), expected, strict=True):
        pd.testing.assert_frame_equal(found, wanted)
    scores = pd.read_csv(fresh.path / "metrics/languages.csv").query("split == 'test'")
    assert "und" in set(scores["language"]) and "eng" not in set(scores["language"])
    with ZipFile(min(fresh.path.glob("submissions/test/*.zip"))) as archive:
        assert [name.split("/")[1] for name in archive.namelist()] == ["pred_und.csv"]
