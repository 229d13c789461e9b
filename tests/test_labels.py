"""Labels as they come: lists and objects, annotators' votes, tools' exports, published splits."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import NAN, sentences
from typer.testing import CliRunner

from tailfold.cli.app import app
from tailfold.data.reading import Notes, read_posts, read_splits
from tailfold.data.settings import Data, Files
from tailfold.data.spreadsheets import defused
from tailfold.errors import UserError
from tailfold.params import Params
from tailfold.project import init as making
from tailfold.tasks import Tasks, TaskSettings

TEXTS = sentences(11, words=5)
BOTH = {"rude": [0, 1, 0, 1], "spam": [0, 0, 1, 1]}
LISTS = [[], ["rude"], ["spam"], ["rude", "spam"]]
VOTES = [["rude", "rude", "fine"], ["fine", "rude", "fine"], ["rude", "fine"], ["fine"]]
ARRAYS = "[array(['a'], dtype=object) array(['a', 'b'])]"
PLURALITY = [[1, NAN, 0], [0, NAN, 0], [0, NAN, 1]]
MAJORITY = {"rude": [1, 0, NAN, 0]}


def table(**columns):
    return pd.DataFrame({"text": TEXTS[: len(next(iter(columns.values())))], **columns})


def csv(**columns):
    return table(**columns).to_csv(index=False)


def records(**columns):
    return json.loads(table(**columns).to_json(orient="records"))


def lines(rows):
    return "\n".join(map(json.dumps, rows))


def one_task(**settings):
    return Tasks({"task": TaskSettings(**settings)})


@pytest.fixture
def init(tmp_path, monkeypatch):
    """Runs `init` on files by their names, and reads the new repo as its pipeline will."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(making, "_track", lambda _: None)
    monkeypatch.setattr(making, "use", lambda *_: None)
    monkeypatch.setattr(making, "keep_out_of_git", lambda _: None)

    def run(files, flags, train=None):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(content, "utf-8")
        train = train or Path(next(iter(files))).parts[0]
        given = ["init", "new", "--preset", "ngram", "--train", train, "--text", "text"]
        run.said = CliRunner().invoke(app, given + flags.split(), catch_exceptions=False).stdout
        params = Params(Path("new/params.yaml"))
        tasks = Tasks.of(params)
        splits = read_splits(Path("new/data"), tasks, params.get("data", Data))[0]
        names = dict(zip(tasks.columns, tasks.names, strict=True))
        run.splits = {split: posts.rename(columns=names) for split, posts in splits.items()}
        return run.splits["train"][tasks.names].to_dict("list")

    return run


