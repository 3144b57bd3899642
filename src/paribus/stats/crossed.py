"""Intervals for a mean over example sets crossed with test items.

Each function takes a `[sets, items]` array in which NaN marks a failed call. Both axes are
random draws, so the variance of the mean has a part from each (Owen 2007, "The pigeonhole
bootstrap"). Each part gets the t quantile of its own sample size (Banerjee 1961): pooling the
degrees of freedom covers too seldom with three sets. With one set, only the items are covered.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Grid = NDArray[np.float64]

_Z = 1.959964
_ITEMS_QUANTILE = 0.975
# Set means are skewed, a few sets being far worse than the rest, which costs a t interval coverage.
_SETS_QUANTILE = 0.98


class Interval(NamedTuple):
    """An estimate and its 95% bounds. All are NaN where nothing was observed."""

    value: float
    low: float
    high: float


UNKNOWN = Interval(math.nan, math.nan, math.nan)


def rate_interval(hits: Grid) -> Interval:
    """The share of ones, with a Wilson interval at the effective number of items."""
    hits = _observed(hits)
    if not hits.size:
        return UNKNOWN
    rate, margin = _mean_and_margin(hits)
    size = float(hits.shape[1])
    if margin > 0:
        size = min(size, rate * (1 - rate) * (_Z / margin) ** 2)
    pull = _Z**2 / size
    centre = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return Interval(rate, min(rate, max(centre - reach, 0)), max(rate, min(centre + reach, 1)))


def change_interval(differences: Grid) -> Interval:
    """The mean of paired differences between two rates."""
    differences = _observed(differences)
    if not differences.size:
        return UNKNOWN
    change, margin = _mean_and_margin(differences)
    # The rule of three: no difference on n items still leaves room for one of 3/n.
    margin = math.hypot(margin, 3 / differences.shape[1])
    return Interval(change, max(change - margin, -1), min(change + margin, 1))


def _observed(grid: Grid) -> Grid:
    """Drop the sets and items that hold no value."""
    seen = ~np.isnan(grid)
    return grid[seen.any(axis=1)][:, seen.any(axis=0)]


def _mean_and_margin(grid: Grid) -> tuple[float, float]:
    by_set, by_item = np.nanmean(grid, axis=1), np.nanmean(grid, axis=0)
    margin = math.hypot(_margin(by_set, _SETS_QUANTILE), _margin(by_item, _ITEMS_QUANTILE))
    # Rounding can put the mean of equal numbers beside them.
    return float(by_set.mean().clip(by_set.min(), by_set.max())), margin


def _margin(means: Grid, quantile: float) -> float:
    size = len(means)
    return stdtrit(size - 1, quantile) * means.std(ddof=1) / math.sqrt(size) if size > 1 else 0.0
