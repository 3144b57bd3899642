"""The findings of `lab length` and `lab gaming`, on several seeds."""

import polars as pl
import pytest
from scipy import stats

import paribus


@pytest.mark.parametrize("seed", range(4))
def test_control_recovers_the_truth_and_per_model_is_unsure_of_the_longest(seed):
    result = paribus.lab("length", seed=seed)
    accuracy, shared = result.settings["accuracy"], result.table.filter(method="shared")
    assert accuracy["shared"]["error"] < 0.03 < 0.09 < accuracy["raw"]["error"]
    assert accuracy["shared"]["kendall_tau"] > accuracy["raw"]["kendall_tau"]
    expected = stats.kendalltau(shared["controlled"], shared["truth"]).statistic
    assert accuracy["shared"]["kendall_tau"] == pytest.approx(expected)
    longest = result.table.filter(model="M5").select(pl.col("high") - pl.col("low")).to_series()
    assert longest[0] > longest[1]


@pytest.mark.parametrize("seed", range(3))
def test_gaming(seed):
    table = paribus.lab("gaming", seed=seed).table
    rows = table.rows_by_key(["exploit", "method", "factor"], named=True, unique=True)
    assert set(table["model"]) == {"M4"}
    assert rows["length", "shared", 3]["win_rate"] == pytest.approx(0.73, abs=0.015)
    for factor in (1, 1.5, 2, 3):
        assert rows["length", "shared", factor]["controlled"] == pytest.approx(0.55, abs=0.03)
    assert rows["length", "per-model", 3]["spread"] > 3 * rows["length", "per-model", 1]["spread"]
    assert rows["markdown", "shared", 3]["controlled"] > 0.62
    assert rows["markdown", "shared+markdown", 3]["controlled"] == pytest.approx(0.55, abs=0.03)