@pytest.mark.parametrize(
    ("cells", "flags", "labels"),
    [
        (LISTS, "", BOTH),
        (list(map(json.dumps, LISTS)), "--separator ,", BOTH),
        ([str(np.array(each)) for each in LISTS], "", BOTH),
        (["()", "('rude',)", "[spam]", "{'spam', 'rude'}"], "", BOTH),
        (["[]", "rude", "spam", '{"choices": ["rude", "spam"]}'], "", BOTH),
        (["", "rude", "spam", "spam#rude"], "--separator # --empty-is-negative", BOTH),
        ([{"rude": r, "spam": s / 1} for r, s in zip(*BOTH.values(), strict=True)], "", BOTH),
        ([{"a": 0.2, "b": 0.9}, {"a": 0.5}], "--cutoff 0.5", {"a": [0, 1], "b": [1, NAN]}),
        (["[0, 0]", "[1 0]", "[0. 1.]"], "", {"y_1": [0, 1, 0], "y_2": [0, 0, 1]}),
        ([[2], [0, 1], [0]], "", {"0": [0, 1, 1], "1": [0, 1, 0], "2": [1, 0, 0]}),
        (LISTS, "--positive rude", {"rude": BOTH["rude"]}),
        ([["fine"], ["rude"], []], "--positive rude", {"rude": [0, 1, NAN]}),
        (VOTES, "--positive rude", MAJORITY),
        (list(map(";".join, VOTES)), "--positive rude --separator ;", MAJORITY),
        (["1,1,0", "0 1 0", "1,0"], "--votes y", {"y": [1, 0, NAN]}),
        ([["a", "a"], *[["a", "b"]] * 9, []], "", {"a": [1] * 10 + [0], "b": [0, *[1] * 9, 0]}),
        ([[["a"], ["a", "b"], []], [["b"]], ["a", "b"]], "", {"a": [1, 0, 1], "b": [0, 1, 1]}),
        ([ARRAYS, "[['b']]"], "", {"a": [1, 0], "b": [NAN, 1]}),
        ([[1, 1, 0], [0, 1, 0], [1, 0], [0]], "", {"y": MAJORITY["rude"]}),
        ([[1, 1, 0], [0, 1, 0]], "--votes y", {"y": [1, 0]}),
        ([[*"aabc"], [*"ab"], ["c"]], "", dict(zip("abc", PLURALITY, strict=True))),
        (["０", "١", "NA", "?"], "", {"y": [0, 1, NAN, NAN]}),
        ([0, 1, -1], "--unknown -1", {"y": [0, 1, NAN]}),
        ([-2.5, -1, 0.7], "--cutoff 0.5", {"y": [0, 0, 1]}),
        (["EU", "NA"], "--classes", {"EU": [1, 0], "NA": [0, 1]}),
        (["TIN", "UNT", "NULL"], "--positive TIN", {"TIN": [1, 0, NAN]}),
    ],
    ids=lambda value: str(value)[:30],
)  # fmt: skip
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_structure_is_read_for_what_it_is(init, name, cells, flags, labels):
    content = csv(y=cells) if name == "a.csv" else lines(records(y=cells))
    np.testing.assert_equal(init({name: content}, f"--labels y {flags}"), labels)


@pytest.mark.parametrize(
    ("cells", "flags", "message"),
    [
        (["a", "b", "a#b"], "", "--separator '#'"),
        (["a", "b", "a;b"], "--positive a", "--separator ';'"),
        (["a", "b", "A."], "--positive a", "--positive A. if"),
        ([0, 1, -1], "", "--unknown -1"),
        ([0, 1, -1], "--cutoff 1", "--unknown -1"),
        ([0, 1, "unsure"], "", "--unknown 'unsure'"),
        ([[0, 3, 0], [2, 1, 0]], "", "--cutoff, or name it with --votes"),
        ([[{"label": "a", "by": 1}]], "", "as one of y.label, y.by"),
        ([{"label": "a", "score": 1}], "", "as one of y.label, y.score"),
        ([[[0, 4, "a"]]], "", "no label or list of labels"),
        (['c("a", "b")', "a", "b"], "", "no label or list of labels"),
    ],
)
def test_what_could_mean_two_things_is_asked(init, cells, flags, message):
    with pytest.raises(UserError, match=message):
        init({"a.csv": csv(y=cells)}, f"--labels y {flags}")


ROWS = [
    {"id": n, "text": TEXTS[n], "who": who, "y": vote}
    for n, votes in enumerate(VOTES)
    for who, vote in enumerate(votes)
]
BY_ROW = pd.DataFrame(ROWS)
WIDE = [[*votes, "", ""][:3] for votes in VOTES]


def label_studio(n, votes, question="y", **data):
    def annotation(vote):
        value = {"choices": vote if isinstance(vote, list) else [vote]}
        return {"result": [{"from_name": question, "type": "choices", "value": value}]}

    annotations = [*map(annotation, votes), annotation("rude") | {"was_cancelled": True}]
    return {"id": 90 + n, "data": {"text": TEXTS[n], **data}, "annotations": annotations}


