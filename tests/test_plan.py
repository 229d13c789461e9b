import numpy as np
import pandas as pd
import pytest
from helpers import TOY

from tailfold.augment.plan import make_plan, read_f1
from tailfold.augment.settings import Plan
from tailfold.data.imbalance import count_labels
from tailfold.data.reading import read_split
from tailfold.errors import UserError

SETTINGS = Plan(scores="")


def test_polafusions_three_plans_follow_from_its_f1_values(published, polar_tasks, tmp_path):
    theirs = [pd.read_csv(published / f"polafusion/plan_subtask{n}.csv") for n in (1, 2, 3)]
    theirs[0] = theirs[0].assign(label="polarization", F1=theirs[0]["F1_macro"])
    theirs = pd.concat(theirs, ignore_index=True)
    theirs[["language", "label", "F1"]].to_csv(tmp_path / "f1.csv", index=False)
    # The paper counts train and dev together.
    posts = pd.concat(read_split(published / "polar", s, polar_tasks) for s in ("train", "dev"))
    counts = count_labels(posts, polar_tasks)

    plan = make_plan(counts, read_f1(tmp_path / "f1.csv", counts), polar_tasks, SETTINGS)

    ours = plan.query("generate > 0")
    assert ours["task"].value_counts(sort=False).tolist() == [2, 26, 18]
    wanted = theirs.query("samples_to_generate > 0").set_index(["language", "label"])
    got = ours.set_index(["language", "label"])
    assert got["generate"].to_dict() == wanted["samples_to_generate"].to_dict()
    assert got["value"].to_dict() == wanted["minority_label_to_augment"].fillna(1).to_dict()


def counts_of(bad, red):
    rows = [("bad", "bad", bad), ("colour", "red", red), ("colour", "blue", 100)]
    table = pd.DataFrame(rows, columns=["task", "label", "positives"])
    return table.assign(language="eng", known=1000)


@pytest.mark.parametrize(
    ("red", "f1", "changes", "expected"),
    [
        (10, 0.1, {}, 10),
        (25, 0.1, {}, 0),
        (10, 0.6, {}, 0),
        (10, np.nan, {}, 0),
        (0, 0.0, {}, 0),
        (10, 0.1, {"max_growth": 20.0}, 70),
        (10, 0.1, {"max_share": 0.05}, 0),
    ],
)
def test_a_label_must_be_both_rare_and_missed(red, f1, changes, expected):
    counts = counts_of(500, red)
    plan = make_plan(counts, counts.assign(score=f1), TOY, SETTINGS.model_copy(update=changes))
    assert plan["generate"].tolist() == [0, expected, 0]


def test_a_binary_task_grows_its_smaller_class():
    counts = counts_of(950, 100)
    plan = make_plan(counts, counts.assign(score=0.7), TOY, SETTINGS)
    assert plan.loc[0, ["value", "generate"]].tolist() == [0, 50]


def test_only_the_dev_rows_of_a_score_file_count(tmp_path):
    (tmp_path / "f1.csv").write_text("split;Language;label;F1\ntest;eng;red;0,9\ndev;ENG;Red;0,2\n")
    f1 = read_f1(tmp_path / "f1.csv", counts_of(1, 1))
    assert f1.values.tolist() == [["colour", "red", "eng", 0.2]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("eng,red,41", 'row 2: "41" is not an F1'),
        ("eng,rde,0.4", 'row 2: "rde" is not the label'),
        ("eng,red,0.4\neng,red,0.5", "row 3: a second F1"),
        ("eng,blue,0.4\nenglish,red,0.4", 'row 3: "english" is not one of eng'),
        ("", "has no F1"),
    ],
)
def test_a_bad_score_file_is_refused(tmp_path, rows, message):
    (tmp_path / "f1.csv").write_text(f"language,label,f1\n{rows}\n")
    with pytest.raises(UserError, match=message):
        read_f1(tmp_path / "f1.csv", counts_of(1, 1))


def test_a_binary_task_is_planned_by_its_macro_f1_where_the_file_has_it(tmp_path):
    (tmp_path / "f1.csv").write_text("language,label,f1,macro_f1\neng,bad,0.6,0.8\neng,red,0.3,\n")
    counts = counts_of(50, 10)
    plan = make_plan(counts, read_f1(tmp_path / "f1.csv", counts), TOY, SETTINGS)
    assert plan["generate"].tolist() == [0, 10, 0]
