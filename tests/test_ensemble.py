import numpy as np
import pytest
from helpers import NAN, TOY, toy_frame
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tailfold.ensemble.decision import Decision
from tailfold.ensemble.pseudo import keep_unknown, pseudo_labels
from tailfold.ensemble.settings import Ensemble
from tailfold.ensemble.voting import soft_vote

PET = [0.2, 0.5, 0.3]


def decision(gate="hard", forced=("colour",)):
    return Decision(gate=gate, thresholds={"bad": 0.5, "colour": 0.35}, forced=list(forced))


def test_the_vote_is_the_mean_over_all_fold_models():
    models = np.random.default_rng(0).random((8, 4, 6))
    vote = soft_vote([models[:5].mean(axis=0), models[5:].mean(axis=0)], [5, 3])
    np.testing.assert_allclose(vote, models.mean(axis=0), rtol=1e-6)


def test_a_member_has_no_vote_where_it_gives_no_probability():
    vote = soft_vote([np.array([[NAN, NAN]]), np.array([[0.25, NAN]])], [5, 3])
    np.testing.assert_equal(vote, [[0.25, NAN]])


@pytest.mark.parametrize(
    ("rule", "probabilities", "expected"),
    [
        (decision(), [0.5, 0.35, 0.4], [1, 1, 1]),
        (decision(), [0.49, 0.9, 0.9], [0, 0, 0]),
        (decision(), [0.9, 0.1, 0.2], [1, 0, 1]),
        (decision(), [0.9, NAN, NAN], [1, 0, 0]),
        (decision(forced=[]), [0.9, 0.1, 0.2], [1, 0, 0]),
        (decision("soft"), [0.49, 0.9, 0.5], [0, 1, 0]),
        (decision("soft"), [0.6, 0.5, 0.4], [1, 1, 0]),
    ],
)
def test_thresholds_gate_and_forced_argmax(rule, probabilities, expected):
    assert rule.labels(np.array([probabilities + PET]), TOY).tolist() == [[*expected, 0, 1, 0]]


@given(arrays(float, (5, 6), elements=st.floats(0, 1)))
def test_under_the_hard_gate_a_post_has_a_label_exactly_if_the_gate_is_open(probabilities):
    labels = decision().labels(probabilities, TOY)
    np.testing.assert_equal(labels[:, 1:3].max(axis=1), labels[:, 0])
    np.testing.assert_equal(labels[2:3], decision().labels(probabilities[2:3], TOY))


@pytest.mark.parametrize(("without_label", "forced"), [(1, ["colour"]), (20, [])])
def test_argmax_is_forced_only_where_open_posts_nearly_always_have_a_label(without_label, forced):
    rows = [[1, 1, 0]] * 50 + [[0, 0, 0], [1, NAN, NAN]] * 50 + [[1, 0, 0]] * without_label
    train = toy_frame([[*row, 1, 0, 0] for row in rows])
    assert Decision.fit(Ensemble(), train, TOY).forced == forced
    assert Decision.fit(Ensemble(forced_argmax=False), train, TOY).forced == []


@pytest.mark.parametrize(
    ("probabilities", "confidence", "expected"),
    [
        ([0.95, 0.95, 0.6, 0.95, 0.03, 0.02], 0.9, [1, 1, NAN, 1, 0, 0]),
        ([0.05, 0.95, 0.6, 0.5, 0.48, 0.02], 0.9, [0, 0, 0, NAN, NAN, NAN]),
        ([0.6, 0.99, 0.01, *PET], 0.9, [NAN] * 6),
        ([0.6, 0.4, 0.1, *PET], 0.0, [1, 1, 0, 0, 1, 0]),
    ],
)
def test_only_confident_labels_become_pseudo_labels(probabilities, confidence, expected):
    probabilities = np.array([probabilities])
    labels = decision().labels(probabilities, TOY)
    np.testing.assert_equal(pseudo_labels(probabilities, labels, TOY, confidence), [expected])


def test_pseudo_labels_do_not_invent_a_task_for_a_language_that_lacks_it():
    full = [1, 1, 0, 1, 0, 0]
    train = toy_frame([full, [1, NAN, NAN, 1, 0, 0]], language=["eng", "ita"])
    posts = toy_frame([full] * 3, language=["ita", "eng", "new"])
    np.testing.assert_equal(keep_unknown(posts, train, TOY)["colour:red"].to_numpy(), [NAN, 1, 1])