SAVED = {
    "rows": {"a.csv": BY_ROW.rename(columns={"who": "annotator_id"}).to_csv()},
    "rows without ids": {"a.csv": BY_ROW.set_axis(["n", "text", "rater", "y"], axis=1).to_csv()},
    "two exports that overlap": {
        f"a/{n}.csv": BY_ROW.rename(columns={"who": "annotator"})[:end].to_csv()
        for n, end in enumerate([7, None])
    },
    "Label Studio": {"a.json": json.dumps([label_studio(*each) for each in enumerate(VOTES)])},
    "Label Studio's CSV": {
        "a.csv": pd.concat([BY_ROW.assign(was_cancelled=False), BY_ROW.assign(was_cancelled=True)])
        .assign(annotator=range(18), annotation_id=range(18))
        .to_csv()
    },
    "Argilla": {
        "a.jsonl": lines(
            {"text": text, "y.responses": ["rude", *votes], "y.responses.status": ["discarded"]}
            for text, votes in zip(TEXTS, VOTES, strict=False)
        )
    },
    "Argilla's JSON": {
        "a.json": json.dumps(
            [
                {"fields": {"text": text}, "responses": {"y": [{"value": v} for v in votes]}}
                for text, votes in zip(TEXTS, VOTES, strict=False)
            ]
        )
    },
}


@pytest.mark.parametrize("files", SAVED.values(), ids=SAVED)
def test_annotators_give_one_post_with_the_majoritys_label(init, files):
    np.testing.assert_equal(init(files, "--labels y --positive rude"), MAJORITY)
    assert init.splits["train"]["text"].tolist() == TEXTS[:4]
    assert "1 with a tied vote on rude" in init.said
    # Of 8 votes, half are for rude, and 3 pairs of 16 / 7 expected disagree.
    assert f"alpha) is {1 - 3 / (16 / 7):.2f}" in init.said


@pytest.mark.parametrize(("names", "flag"), [("a,b,c", "--votes"), ("ann1,ann2,ann3", "--labels")])
def test_annotators_may_have_a_column_each(init, names, flag):
    columns = dict(zip(names.split(","), zip(*WIDE, strict=True), strict=True))
    labels = init({"a.csv": csv(**columns)}, f"{flag} {names} --positive rude")
    np.testing.assert_equal(labels, MAJORITY)


def test_rows_are_votes_only_where_something_says_so(init):
    files = {f"a/{who}.csv": rows.to_csv() for who, rows in BY_ROW.groupby("who")}
    with pytest.raises(UserError, match=r"stands twice.*--rows-are-votes"):
        init(files, "--labels y --positive rude")
    np.testing.assert_equal(init(files, "--labels y --positive rude --rows-are-votes"), MAJORITY)


def test_doccanos_zip_has_a_file_of_all_posts_for_each_user(init):
    with zipfile.ZipFile("export.zip", "w") as archive:
        for user, votes in enumerate(zip(*WIDE, strict=True)):
            cells = [[vote] if vote else [] for vote in votes]
            rows = records(id=range(4), label=cells, Comments=[[]] * 4)
            archive.writestr(f"user{user}.jsonl", lines(rows))
    np.testing.assert_equal(init({}, "--labels label --positive rude", "export.zip"), MAJORITY)


def test_prodigys_rejected_and_ignored_answers_are_no_positives(init):
    asked = [(0, "rude", "accept"), (0, "spam", "reject"), (1, "rude", "reject")]
    asked += [(1, "spam", "accept"), (2, "rude", "ignore")]
    rows = [{"text": TEXTS[n], "label": label, "answer": answer} for n, label, answer in asked]
    labels = init({"a.jsonl": lines(rows)}, "--labels label")
    np.testing.assert_equal(labels, {"rude": [1, 0, NAN], "spam": [0, 1, NAN]})


def test_a_skipped_post_is_unknown_even_where_empty_means_no(init):
    rows = records(
        accept=[[], ["rude"], [], ["rude"]], answer=["accept"] * 2 + ["ignore", "reject"]
    )
    labels = init({"a.jsonl": lines(rows)}, "--labels accept --empty-is-negative")
    np.testing.assert_equal(labels, {"rude": [0, 1, NAN, NAN]})
    assert "2 skipped or discarded answers" in init.said


