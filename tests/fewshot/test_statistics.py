"""The measures against references, and the intervals against known truth."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import mannwhitneyu
from statsmodels.stats.proportion import proportion_confint

from benchmarks.fewshot_coverage import WORLDS, World, coverage, intervals, measures, true_values
from paribus.stats.classification import auc_contributions, batch_calibrated, macro_f1
from paribus.stats.crossed import ACCURACY_FALL, change_interval, rate_interval, with_unseen_set


def test_auc_is_the_mean_of_mann_whitney_over_the_classes_present():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=90)
    scores = np.repeat(random.normal(size=(30, 4)), 3, axis=0)
    shares = softmax(scores, axis=1)
    expected = [
        mannwhitneyu(shares[truth == c, c], shares[truth != c, c]).statistic
        / ((truth == c).sum() * (truth != c).sum())
        for c in range(3)
    ]
    assert auc_contributions(truth, scores).mean() == pytest.approx(np.mean(expected))


def test_auc_survives_probabilities_that_round_to_one():
    scores = np.array([[-100.0, 0], [-101, 0], [-102, 0], [-103, 0]])
    assert auc_contributions(np.array([0, 0, 1, 1]), scores).mean() == 1


def test_macro_f1_counts_an_invalid_reply_as_a_miss_and_skips_absent_classes():
    truth, predicted = np.array([0, 0, 0, 1, 1]), np.array([0, 0, -1, 0, 1])
    assert macro_f1(truth, predicted, 3) == pytest.approx((2 / 3 + 2 / 3) / 2)


def test_calibration_takes_off_a_constant_bias():
    scores = np.array([[0.0, 1], [1, 0], [0, 2], [2, 0]]) + np.array([0, 10])
    assert batch_calibrated(scores).tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("right", [0, 150, 200])
def test_identical_sets_give_wilsons_interval_over_the_items(right):
    hits = np.tile(np.arange(200) < right, (10, 1)).astype(float)
    expected = proportion_confint(right, 200, method="wilson")
    assert rate_interval(hits)[1:] == pytest.approx(expected, abs=1e-3)


def test_no_difference_on_a_few_items_is_not_certainty():
    assert change_interval(np.zeros((3, 20))) == pytest.approx((0, -0.15, 0.15))


def test_failed_calls_count_for_nothing():
    hits = np.array([[1, np.nan, 0, 1], [np.nan] * 4, [1, np.nan, 1, 1]])
    assert rate_interval(hits) == rate_interval(hits[::2, [0, 2, 3]])
    assert np.isnan(rate_interval(hits[1:2])).all()


@pytest.mark.parametrize("name", ["noisy cells", "shifting threshold", "rare reversals"])
def test_coverage_with_three_sets(name):
    rates, _ = coverage(WORLDS[name], true_values(WORLDS[name], 1_500), 3, 100, runs=1_000)
    assert rates.min() >= 0.9


def test_a_loss_of_fifteen_points_shows_with_three_sets():
    world, random = World(skill=(1, 0.17)), np.random.default_rng(0)
    changes = np.array([intervals(*measures(*world.draw(random, 3, 200)))[1] for _ in range(200)])
    assert changes[:, 0].mean() == pytest.approx(-0.15, abs=0.015)
    assert (changes[:, 2] < 0).mean() > 0.8


def test_sets_that_agree_on_every_item_get_no_allowance_for_a_bad_one():
    hits = np.tile(np.arange(200) < 150, (3, 1)).astype(float)
    usual = rate_interval(hits)
    assert with_unseen_set(usual, hits, ACCURACY_FALL, 0) == pytest.approx(usual)
