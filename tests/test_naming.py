"""Which files' names are languages."""

import pytest
from helpers import TOY

from tailfold.data.reading import read_split
from tailfold.data.settings import Files
from tailfold.errors import UserError
from tailfold.evaluation.grading import read_gold

MIXED = [0, 1] * 10


def folder(root, labels_by_name):
    for number, (name, labels) in enumerate(labels_by_name.items()):
        (path := root / "train" / f"{name}.csv").parent.mkdir(parents=True, exist_ok=True)
        rows = "".join(f"{number}-{n},post {n},{label}\n" for n, label in enumerate(labels))
        path.write_text(f"id,text,bad\n{rows}")
    return root


@pytest.mark.parametrize(
    ("names", "languages"),
    [
        ("amh en_week2 de/week2 posts_it Turkish", "amh en de it turkish"),
        ("pcm ceb yue pt-br zh_hant", "pcm ceb yue pt-br zh_hant"),
        ("mar hin sun war", "mar hin sun war"),
        ("no", "no"),
        ("no/a sv/a", "no sv"),
        ("hate_no hate_sv", "no sv"),
        ("my my_week2 th", "my th"),
        ("pos_en neg_en no/en yes/en en/no/a", "en"),
    ],
)
def test_real_languages_are_found(tmp_path, names, languages):
    posts = read_split(folder(tmp_path, dict.fromkeys(names.split(), MIXED)), "train", TOY)
    assert set(posts["language"]) == set(languages.split())


@pytest.mark.parametrize(
    "names",
    ["pos neg", "jan", "eng jan", "en mar", "hate_no", "en no_hate", "my_posts", "hs ok", "may/a"],
)
def test_other_names_are_not_languages(tmp_path, names):
    folder(tmp_path, dict.fromkeys(names.split(), MIXED))
    with pytest.raises(UserError, match="not clearly named after a language"):
        read_split(tmp_path, "train", TOY)
    assert set(read_split(tmp_path, "train", TOY, Files(default_language="tr"))["language"]) == {
        "tr"
    }


@pytest.mark.parametrize(
    "files",
    [
        {"kek": [1] * 20, "lol": [0] * 20},
        {"en": MIXED, "kek": [1] * 39 + [0]},
        {"en": MIXED, "no": [0] * 20},
        {"en": [1] * 20, "de": [0] * 20},
        {"hi_risk": [1] * 20, "lo_risk": [0] * 19 + [1]},
    ],
    ids=" ".join,
)
def test_a_name_that_gives_the_label_away_stops_the_run(tmp_path, files):
    with pytest.raises(UserError, match="would give the label away"):
        read_split(folder(tmp_path, files), "train", TOY)


def test_real_languages_may_have_uneven_labels(tmp_path):
    files = {"khm": [1] * 19 + [0], "hau": [0] * 20, "pcm": [0] * 17 + [1] * 3}
    assert read_split(folder(tmp_path, files), "train", TOY)["language"].nunique() == 3


@pytest.mark.parametrize("names", [("pos", "neg"), ("yes/a", "no/a"), ("hate_yes", "hate_no")])
def test_gold_files_by_class_are_scored_together(tmp_path, names):
    folder(tmp_path, dict(zip(names, [[1] * 5, [0] * 5], strict=True)))
    assert set(read_gold(tmp_path / "train", TOY)["language"]) == {"und"}