def test_posts_by_id_with_tokens_and_nested_votes(init):
    targets = [[["a"], ["a", "b"], ["a"]], [["b"], ["b"], ["a"]], [["a"], ["a"]], [["b"]]]
    posts = {
        f"p{n}": {
            "text": TEXTS[n].split(),
            "by": [{"label": v, "target": t} for v, t in zip(votes, targets[n], strict=True)],
        }
        for n, votes in enumerate(VOTES)
    }
    labels = init(
        {"a.json": json.dumps(posts)}, "--labels by.label --labels by.target --positive rude"
    )
    np.testing.assert_equal(labels, MAJORITY | {"a": [1, 0, 1, 0], "b": [0, 1, 0, 1]})
    assert init.splits["train"].loc[1, ["id", "text"]].tolist() == ["p1", TEXTS[1]]


def test_alpha_is_that_of_krippendorffs_own_example(tmp_path):
    """From "Computing Krippendorff's Alpha-Reliability" (2011): four observers, with gaps."""
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    columns = {f"o{n}": list(each) for n, each in enumerate(observers)}
    pd.DataFrame(columns).replace(".", "").assign(text="a").to_csv(path := tmp_path / "a.csv")
    tasks = one_task(kind="multiclass", labels=list("12345"), column="y", votes=list(columns))
    read_posts(path, tasks, notes=(notes := Notes()))
    found = notes.agreement.alphas(tasks)["task"]
    assert (round(found["alpha"], 3), found["posts"]) == (0.743, 11)


def test_label_studios_answers_replace_the_empty_columns_that_it_was_given(tmp_path):
    export = [label_studio(n, v, "Rude", id=f"p{n}", rude="") for n, v in enumerate([["Yes"], []])]
    (path := tmp_path / "a.json").write_text(json.dumps(export))
    posts = read_posts(path, one_task(kind="binary", labels=["rude"], empty_is_negative=True))
    np.testing.assert_equal(
        posts[["id", "task:rude"]].to_numpy().tolist(), [["p0", 1], ["p1", NAN]]
    )


PLAIN = table(y=[0, 1, 1])


@pytest.mark.parametrize(
    ("name", "content", "files"),
    [
        *[("a.json", PLAIN.to_json(orient=o), {}) for o in ("records", "columns", "split")],
        ("a.json", json.dumps(PLAIN.to_dict("list"), indent=1), {}),
        ("a.json", json.dumps({"version": 1, "posts": PLAIN.to_dict("records")}), {}),
        ("a.jsonl", lines({"a": {"b": t}, "y": y} for t, y in PLAIN.to_numpy()), {"text": "a.b"}),
        ("a.csv", PLAIN.assign(text=PLAIN["text"].str.split()).to_csv(), {}),
        ("a.csv", PLAIN[:1].to_csv() + "\ufeff" + PLAIN[1:].to_csv(), {}),
        ("a.txt", PLAIN.to_csv(sep="\t", header=False, index=False), {"header": ["text", "y"]}),
        ("a", PLAIN.to_csv(), {}),
    ],
    ids=lambda value: str(value)[:15],
)
def test_every_layout_gives_the_same_posts(tmp_path, name, content, files):
    (tmp_path / name).write_text(content, "utf-8")
    posts = read_posts(tmp_path / name, one_task(kind="binary", labels=["y"]), Files(**files))
    assert posts[["text", "task:y"]].to_numpy().tolist() == PLAIN.to_numpy().tolist()


@pytest.mark.parametrize(
    ("name", "header"), [("a.txt", None), ("a.tsv", ["text"]), ("a.csv", ["text"])]
)
def test_a_post_on_each_line_stays_whole(tmp_path, name, header):
    texts = ['"Well, then', "", "a; b, c, d", r"one\ntwo", 'shut"']
    (tmp_path / name).write_text("\n".join(["first, of all", *texts]))
    posts = read_posts(tmp_path / name, Tasks({}), Files(header=header), notes=(notes := Notes()))
    assert posts["text"].tolist()[1:] == texts
    assert [n for what, n in notes.counts.items() if "escapes" in what] == [1]


def test_a_table_without_a_header_is_not_taken_for_lines_of_text(tmp_path):
    (path := tmp_path / "a.txt").write_text("A title\n" + "a post\t1\n" * 9)
    for header in (None, ["text"]):
        with pytest.raises(UserError, match="--header"):
            read_posts(path, Tasks({}), Files(header=header))


