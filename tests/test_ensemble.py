import numpy as np
import pandas as pd
import pytest
from helpers import NAN, TOY, toy_frame
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss, roc_auc_score

from tailfold.ensemble.decision import Decision
from tailfold.ensemble.judging import contributions, cross_fitted, fit_and_judge
from tailfold.ensemble.levelling import levelled
from tailfold.ensemble.settings import Ensemble
from tailfold.ensemble.stacking import _logistic
from tailfold.ensemble.thresholds import best_f1, for_precision, for_recall
from tailfold.ensemble.voting import Voter, Votes, soft_vote
from tailfold.evaluation.f1 import macro_f1
from tailfold.tasks import Tasks, TaskSettings

PET = [0.2, 0.5, 0.3]
PAPER = Ensemble(combine="vote", thresholds={"bad": 0.5, "colour": 0.35, "pet": 0.5})


def votes_of(probabilities, languages="eng", models=None, conditional=True):
    probabilities = np.array(probabilities, float)
    voters = [
        Voter(name=f"m{n}", models=count, conditional=conditional)
        for n, count in enumerate(models or [1] * len(probabilities))
    ]
    return Votes(voters, probabilities, np.resize(languages, probabilities.shape[1]))


def world(count, seed=0, languages=("eng", "tur"), blue=-3.0):
    """Posts, an overconfident member and a useless one, and the true probabilities."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(0, 1.5, (count, 6))
    log_odds = signal + np.array([0, 0, blue, 1, 0, -2])
    log_odds[:, 0] -= 1.5 * (np.resize(languages, count) == "tur")
    true = np.hstack([expit(log_odds[:, :3]), softmax(log_odds[:, 3:], axis=1)])
    labels = np.hstack([rng.random((count, 3)) < true[:, :3], rng.multinomial(1, true[:, 3:])])
    labels[:, 1:3] *= labels[:, :1]
    sharp = np.hstack([expit(2 * signal[:, :3]), softmax(2 * signal[:, 3:], axis=1)])
    votes = votes_of([sharp, rng.uniform(0.2, 0.8, (count, 6))], languages)
    return toy_frame(labels, language=votes.languages), votes, true


def decide(decision, votes):
    return decision.labels(decision.probabilities(votes, TOY), votes.languages, TOY)


def scores(posts, labels):
    return np.array(
        [macro_f1(t.kind, posts[t.columns].to_numpy(), labels[:, TOY.span(t)]) for t in TOY]
    )


def fixed(gate="hard", forced=("colour",)):
    cuts = zip(TOY.columns, [0.5, 0.35, 0.35, 0.5, 0.5, 0.5], strict=True)
    thresholds = {column: {"*": cut} for column, cut in cuts}
    return Decision(voters=[], stacker=None, gate=gate, forced=forced, thresholds=thresholds)


def test_the_vote_is_the_mean_over_all_fold_models():
    models = np.random.default_rng(0).random((8, 4, 6))
    votes = votes_of([models[:5].mean(axis=0), models[5:].mean(axis=0)], models=[5, 3])
    np.testing.assert_allclose(soft_vote(votes, TOY), models.mean(axis=0), rtol=1e-6)


def test_a_member_has_no_vote_where_it_gives_no_probability():
    vote = soft_vote(votes_of([[[NAN, NAN]], [[0.25, NAN]]]), TOY)
    np.testing.assert_equal(vote, [[0.25, NAN]])


def test_probabilities_over_all_posts_are_divided_by_their_gate():
    vote = soft_vote(votes_of([[[0.5, 0.25, 0.75, *PET]]], conditional=False), TOY)
    np.testing.assert_allclose(vote, [[0.5, 0.5, 1, *PET]])


@pytest.mark.parametrize(
    ("rule", "probabilities", "expected"),
    [
        (fixed(), [0.5, 0.35, 0.4], [1, 1, 1]),
        (fixed(), [0.49, 0.9, 0.9], [0, 0, 0]),
        (fixed(), [0.9, 0.1, 0.2], [1, 0, 1]),
        (fixed(), [0.9, NAN, NAN], [1, 0, 0]),
        (fixed(forced=[]), [0.9, 0.1, 0.2], [1, 0, 0]),
        (fixed("soft"), [0.49, 0.9, 0.5], [0, 1, 0]),
        (fixed("soft"), [0.6, 0.5, 0.4], [1, 1, 0]),
    ],
)
def test_thresholds_gate_and_forced_argmax(rule, probabilities, expected):
    labels = rule.labels(np.array([probabilities + PET]), np.array(["eng"]), TOY)
    assert labels.tolist() == [[*expected, 0, 1, 0]]


@given(arrays(float, (5, 6), elements=st.floats(1e-9, 1)))
def test_under_the_hard_gate_a_post_has_a_label_exactly_if_the_gate_is_open(probabilities):
    labels = fixed().labels(probabilities, np.full(5, "eng"), TOY)
    np.testing.assert_equal(labels[:, 1:3].max(axis=1), labels[:, 0])
    np.testing.assert_equal(labels[:, 3:].sum(axis=1), 1)


@pytest.mark.parametrize(("without_label", "forced"), [(1, ["colour"]), (20, [])])
def test_argmax_is_forced_only_where_open_posts_nearly_always_have_a_label(without_label, forced):
    rows = [[1, 1, 0]] * 50 + [[0, 0, 0], [1, NAN, NAN]] * 50 + [[1, 0, 0]] * without_label
    train = toy_frame([[*row, 1, 0, 0] for row in rows])
    votes = votes_of(np.full((1, len(train), 6), 0.5))
    assert Decision.fit(Ensemble(forced_argmax=True), votes, train, TOY).forced == forced
    assert Decision.fit(Ensemble(), votes, train, TOY).forced == []


def test_the_stackers_solver_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(400, 3))
    target = np.arange(400) % 2  # balanced, so that the intercept's prior is 0
    features[:, 1] += target * np.repeat([2, 0.5], 200)
    ends = np.array([0, 200, 400])
    ours = _logistic(features, target, np.ones(400), ends, np.zeros(3), np.ones((3, 2)))
    first = np.arange(400)[:, None] < 200
    wide = np.hstack([features, features * first, features * ~first])
    theirs = LogisticRegression(fit_intercept=False, tol=1e-8).fit(wide, target).coef_.reshape(3, 3)
    np.testing.assert_allclose(ours, [theirs[0], *(theirs[0] + theirs[1:])], atol=0.01)


def test_stacked_probabilities_are_calibrated_in_each_language():
    train, oof, _ = world(6000)
    _, votes, true = world(2000, seed=1)
    probabilities = Decision.fit(Ensemble(), oof, train, TOY).probabilities(votes, TOY)
    errors = np.abs(probabilities - true).mean(axis=0)
    assert errors[:3].max() < 0.025
    assert errors[3:].max() < 0.06  # each class against the rest only nears a softmax
    assert np.abs(soft_vote(votes, TOY) - true).mean() > 0.1


def test_with_one_language_in_train_any_other_is_decided_like_it():
    train, oof, _ = world(60, languages=("eng",))
    decision = Decision.fit(Ensemble(), oof, train, TOY)
    own, other = (world(200, seed=1, languages=(name,))[1] for name in ("eng", "deu"))
    np.testing.assert_equal(decision.probabilities(other, TOY), decision.probabilities(own, TOY))
    np.testing.assert_equal(decide(decision, other), decide(decision, own))


@pytest.mark.parametrize("gate", ["hard", "soft"])
@pytest.mark.parametrize("language", ["tur", "unseen"])
def test_300_posts_are_enough_to_beat_the_soft_vote(gate, language):
    train, oof, _ = world(300)
    posts, votes, _ = world(5000, seed=1, languages=[language])
    ours, papers = (
        scores(posts, decide(Decision.fit(settings, oof, train, TOY), votes))
        for settings in (Ensemble(gate=gate), PAPER)
    )
    assert (ours > papers - 0.03).all()
    assert ours.mean() > papers.mean() + 0.02


def test_a_label_with_three_positives_keeps_its_ranking_and_one_with_none_is_never_given():
    train, oof, _ = world(300)
    posts, votes, _ = world(5000, seed=1)
    train.loc[train.index[train["colour:blue"] == 1][3:], "colour:blue"] = 0
    train["colour:red"] = 0.0
    decision = Decision.fit(Ensemble(), oof, train, TOY)
    is_open = posts["bad:bad"] == 1
    blue = decision.probabilities(votes, TOY)[is_open, 2]
    assert roc_auc_score(posts["colour:blue"][is_open], blue) > 0.75
    red, blue = decide(decision, votes)[:, 1:3].mean(axis=0)
    assert red == 0
    assert 0 < blue < 0.1


def test_a_stored_decision_gives_a_post_the_same_labels_alone():
    train, votes, _ = world(300)
    decision = Decision.fit(Ensemble(), votes, train, TOY)
    stored = Decision.model_validate_json(decision.model_dump_json())
    alone = [decide(stored, votes.posts(np.array([row])))[0] for row in range(40)]
    np.testing.assert_equal(alone, decide(decision, votes)[:40])


@pytest.mark.parametrize("tuning", ["expected_f1", "per_label", "per_language"])
def test_noise_scores_no_better_than_chance_out_of_fold(tuning):
    train = world(200)[0]
    noise = votes_of(np.random.default_rng(1).random((40, 200, 6)), ["eng", "tur"])
    settings, bad = Ensemble(tuning=tuning), train["bad:bad"]
    probabilities, labels = cross_fitted(settings, noise, train, TOY, 5, 0)
    flattered = Decision.fit(settings, noise, train, TOY)
    assert scores(train, labels)[0] < 0.62 < scores(train, decide(flattered, noise))[0]
    assert log_loss(bad, probabilities[:, 0]) > log_loss(bad, np.full(200, bad.mean())) - 0.03


@given(st.integers(0, 999), st.booleans())
def test_the_tuned_threshold_is_as_good_as_any(seed, both_classes):
    rng = np.random.default_rng(seed)
    values = rng.integers(1, 10, 25) / 10
    truth = np.append(rng.random(23) < values[:23], [True, False])

    def f1(cut):
        return f1_score(truth, values >= cut, average="macro" if both_classes else "binary")

    assert f1(best_f1(values, truth, both_classes)) >= max(map(f1, set(values))) - 1e-9


BINARY = Tasks({"y": TaskSettings(kind="binary", labels=["y"])})


def traffic(rng, threads):
    """Threads share a leaning and the model's error, and a few posts have many copies."""
    thread = np.repeat(np.arange(threads), rng.choice([1, 2, 12], threads, p=[0.7, 0.2, 0.1]))
    signal = rng.normal(-1, 2, threads)[thread] + rng.normal(0, 1, len(thread))
    truth = rng.random(len(thread)) < expit(signal + rng.normal(0, 2, threads)[thread])
    rows = np.repeat(np.arange(len(thread)), rng.choice([1, 40], len(thread), p=[0.98, 0.02]))
    posts = pd.DataFrame({"language": "eng", "key": rows, "group": thread[rows]})
    return posts.assign(**{"y:y": truth[rows] * 1.0}), votes_of(expit(signal)[None, rows, None])


