"""Intervals for a mean over example sets crossed with test items.

Each function takes a `[sets, items]` array in which NaN marks a failed call. Both axes are
random draws, so the variance of the mean has a part from each (Owen 2007, "The pigeonhole
bootstrap"). Each part gets the t quantile of its own sample size (Banerjee 1961): pooling the
degrees of freedom covers too seldom with three sets. With one set, only the items are covered.
"""

import math

import numpy as np

from paribus.stats.arrays import Floats
from paribus.stats.intervals import ALPHA, Bounded, t_quantile

UNKNOWN = Bounded(math.nan, math.nan, math.nan)

# How far below the rest a bad set may lie, as a multiple of an item's spread over the sets. Set by
# benchmarks/fewshot_coverage.py. A reversed ranking costs AUC more than it costs accuracy.
ACCURACY_FALL, AUC_FALL = 2.0, 4.0

_Z = 1.959964
# Set means are skewed, a few sets being far worse than the rest, which costs a t interval coverage.
_SETS_ALPHA = 0.04


def rate_interval(hits: Floats) -> Bounded:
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
    return Bounded(rate, min(rate, max(centre - reach, 0)), max(rate, min(centre + reach, 1)))


def change_interval(differences: Floats) -> Bounded:
    """The mean of paired differences between two rates."""
    differences = _observed(differences)
    if not differences.size:
        return UNKNOWN
    change, margin = _mean_and_margin(differences)
    # The rule of three: no difference on n items still leaves room for one of 3/n.
    margin = math.hypot(margin, 3 / differences.shape[1])
    return Bounded(change, max(change - margin, -1), min(change + margin, 1))


def with_unseen_set(bounds: Bounded, grid: Floats, fall: float, least: float) -> Bounded:
    """Lower the lower bound, to allow for one set that is far worse than those drawn.

    Where bad sets are rare, a few sets often hold none, and their means do not show it. What does
    show is how far the choice of set sways single items: where it never does, nothing is added.
    """
    grid = _observed(grid)
    repeated = grid[:, (~np.isnan(grid)).sum(axis=0) > 1]
    if not repeated.size:
        return bounds
    sway = math.sqrt(np.nanvar(repeated, axis=0, ddof=1).mean())
    low = bounds.value - math.hypot(bounds.value - bounds.low, fall * sway / len(grid))
    return bounds._replace(low=max(low, least))


def _observed(grid: Floats) -> Floats:
    """Drop the sets and items that hold no value."""
    seen = ~np.isnan(grid)
    return grid[seen.any(axis=1)][:, seen.any(axis=0)]


def _mean_and_margin(grid: Floats) -> tuple[float, float]:
    by_set, by_item = np.nanmean(grid, axis=1), np.nanmean(grid, axis=0)
    margin = math.hypot(_margin(by_set, _SETS_ALPHA), _margin(by_item, ALPHA))
    # Rounding can put the mean of equal numbers beside them.
    return float(by_set.mean().clip(by_set.min(), by_set.max())), margin


def _margin(means: Floats, alpha: float) -> float:
    size = len(means)
    return float(t_quantile(alpha, size - 1) * means.std(ddof=1) / size**0.5) if size > 1 else 0.0
