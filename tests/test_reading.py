import csv
import io

import numpy as np
import pandas as pd
import pytest
from helpers import NAN, TOY, toy_frame
from hypothesis import given
from hypothesis import strategies as st

from tailfold.data.posts import absent_as_unknown, fill_from_gates, for_training
from tailfold.data.reading import read_posts, read_split, unread
from tailfold.data.tables import read_table
from tailfold.errors import UserError

CLEAN = 'id,text,bad,red,blue,pet\n007,NA,1,1,0,cat\n8,"one, ""two""\nthree",0,,,\n'


def read(text):
    content = text if isinstance(text, bytes) else text.encode()
    return read_posts("eng.csv", content, "eng", TOY, "text").reset_index(drop=True)


def test_cells_stay_as_typed_and_empty_labels_are_unknown():
    posts = read(CLEAN)
    assert posts["id"].tolist() == ["007", "8"]
    assert posts["text"].tolist() == ["NA", 'one, "two"\nthree']
    np.testing.assert_equal(posts[TOY.columns].to_numpy(), [[1, 1, 0, 1, 0, 0], [0, *[NAN] * 5]])


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("pet\n", "pet\r\n").replace("cat\n", "cat\r\n"),
        CLEAN.replace(",", ";").replace("one;", "one,"),
        CLEAN.replace(",", "\t").replace("one\t", "one,"),
        "Posts, week 3\n\n" + CLEAN,
        CLEAN.replace("cat\n", "cat\n\n,,,,,\n") + "\n",
        CLEAN.replace("id,text,bad", "ID, Text ,BAD").replace("cat", " Cat"),
        CLEAN.replace("1,1,0", "TRUE,1.0,false"),
        CLEAN.replace("pet\n", "pet,,\n").replace("cat\n", "cat,,\n"),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(saved):
    pd.testing.assert_frame_equal(read(saved), read(CLEAN))


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.replace("NA,1", "NA,maybe"), 'row 2: "maybe" in column "bad" is not a label'),
        (CLEAN.replace("cat", "cow"), 'row 2: "cow" in column "pet" .* use cat, dog, fox'),
        (CLEAN.replace("8,", "007,"), 'the id "007" stands twice'),
        (CLEAN.replace("8,", ","), 'row 3: "" in column "id" is empty'),
        (CLEAN.replace("blue", "red"), 'two columns named "red"'),
        (CLEAN.replace("blue", "bleu"), 'no column "blue"'),
        (CLEAN.replace("text", "tweet"), 'no header row with a column named "text"'),
        (CLEAN.replace("NA", "a, b"), "row 2: 7 cells under 6 headers"),
        (CLEAN.replace("NA", '"open'), "row 2: a quote is not closed"),
        ('id,text,bad\n1,"open,0\n2,a, b,1\n3,shut",1\n4,c,0\n', "row 2: a stray quote joins"),
        (CLEAN.replace("NA", "x" * 100_001), "over 100,000 characters"),
        (CLEAN.replace("NA", "é").encode("cp1252"), "line 2: not UTF-8"),
        ("id,text,language\n1,a,../up\n", '"../up" in column "language"'),
        ("", "no header row"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_input_is_refused_by_name(saved, message):
    with pytest.raises(UserError, match=message):
        read(saved)


@given(st.lists(st.text('ab ,;"\n\tя'), min_size=1), st.sampled_from(",;\t"))
def test_any_properly_quoted_text_comes_back_whole(texts, separator):
    file = io.StringIO()
    rows = [(f"id{n}", text, 1) for n, text in enumerate(texts)]
    csv.writer(file, delimiter=separator).writerows([("id", "text", "bad"), *rows])
    assert read_table("file", file.getvalue().encode(), ["text"])["text"].tolist() == texts


def test_splits_are_files_or_folders_by_language(tmp_path):
    (tmp_path / "Train").mkdir()
    (tmp_path / "Train/EN.csv").write_text("text,bad\na,1\n")
    (tmp_path / "Train/week1.csv").write_text("text,language\nb,no\n")
    (tmp_path / "unlabelled.csv").write_text("text\nc\n")
    (tmp_path / "notes.csv").write_text("text\nd\n")
    assert read_split(tmp_path, "train", TOY)["language"].tolist() == ["en", "no"]
    assert read_split(tmp_path, "unlabeled", TOY)["language"].tolist() == ["und"]
    assert read_split(tmp_path, "dev", TOY).empty
    assert unread(tmp_path) == ["notes.csv"]


@pytest.mark.parametrize(
    ("name", "message"), [("week2.csv", "after its language"), ("en.xlsx", "not a .csv")]
)
def test_a_file_in_a_split_is_never_skipped_or_guessed_at(tmp_path, name, message):
    (tmp_path / "train").mkdir()
    (tmp_path / "train" / name).write_text("text,bad\na,1\n")
    with pytest.raises(UserError, match=message):
        read_split(tmp_path, "train", TOY)


def test_a_negative_gate_fills_labels_only_in_languages_that_have_them():
    closed = [0, NAN, NAN, 1, 0, 0]
    posts = toy_frame([[1, 1, 0, 1, 0, 0], closed, closed], language=["eng", "eng", "ita"])
    np.testing.assert_equal(fill_from_gates(posts, TOY)["colour:red"].to_numpy(), [1, 0, NAN])


def test_every_dropped_or_changed_training_row_is_counted():
    labels = [[1, 1, 0, 1, 0, 0], [0, 1, 0, 0, 1, 0], [NAN] * 6, [1, 1, 0, 1, 0, 0]]
    posts, counts = for_training(toy_frame(labels, text=["a", "a", "b", ""], group="g"), TOY)
    assert posts["colour:red"].tolist() == [1, 0]
    assert list(counts.values()) == [1] * 5


def test_a_task_with_one_class_is_refused():
    with pytest.raises(UserError, match="same labels for bad"):
        for_training(toy_frame([[1, 1, 0, 1, 0, 0], [1, 0, 1, 0, 1, 0]]), TOY)


def test_a_label_that_a_language_never_has_can_be_taken_as_unknown():
    posts = toy_frame([[1, 1, 0, 1, 0, 0], [1, 0, 1, 1, 0, 0]] * 2, language=["a", "a", "b", "c"])
    red = absent_as_unknown(posts, TOY)["colour:red"]
    np.testing.assert_equal(red.to_numpy(), [1, 0, 1, np.nan])


@pytest.mark.parametrize(("typed", "value"), [("1,00", 1), ("0.0", 0), ("1.00E+00", 1)])
def test_a_label_may_be_formatted_as_a_number(typed, value):
    posts = read_posts("a.csv", f"text;bad\nhello;{typed}".encode(), "eng", TOY, "text")
    assert posts["bad:bad"].tolist() == [value]


def test_a_language_without_a_task_is_named():
    rows = [[1, 1, 0, 1, 0, 0], [0, 0, 0, 0, 1, 0], [1, 0, 1, NAN, NAN, NAN]]
    counts = for_training(toy_frame(rows, language=["eng", "eng", "deu"]), TOY)[1]
    assert counts["in languages with no label for pet (deu)"] == 1
