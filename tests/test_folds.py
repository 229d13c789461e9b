import numpy as np
import pandas as pd
import pytest
from helpers import TOY, toy_posts
from hypothesis import given
from hypothesis import strategies as st

from tailfold.data.folds import NO_FOLD, assign_folds
from tailfold.data.imbalance import count_labels
from tailfold.errors import UserError
from tailfold.evaluation.heatmap import cell_text
from tailfold.members.training_set import TrainingSet


@pytest.mark.parametrize("folds", [2, 3, 5])
def test_languages_and_rare_labels_spread_evenly(sample, polar_tasks, folds):
    by_fold = sample.groupby(["language", assign_folds(sample, polar_tasks, folds, 0)])
    sizes = by_fold.size().groupby("language")
    assert (sizes.max() - sizes.min()).max() <= 3
    positives = by_fold[polar_tasks.columns].sum().groupby("language")
    spread = (positives.max() - positives.min()).to_numpy()
    assert spread.max() <= 3
    assert spread[positives.sum().to_numpy() <= 5].max() <= 2
    assert spread.mean() < 1.1


@given(st.integers(0, 1000), st.integers(2, 6))
def test_duplicates_share_a_fold_whatever_the_row_order(seed, folds):
    posts = toy_posts(40, seed).assign(group=[f"g{n // 2}" for n in range(40)])
    fold = pd.Series(assign_folds(posts, TOY, folds, seed))
    assert (fold.groupby(posts["group"]).nunique() == 1).all()
    assert set(fold) == set(range(folds))
    shuffled = posts.sample(frac=1, random_state=seed)
    np.testing.assert_equal(assign_folds(shuffled, TOY, folds, seed), fold[shuffled.index].values)


def test_added_posts_follow_their_source_and_move_no_real_post():
    real = toy_posts(30)
    added = real[:3].assign(real=False, group=["post0", "post1", "new"])
    alone = assign_folds(real, TOY, 3, 0)
    together = assign_folds(pd.concat([real, added]), TOY, 3, 0)
    assert together.tolist() == [*alone, alone[0], alone[1], NO_FOLD]


def test_more_folds_than_posts_are_refused():
    with pytest.raises(UserError, match="5 folds need 5 distinct posts"):
        assign_folds(toy_posts(4), TOY, 5, 0)


def test_with_fewer_groups_than_folds_every_post_is_still_held_out():
    data = TrainingSet.of(toy_posts(4), TOY, 0, 5)
    held_out = [data.held_out(model).tolist() for model in range(5)]
    assert sorted(held_out[:4]) == [[0], [1], [2], [3]] and held_out[4] == held_out[0]


def test_the_imbalance_report_tells_unknown_from_zero():
    posts = toy_posts(4).assign(language=["a", "a", "b", "c"])
    posts["colour:red"] = [1, 0, 0, np.nan]
    shares = count_labels(posts, TOY).query("label == 'red'")["share"]
    assert [cell_text(100 * share) for share in [*shares, 0.002]] == ["50", "0", "n/a", "<1"]


@pytest.mark.parametrize("share", [0.05, 0.2, 0.3, 0.4, 0.5])
def test_a_holdout_is_the_share_that_was_asked_for(share):
    posts = toy_posts(400)
    data = TrainingSet.of(posts, TOY, 0, 1, share)
    assert len(data.held_out(0)) == pytest.approx(400 * share, abs=3)
    red = posts["colour:red"]
    assert red[data.held_out(0)].sum() == pytest.approx(red.sum() * share, abs=2)
