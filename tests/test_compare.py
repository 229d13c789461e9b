import numpy as np
import pandas as pd
import pytest
from helpers import TOY, toy_posts

from tailfold.evaluation import comparison
from tailfold.evaluation.scores import MEAN, PREDICTED, by_language, predicted_in

GOLD = pd.concat([toy_posts(150, 0, "eng"), toy_posts(100, 1, "tur")], ignore_index=True)


def compare(a, b, tasks):
    return comparison.compare([a], [b], tasks)


def system(rng, errors, gold=GOLD):
    """It gives some posts the labels of another."""
    rows = np.arange(len(gold))
    rows = np.where(rng.random(len(gold)) < errors, rng.permutation(rows), rows)
    return gold.join(gold[TOY.columns].iloc[rows].set_axis(gold.index).add_prefix(PREDICTED))


def simulated(rng, runs, seed_sd, shared_seeds=False, gain=0.0):
    """Two sides' accuracies on 200 posts, with their bootstrap: (runs, 1 + draws) each."""
    times = np.vstack([np.ones(200), rng.multinomial(200, np.ones(200) / 200, 60)]) / 200
    luck = rng.normal(0, seed_sd, (2, max(runs), 1))
    # Each system finds its own posts hard, and each run is lucky as a whole and post by post.
    chance = rng.beta(4, 2, (2, 1, 200)) + (luck[:1] if shared_seeds else luck)
    right = rng.random((2, max(runs), 200)) < np.add(chance, [[[0]], [[gain]]])
    return [side[:count] @ times.T for side, count in zip(right, runs, strict=True)]


def alarms(paired, trials=1000, **world):
    rng = np.random.default_rng(0)
    figures = [comparison._figures(*simulated(rng, **world), paired) for _ in range(trials)]
    return np.mean([each["low"] > 0 or each["high"] < 0 for each in figures])


@pytest.mark.parametrize(
    ("runs", "seed_sd", "paired"),
    [((1, 1), 0, False), ((3, 3), 0, False), ((3, 3), 0.08, False), ((5, 5), 0.08, True)],
)
def test_equal_systems_raise_about_five_percent_false_alarms(runs, seed_sd, paired):
    assert 0.025 <= alarms(paired, runs=runs, seed_sd=seed_sd) <= 0.075


def test_single_runs_mistake_the_luck_of_seeds_for_a_difference():
    assert alarms(False, 200, runs=(1, 1), seed_sd=0.08) > 0.25


def test_pairing_by_seed_finds_what_the_seeds_would_hide():
    world = {"runs": (3, 3), "seed_sd": 0.1, "shared_seeds": True, "gain": 0.15}
    assert alarms(True, 200, **world) > alarms(False, 200, **world) + 0.2


def test_several_runs_give_their_mean_and_deviation_on_the_posts_that_all_have():
    rng = np.random.default_rng(0)
    worse, better = ([system(rng, errors) for _ in range(3)] for errors in (0.6, 0.1))
    result = comparison.compare([worse[0][5:], *worse[1:]], [better[0], better[1][:-5]], TOY)
    assert (result.sign, result.posts) == (1, 240)
    each = [compare(run[5:-5], run, TOY).table["A"].iloc[-1] for run in worse]
    found = result.table[["A", "A sd"]].iloc[-1].tolist()
    assert found == pytest.approx([np.mean(each), np.std(each, ddof=1)])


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
