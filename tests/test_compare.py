import numpy as np
import pandas as pd
import pytest
from helpers import TOY, toy_posts

from tailfold.evaluation.comparison import compare
from tailfold.evaluation.scores import MEAN, PREDICTED, by_language, predicted_in

GOLD = pd.concat([toy_posts(150, 0, "eng"), toy_posts(100, 1, "tur")], ignore_index=True)


def system(rng, errors, gold=GOLD):
    """It gives some posts the labels of another."""
    rows = np.arange(len(gold))
    rows = np.where(rng.random(len(gold)) < errors, rng.permutation(rows), rows)
    return gold.join(gold[TOY.columns].iloc[rows].set_axis(gold.index).add_prefix(PREDICTED))


def test_equal_systems_raise_about_five_percent_false_alarms(monkeypatch):
    monkeypatch.setattr("tailfold.evaluation.bootstrap.DRAWS", 100)
    rng = np.random.default_rng(0)
    alarms = [compare(system(rng, 0.4), system(rng, 0.4), TOY).sign != 0 for _ in range(300)]
    assert 0.025 <= np.mean(alarms) <= 0.08


def test_a_better_system_is_found_on_the_shared_posts_in_any_order():
    rng = np.random.default_rng(0)
    worse, better = system(rng, 0.5), system(rng, 0.2)
    result = compare(worse[20:].sample(frac=1, random_state=0), better[:-10], TOY)
    assert (result.sign, result.posts, compare(better, worse, TOY).sign) == (1, 220, -1)
    shared = worse[20:-10]
    expected = by_language(shared, predicted_in(shared, TOY), TOY)["macro_f1"]
    assert result.table["A"][result.table["language"] != MEAN].tolist() == pytest.approx(
        list(expected)
    )
    assert compare(better, better, TOY).sign == 0
    assert compare(worse[:9], better[9:], TOY) is None


def test_copies_of_a_post_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    systems = system(rng, 0.4), system(rng, 0.4)
    once, copied = (compare(*(pd.concat([each] * n) for each in systems), TOY) for n in (1, 4))
    pd.testing.assert_frame_equal(copied.table, once.table)


def test_posts_whose_text_changed_are_matched_by_id_and_the_rest_are_counted():
    rng = np.random.default_rng(0)
    worse, better = system(rng, 0.8), system(rng, 0)
    result = compare(worse[5:], better.assign(key="changed " + better["key"])[:-7], TOY)
    assert (result.sign, result.posts, result.unmatched) == (1, 238, (7, 5))


def test_numbered_rows_that_have_shifted_are_matched_by_their_text():
    before = system(np.random.default_rng(0), 0.4)
    result = compare(before, before[1:].assign(id=before["id"][:-1].to_numpy()), TOY)
    assert (result.posts, result.relabelled, result.table["difference"].abs().max()) == (249, 0, 0)
