import numpy as np
import pandas as pd
import pytest
from helpers import TOY, toy_posts

from tailfold.ensemble.leaks import sign_of_leak
from tailfold.errors import UserError
from tailfold.members.imported.reading import ProbabilityFile

SPLITS = {"train": toy_posts(4), "dev": toy_posts(2), "test": toy_posts(3)}
GOOD = pd.DataFrame(
    {
        "split": ["test"] * 3 + ["Train"] * 4,
        "id": [f"post{n}" for n in (2, 1, 0, 3, 2, 1, 0)],
        "BAD": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.0],
        "colour:red": 0.25,
        "blue": [None, *[0.5] * 6],
    }
)


def read(table, folder, name="member.csv", **options):
    path = folder / name
    table.to_parquet(path) if name.endswith("parquet") else table.to_csv(path, **options)
    file = ProbabilityFile(path, TOY)
    return {split: file.of(posts, split).scored for split, posts in SPLITS.items()}


@pytest.mark.parametrize(
    ("name", "options"), [("a.csv", {}), ("a.csv", {"sep": ";", "decimal": ","}), ("a.parquet", {})]
)
def test_rows_are_matched_by_split_and_id(tmp_path, name, options):
    scored = read(GOOD, tmp_path, name, **options)
    np.testing.assert_allclose(scored["train"].probabilities[:, 0], [0.025, 0.6, 0.5, 0.4])
    np.testing.assert_allclose(scored["test"].probabilities[2], [0.1, 0.25, *[np.nan] * 4])
    assert np.isnan(scored["dev"].probabilities).all()
    assert scored["dev"].counts == {"not in the file, decided without it": 2}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (GOOD[1:], 'lacks 1 of the 3 test posts, such as "post2"'),
        (GOOD[:3], "lacks 4 of the 4 train posts"),
        (GOOD.assign(green=0.5), '"green" is not exactly one label'),
        (GOOD.drop(columns="blue"), 'no column for "colour:blue"'),
        (GOOD.assign(blue=1.5), 'row 2: "1.5" in column "blue" is not a probability'),
        (GOOD.assign(blue="high"), "is not a probability"),
        (GOOD.assign(split="holdout"), '"holdout" in column "split"'),
        (pd.concat([GOOD, GOOD[:1]]), 'row 9: "post2" in column "id" stands twice'),
        (GOOD[["split", "id"]], "holds no probabilities"),
    ],
)
def test_a_fault_in_the_file_is_named(tmp_path, table, message):
    with pytest.raises(UserError, match=message):
        read(table, tmp_path, index=False)


@pytest.mark.parametrize(
    ("on_train", "on_dev", "sign"),
    [(1.5, 1.5, None), (3, 1.5, "on dev"), (6, None, "is 1.000"), (6, 6, None), (3, None, None)],
)
def test_scores_that_are_too_good_to_be_out_of_fold_are_named(on_train, on_dev, sign):
    rng = np.random.default_rng(0)
    targets = (rng.random((600, 2)) < 0.3).astype(float)
    train, dev = (
        targets * (gap or np.nan) + rng.normal(size=(600, 2)) for gap in (on_train, on_dev)
    )
    found = sign_of_leak(train, targets, dev, targets)
    assert sign in found if sign else found is None
