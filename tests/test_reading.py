import csv
import io
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from helpers import NAN, TOY, toy_frame
from hypothesis import given
from hypothesis import strategies as st

from tailfold.data import tables
from tailfold.data.layout import unread
from tailfold.data.posts import absent_as_unknown, count_groups, for_training, obeying_gates
from tailfold.data.reading import read_split
from tailfold.data.settings import Files
from tailfold.errors import UserError
from tailfold.tasks import Tasks, TaskSettings

CLEAN = 'id,text,bad,red,blue,pet\n007,NA,1,1,0,cat\n8,"one, ""two""\nthree",0,,,\n'


def read(content, name="eng.csv", tasks=TOY, **files):
    """`content` is a text, bytes, or a function that writes the file."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "train", name)
        path.parent.mkdir()
        if callable(content):
            content(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_split(Path(folder), "train", tasks, Files(**files))


def workbook(**sheets):
    def write(path):
        with xlsxwriter.Workbook(path) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)

    return write


def one_task(**settings):
    return Tasks({"task": TaskSettings(**settings)})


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
        (CLEAN.replace("8,", "007,"), 'row 3: the id "007" stands twice, here and in .*row 2'),
        (CLEAN.replace("8,", ","), 'row 3: "" in column "id" is empty'),
        (CLEAN.replace("blue", "red"), 'two columns named "red"'),
        (CLEAN.replace("blue", "bleu"), 'no column "blue"'),
        (CLEAN.replace("text", "tweet"), 'no header row with a column named "text"'),
        (CLEAN.replace("NA", "a, b"), "row 2: 7 cells under 6 headers"),
        (CLEAN.replace("NA", '"open'), "row 2: a quote is not closed"),
        ('id,text,bad\n1,"open,0\n2,a, b,1\n3,shut",1\n4,c,0\n', "row 2: a stray quote joins"),
        ('id,text\n1,"open\n2,a\n3,shut"\n4,c\n', "row 2: a stray quote joins"),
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
    assert read(file.getvalue())["text"].tolist() == texts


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
    ("name", "message"),
    [
        ("week2.csv", "after its language"),
        ("new.csv", "after its language"),
        ("en.docx", "not a .csv"),
        ("en.xlsx", "not a workbook"),
        ("en.parquet", "not a Parquet"),
        ("en.jsonl", "line 1: JSON"),
    ],
)
def test_a_file_in_a_split_is_never_skipped_or_guessed_at(tmp_path, name, message):
    (tmp_path / "train").mkdir()
    (tmp_path / "train" / name).write_text("text,bad\na,1\n")
    with pytest.raises(UserError, match=message):
        read_split(tmp_path, "train", TOY)


def test_a_negative_gate_fills_labels_only_in_languages_that_have_them():
    closed = [0, NAN, NAN, 1, 0, 0]
    posts = toy_frame([[1, 1, 0, 1, 0, 0], closed, closed], language=["eng", "eng", "ita"])
    np.testing.assert_equal(obeying_gates(posts, TOY)[0]["colour:red"].to_numpy(), [1, 0, NAN])


def test_a_positive_label_under_an_empty_gate_is_learnt_and_others_are_counted():
    rows = [[1, 0, 1], [0, 0, 0], [NAN, 1, 0], [NAN, 0, 0], [NAN, 1, 0]]
    posts = toy_frame([[*row, 1, 0, 0] for row in rows], language=["eng"] * 4 + ["ita"])
    posts, counts = obeying_gates(posts, TOY)
    # Italian has no gate at all, and a gate of positives alone would teach it nothing true.
    np.testing.assert_equal(posts["bad:bad"].to_numpy(), [1, 0, 1, NAN, NAN])
    np.testing.assert_equal(TOY.targets(posts)[2, 1:3], [1, 0])
    assert list(counts.values()) == [0, 1, 2]


def test_every_dropped_or_changed_training_row_is_counted():
    labels = [[1, 1, 0, 1, 0, 0], [0, 1, 0, 0, 1, 0], [NAN] * 6, [1, 1, 0, 1, 0, 0]]
    posts, counts = for_training(toy_frame(labels, text=["a", "a", "b", ""], key="k"), TOY)
    counts |= count_groups(posts, TOY)
    assert posts["colour:red"].tolist() == [1, 0]
    assert list(filter(None, counts.values())) == [1] * 5


def test_a_task_with_one_class_is_refused():
    with pytest.raises(UserError, match="same labels for bad"):
        for_training(toy_frame([[1, 1, 0, 1, 0, 0], [1, 0, 1, 0, 1, 0]]), TOY)


def test_a_label_that_a_language_never_has_can_be_taken_as_unknown():
    posts = toy_frame([[1, 1, 0, 1, 0, 0], [1, 0, 1, 1, 0, 0]] * 2, language=["a", "a", "b", "c"])
    red = absent_as_unknown(posts, TOY)["colour:red"]
    np.testing.assert_equal(red.to_numpy(), [1, 0, 1, np.nan])


@pytest.mark.parametrize(("typed", "value"), [("1,00", 1), ("0.0", 0), ("1.00E+00", 1)])
def test_a_label_may_be_formatted_as_a_number(typed, value):
    posts = read(f"text;bad\nhello;{typed}")
    assert posts["bad:bad"].tolist() == [value]


def test_a_language_without_a_task_is_named():
    rows = [[1, 1, 0, 1, 0, 0], [0, 0, 0, 0, 1, 0], [1, 0, 1, NAN, NAN, NAN]]
    counts = for_training(toy_frame(rows, language=["eng", "eng", "deu"]), TOY)[1]
    assert counts["in languages with no label for pet (deu)"] == 1


ROWS = [
    ["id", "text", "bad", "red", "blue", "pet"],
    ["007", "NA", True, 1.0, 0, "cat"],
    [8, 'one, "two"\nthree', False, None, None, None],
]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


@pytest.mark.parametrize(
    ("name", "content", "files"),
    [
        ("eng.xlsx", workbook(Posts=[["Week 3"], [], *ROWS], Empty=[]), {}),
        ("eng.xlsx", workbook(Notes=[["text"]], Posts=ROWS), {"sheet": "posts"}),
        (
            "eng.jsonl",
            "\n\n".join(json.dumps({k: v for k, v in r.items() if v is not None}) for r in RECORDS),
            {},
        ),
        ("eng.parquet", pd.DataFrame(RECORDS).astype({"id": str}).to_parquet, {}),
        ("eng.csv", CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        ("eng.csv", CLEAN.split("\n", 1)[1], {"header": ROWS[0]}),
        (
            "week2.csv",
            CLEAN.replace("id,text", "No,Tweet"),
            {"id": "no", "text": "tweet", "default_language": "eng"},
        ),
    ],
    ids=lambda value: str(value)[:12],
)
def test_every_format_gives_the_same_posts(name, content, files):
    pd.testing.assert_frame_equal(read(content, name, **files), read(CLEAN))


def test_a_workbooks_other_sheets_are_never_skipped():
    book = workbook(March=ROWS[:2], Totals=[["posts"], [2]], April=[ROWS[0][::-1], ROWS[2][::-1]])
    pd.testing.assert_frame_equal(read(book, "eng.xlsx"), read(CLEAN))
    assert read(book, "eng.xlsx", sheet="april")["id"].tolist() == ["8"]
    with pytest.raises(UserError, match="has the sheets 'March', 'Notes'; name those"):
        read(workbook(March=ROWS, Notes=[["text"], ["To do"]]), "eng.xlsx")
    with pytest.raises(UserError, match=r"row 2 of April: .* twice, here and in .* row 2 of March"):
        read(workbook(March=ROWS, April=ROWS), "eng.xlsx")


def test_a_tsv_without_quoting_loses_no_row():
    texts = ['"open', "plain", 'shut"', '"quoted" and more']
    content = "".join(f"{n}\t{text}\t1\n" for n, text in enumerate(texts))
    assert read(content, "tr.tsv", header=["id", "text", "bad"])["text"].tolist() == texts


def test_half_an_emoji_in_json_is_replaced():
    assert read('{"text": "a\\ud83d \\ud83d\\ude00"}', "en.jsonl")["text"][0] == "a\ufffd 😀"


@pytest.mark.parametrize(
    ("task", "cells", "labels"),
    [
        ({"cutoff": 0.5}, ["0.49", "0,5", "67%", "3"], [0, 1, 1, 1]),
        ({"cutoff": 2.0}, ["1", "2.0"], [0, 1]),
        ({"positive": ["HS"], "negative": ["V", "-"]}, ["hs ", "V", "-"], [1, 0, 0]),
        ({}, ["Yes", "FALSE"], [1, 0]),
    ],
)
def test_labels_may_be_shares_counts_or_classes(task, cells, labels):
    tasks = one_task(kind="binary", labels=["hate"], column="y", **task)
    content = "text;y\n" + "".join(f"a;{cell}\n" for cell in [*cells, ""])
    np.testing.assert_equal(read(content, tasks=tasks)["task:hate"].to_numpy(), [*labels, NAN])
    with pytest.raises(UserError, match='"hsx" in column "y" is not a label'):
        read(content + "a;hsx", tasks=tasks)


def test_a_cell_may_hold_several_labels():
    tasks = one_task(kind="multilabel", labels=["a", "b"], column="y", separator="|")
    lines = [json.dumps({"text": "t", "y": cell}) for cell in ["B | a", ["b"], [], None]]
    posts = read("\n".join(lines), "en.jsonl", tasks)
    np.testing.assert_equal(posts[tasks.columns].to_numpy(), [[1, 1], [0, 1], [0, 0], [NAN, NAN]])


def test_a_languages_codes_and_names_are_one_language():
    spellings = ["en", "ENG", "English", "Modern Greek (1453-)", "ell", "no", "Norwegian"]
    posts = read("text,language\n" + "".join(f"a,{each}\n" for each in spellings))
    assert posts["language"].tolist() == ["en", "en", "en", "el", "el", "no", "no"]


def test_polars_layout_by_subtask_gives_the_same_posts(tmp_path):
    posts = pd.read_csv(io.StringIO(CLEAN), dtype=str, keep_default_na=False)
    for number, task in enumerate(TOY):
        (folder := tmp_path / f"subtask{number}/train").mkdir(parents=True)
        posts[["id", "text", *task.headers]].to_csv(folder / "eng.csv", index=False)
    pd.testing.assert_frame_equal(read_split(tmp_path, "train", TOY), read(CLEAN))
    (folder / "eng.csv").write_text("id,text,bad\n007,NA,0\n")
    with pytest.raises(UserError, match='differ on bad:bad for the id "007"'):
        read_split(tmp_path, "train", TOY)


def test_labels_may_stand_in_a_file_of_their_own(tmp_path):
    files = Files(header=["id", "text", "bad"])
    (tmp_path / "train.tsv").write_text("5\ta\n6\tb\n")
    (tmp_path / "train_labels.tsv").write_text("6,1\n5,0\n")
    assert read_split(tmp_path, "train", TOY, files)["bad:bad"].tolist() == [0, 1]
    (tmp_path / "train_labels.tsv").write_text("7,1\n")
    with pytest.raises(UserError, match=r'"7" .* is the id of no post'):
        read_split(tmp_path, "train", TOY, files)


def test_limits_and_misnamed_columns_are_refused_by_name(monkeypatch):
    with pytest.raises(UserError, match="201 languages, and the limit is 200"):
        read("text,language\n" + "".join(f"a,x{n}\n" for n in range(201)))
    with pytest.raises(UserError, match=r'no column "lnag", which data\.language'):
        read(CLEAN, language="lnag")
    monkeypatch.setattr(tables, "MAX_ROWS", 1)
    with pytest.raises(UserError, match="over 1 rows, the limit"):
        read(CLEAN)


def test_an_empty_line_in_a_file_of_texts_alone_keeps_its_place():
    assert read("text\n\na\n\nb\n\n")["text"].tolist() == ["a", "", "b"]


def test_an_id_in_two_files_names_both(tmp_path):
    (folder := tmp_path / "train/en").mkdir(parents=True)
    for name in "ab":
        (folder / f"{name}.csv").write_text(CLEAN)
    with pytest.raises(UserError, match=r"b\.csv, row 2: .* twice, here and in .*a\.csv, row 2"):
        read_split(tmp_path, "train", TOY)