@pytest.mark.parametrize(("threads", "target"), [(300, 0.6), (1500, 0.75)])
def test_a_precision_target_holds_on_fresh_posts_despite_copies_and_groups(threads, target):
    rng, settings, held = np.random.default_rng(0), Ensemble(precision={"y": target}), []
    fresh, votes = traffic(rng, 12_000)
    for _ in range(120):
        train, oof = traffic(rng, threads)
        decision = Decision.fit(settings, oof, train, BINARY)
        if decision.precision["y:y"].reached:
            flags = decision.probabilities(votes, BINARY) >= decision.thresholds["y:y"]["*"]
            held.append(fresh["y:y"][flags[:, 0]].mean() >= target)
    assert len(held) > 60  # a bound that is never reached would hold too
    assert np.mean(held) >= 0.93


def test_copies_of_a_few_right_flags_promise_nothing():
    scores, truth = np.full(480, 0.9), np.ones(480)
    assert for_precision(scores, truth, np.arange(480), 0.8).reached
    assert not for_precision(scores, truth, np.arange(480) // 40, 0.8).reached


def test_a_false_alarm_with_many_copies_counts_against_the_target():
    groups = np.arange(600).clip(max=300)
    assert not for_precision(np.full(600, 0.9), 1.0 * (groups < 300), groups, 0.8).reached


@pytest.mark.parametrize("folds_known", [True, False])
def test_the_stacker_does_not_learn_which_fold_holds_the_positives(folds_known):
    rng, rows = np.random.default_rng(0), np.arange(40 * 30)
    fold, truth = rows % 5, rows % 40 < 2
    train = pd.DataFrame({"language": (rows // 40).astype(str), "key": rows, "group": rows})
    train["y:y"] = truth * 1.0
    log_odds = rng.normal(-2, 0.1, len(rows)) - 0.5 * (fold < 2)  # their models saw fewer
    oof = votes_of(expit(log_odds)[None, :, None], train["language"].to_numpy(str))
    oof = levelled(oof, fold[None] * folds_known, train, BINARY)
    probabilities = fit_and_judge(Ensemble(), oof, train, BINARY, 5, 0).probabilities
    assert roc_auc_score(truth, probabilities[:, 0]) < 0.58  # the fold alone gives 0.82


def test_under_the_hard_gate_a_tuned_threshold_weighs_how_sure_the_gate_is():
    train, oof, _ = world(3000)
    decision = Decision.fit(Ensemble(thresholds={"bad": 0.1}), oof, train, TOY)
    probabilities = np.array([[gate, 0.6, 0, *PET] for gate in (0.05, 0.15, 0.95)])
    assert decision.labels(probabilities, np.full(3, "eng"), TOY)[:, 1].tolist() == [0, 0, 1]
    paper = Decision.fit(Ensemble(thresholds={"bad": 0.1, "colour": 0.35}), oof, train, TOY)
    assert paper.labels(probabilities, np.full(3, "eng"), TOY)[:, 1].tolist() == [0, 1, 1]


def test_a_member_without_the_gate_votes_under_the_others_gate():
    votes = votes_of([[[0.5, NAN, NAN, *PET]], [[NAN, 0.25, 0.1, *PET]]])
    votes.voters[1].conditional = False
    np.testing.assert_allclose(soft_vote(votes, TOY), [[0.5, 0.5, 0.2, *PET]])


@pytest.mark.parametrize("settings", [Ensemble(), Ensemble(combine="vote", tuning="per_label")])
def test_a_member_without_the_gate_is_rated_on_what_it_votes_on(settings):
    train, _, true = world(600)
    only_gate, only_colour = (np.where(np.isin(range(6), own), true, NAN) for own in ([0], [1, 2]))
    table = contributions(settings, votes_of([only_gate, only_colour]), train, TOY, 2, 0)
    assert table[["member", "task"]].to_numpy().tolist() == [["m0", "bad"], ["m1", "colour"]]
    assert table["alone"][1] > 0.25  # without a gate it flags nothing, and scores 0


def test_with_many_labels_each_reads_only_those_that_tell_about_it():
    rng, names = np.random.default_rng(0), [f"l{n}" for n in range(60)]
    tasks = Tasks({"t": TaskSettings(kind="multilabel", labels=names)})
    signal = rng.normal(size=(2000, 60))
    truth = rng.random(signal.shape) < expit(signal + 2 * np.roll(signal, 30, axis=1))
    train = pd.DataFrame(truth * 1.0, columns=tasks.columns)
    train = train.assign(language="eng", key=train.index, group=train.index)
    decision = Decision.fit(Ensemble(), votes := votes_of([expit(signal)]), train, tasks)
    assert np.shape(decision.stacker.weights) == (60, 2, 13)
    assert roc_auc_score(truth, decision.probabilities(votes, tasks)) > 0.85


def test_a_precision_target_trades_recall_and_an_unreachable_one_flags_nothing():
    train, oof, _ = world(6000)
    posts, votes, _ = world(20000, seed=1)
    train.loc[train["bad:bad"] == 1, "colour:red"] = 1 - train["colour:blue"]
    targets = {"bad": 0.85, "blue": 0.99, "dog": 0.8}
    decision = Decision.fit(Ensemble(precision=targets, forced_argmax=True), oof, train, TOY)
    labels = decide(decision, votes)
    for column, place in (("bad:bad", 0), ("pet:dog", 4)):
        assert posts[column][labels[:, place] == 1].mean() >= decision.precision[column].target
        recall = labels[posts[column] == 1, place].mean()
        assert recall == pytest.approx(decision.precision[column].recall, abs=0.04)
    assert decision.forced == ["colour"]
    assert not decision.precision["colour:blue"].reached
    assert not labels[:, 2].any()


GATED = Tasks(
    {
        "gate": TaskSettings(kind="binary", labels=["gate"]),
        "y": TaskSettings(kind="binary", labels=["y"], gate="gate"),
    }
)


def gated_traffic(rng, threads):
    """`y` holds for half of the gate's positives, and the gate's threshold misses many of them."""
    posts, votes = traffic(rng, threads)
    chance = rng.random(posts["key"].max() + 1)
    under = (rng.random(len(chance)) < chance)[posts["key"]]
    posts = posts.assign(**{"gate:gate": posts["y:y"], "y:y": posts["y:y"] * under})
    return posts, votes_of([np.column_stack([votes.probabilities[0], chance[posts["key"]]])])


@pytest.mark.parametrize(
    ("tasks", "draw", "threads", "target"),
    [(BINARY, traffic, 300, 0.8), (GATED, gated_traffic, 800, 0.95)],
)
def test_a_recall_target_holds_on_fresh_posts_through_a_gate_too(tasks, draw, threads, target):
    rng, settings, recalls = np.random.default_rng(0), Ensemble(recall={"y": target}), []
    fresh, votes = draw(rng, 20_000)
    votes = votes.posts(fresh["y:y"].to_numpy() == 1)
    for _ in range(200):
        train, oof = draw(rng, threads)
        decision = Decision.fit(settings, oof, train, tasks)
        assert decision.recall["y:y"].reached
        labels = decision.labels(decision.probabilities(votes, tasks), votes.languages, tasks)
        assert (labels[:, 0] >= labels[:, -1]).all()
        recalls.append(labels[:, -1].mean())
    assert np.mean(np.array(recalls) >= target) >= 0.93
    assert np.median(recalls) < 0.999  # flagging everything would hold too


def test_copies_of_a_few_positives_promise_no_recall_but_are_all_caught():
    scores, truth = np.linspace(0, 1, 960), np.arange(960) >= 480
    assert for_recall(scores, truth, np.arange(960), 0.8).reached
    found = for_recall(scores, truth, np.arange(960) // 40, 0.8)
    assert (found.reached, found.threshold, found.precision) == (False, scores[480], 1)
    assert for_recall(scores, truth * 0, np.arange(960), 0.8).flag_rate == 0


@pytest.mark.parametrize("gate", ["hard", "soft"])
@pytest.mark.parametrize("others", [{}, {"precision": {"bad": 0.9, "cat": 0.7}}, PAPER])
def test_no_other_setting_caps_a_recall_target(gate, others):
    train, oof, _ = world(3000)
    posts, votes, _ = world(10000, seed=1)
    settings = Ensemble(**dict(others) | {"gate": gate, "recall": {"red": 0.9, "fox": 0.8}})
    decision = Decision.fit(settings, oof, train, TOY)
    labels = decide(decision, votes)
    for column, found in decision.recall.items():
        flags, true = labels[:, TOY.columns.index(column)] == 1, posts[column] == 1
        assert found.target <= flags[true].mean() < found.target + 0.1
        assert true[flags].mean() == pytest.approx(found.precision, abs=0.04)
    assert labels[:, 3:].sum(axis=1).max() == 1


def test_a_label_takes_one_target():
    with pytest.raises(ValueError, match="bad has a precision and a recall target"):
        Ensemble(precision={"bad": 0.9}, recall={"bad": 0.9})