def test_an_object_is_no_text_and_a_broken_one_no_empty_cell(init):
    with pytest.raises(UserError, match='row 3: "y" holds no valid object'):
        init({"a.csv": csv(y=['{"a": 1}', '{"a": 0'])}, "--labels y.a")
    with pytest.raises(UserError, match=r"is an object.* one of text\.body"):
        init({"a.jsonl": lines([{"text": {"body": "a"}, "y": 1}])}, "--labels y")


def test_what_was_made_safe_for_a_spreadsheet_is_read_back(tmp_path):
    posts = pd.DataFrame({"id": ["-abc", "x"], "text": ["@bob hi", "'tis so"]}, dtype="str")
    defused(posts).to_csv(path := tmp_path / "a.csv")
    assert read_posts(path, Tasks({}))[["id", "text"]].to_numpy().tolist() == posts.values.tolist()
    path.write_text("text\n'@bob said' he\n@bob hi\n")
    assert read_posts(path, Tasks({}))["text"].tolist() == ["'@bob said' he", "@bob hi"]


DIVIDED = table(y=[0, 1, 0, 1, 0], part=["Train", "training", "val", "test", "test"])


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": DIVIDED.rename(columns={"part": "split"}).to_csv()},
        {"a.csv": DIVIDED.assign(id=[1, 2, 1, 1, 2]).to_csv()},
        {"a.json": json.dumps({s: r.to_dict("records") for s, r in DIVIDED.groupby("part")})},
        {f"a/posts_{s}.csv": r[["text", "y"]].to_csv() for s, r in DIVIDED.groupby("part")},
        {
            "a/train.csv": DIVIDED[:2].to_csv(),
            "a/DevSet.csv": DIVIDED[2:3].to_csv(),
            "a/test-v1.csv": DIVIDED[3:].drop(columns="y").to_csv(index_label="id"),
            "a/labels-a.csv": "4,0\n3,1\n",
            "a/README.txt": "About",
        },
    ],
    ids=lambda files: next(iter(files)),
)
def test_published_splits_are_kept(init, files):
    init(files, "--labels y")
    labels = {split: posts["y"].tolist() for split, posts in init.splits.items()}
    assert labels == {"train": [0, 1], "dev": [0], "test": [1, 0], "unlabeled": []}


def test_a_split_column_can_be_ignored_but_not_misspelt(init):
    files = {"a.csv": DIVIDED.rename(columns={"part": "split"}).to_csv()}
    with pytest.raises(UserError, match='column "splt" that says train'):
        init(files, "--labels y --split splt")
    assert len(init(files, "--labels y --split=")["y"]) == 5


def test_folders_of_languages_keep_their_splits_and_a_dev_file_needs_no_language(init):
    files = {f"a/{code}/{s}.csv": csv(y=[0, 1]) for code in ("de", "en") for s in ("train", "test")}
    init(files | {"b.csv": csv(y=[1])}, "--labels y --dev b.csv")
    languages = [list(posts["language"].unique()) for posts in init.splits.values()]
    assert languages == [["de", "en"], ["und"], ["de", "en"], []]


def test_files_of_one_name_number_their_rows_apart(init):
    init({"a/jan/export.csv": csv(y=[0]), "a/feb/export.csv": csv(y=[1])}, "--labels y")
    assert init.splits["train"]["id"].tolist() == ["feb_export_1", "jan_export_1"]


@pytest.mark.parametrize(
    ("task", "cells"),
    [
        ({"kind": "multiclass", "labels": ["NA", "['a']"]}, ["NA", "['a']"]),
        ({"kind": "multiclass", "labels": ["-1", "0", "０"]}, ["-1", "０"]),
        ({"kind": "multilabel", "labels": ["0", "1"], "separator": "|"}, [[0, 0], [1, 1]]),
    ],
)
def test_the_tasks_that_an_earlier_init_wrote_are_still_read(tmp_path, task, cells):
    (path := tmp_path / "a.jsonl").write_text(lines(records(y=cells)))
    tasks = one_task(column="y", **task)
    assert read_posts(path, tasks)[tasks.columns[:2]].to_numpy().tolist() == [[1, 0], [0, 1]]
