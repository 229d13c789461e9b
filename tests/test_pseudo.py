import numpy as np
import pytest
from helpers import NAN, TOY, toy_frame, toy_posts

from tailfold.ensemble.pseudo import balanced, keep_unknown, pseudo_labels


@pytest.mark.parametrize(
    ("probabilities", "labels", "confidence", "expected"),
    [
        ([0.95, 0.95, 0.6, 0.95, 0.03, 0.02], [1, 1, 1, 1, 0, 0], 0.9, [1, 1, NAN, 1, 0, 0]),
        ([0.05, 0.95, 0.6, 0.5, 0.48, 0.02], [0, 0, 0, 1, 0, 0], 0.9, [0, 0, 0, NAN, NAN, NAN]),
        ([0.6, 0.99, 0.01, 0.2, 0.5, 0.3], [1, 1, 0, 0, 1, 0], 0.9, [NAN] * 6),
        ([0.6, 0.4, 0.1, 0.2, 0.5, 0.3], [1, 1, 0, 0, 1, 0], 0.0, [1, 1, 0, 0, 1, 0]),
    ],
)
def test_only_confident_labels_become_pseudo_labels(probabilities, labels, confidence, expected):
    kept = pseudo_labels(np.array([probabilities]), np.array([labels]), TOY, confidence)
    np.testing.assert_equal(kept, [expected])


def test_pseudo_labels_do_not_invent_a_task_for_a_language_that_lacks_it():
    full = [1, 1, 0, 1, 0, 0]
    train = toy_frame([full, [1, NAN, NAN, 1, 0, 0]], language=["eng", "ita"])
    posts = toy_frame([full] * 3, language=["ita", "eng", "new"])
    np.testing.assert_equal(keep_unknown(posts, train, TOY)["colour:red"].to_numpy(), [NAN, 1, 1])


def test_balancing_keeps_the_surest_posts_in_each_languages_own_mix():
    train = toy_posts(400, language=["eng", "tur"] * 200)
    posts = toy_posts(3000, seed=1, language=["eng"] * 2900 + ["tur"] * 100)
    posts = posts[(posts["bad:bad"] == 0) | (posts.index % 4 == 0)].reset_index(drop=True)
    chances = np.random.default_rng(0).random((len(posts), 6))
    kept = balanced(posts, chances, train, TOY, max_growth=1)

    for language, rows in kept.groupby("language"):
        mix = np.nanmean(TOY.targets(train[train["language"] == language]), axis=0)
        np.testing.assert_allclose(np.nanmean(TOY.targets(rows), axis=0), mix, atol=0.08)
    assert kept.groupby("language")["bad:bad"].count()["eng"] == 200
    offered = (posts["bad:bad"] == 1) & (posts["language"] == "eng")
    taken = kept["bad:bad"] == 1
    assert chances[offered & taken, 0].min() > chances[offered & ~taken, 0].max()
    assert kept[kept["bad:bad"].isna()]["colour:red"].isna().all()
