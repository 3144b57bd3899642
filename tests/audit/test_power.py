"""Planted biases, by simulation. benchmarks/audit_power.py runs the long study."""

import pytest

from benchmarks.audit_power import TEN_POINTS, power, slope_errors


@pytest.mark.parametrize("soft", [True, False])
@pytest.mark.parametrize("bias", TEN_POINTS)
def test_a_planted_bias_is_found_and_other_probes_stay_clear(bias, soft):
    gain, found, alarms = power(bias, runs=5, soft=soft)
    assert gain == pytest.approx(0.1, abs=0.025)
    assert found == 1
    assert alarms <= 0.2


def test_an_unbiased_judge_seldom_raises_an_alarm():
    assert power(None, runs=40, soft=True)[2] <= 0.05


@pytest.mark.parametrize("soft", [True, False])
def test_experiments_separate_length_from_the_quality_that_goes_with_it(soft):
    observed, experimental = slope_errors(runs=5, soft=soft).iter_rows(named=True)
    assert experimental["slope_error"] < observed["slope_error"] / 2
    assert experimental["rate_error"] < observed["rate_error"] / 2
