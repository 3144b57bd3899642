"""Intervals for smooth functions of totals, leaving out one cluster at a time."""

from collections.abc import Callable

import numpy as np

from paribus.stats.arrays import Floats, Ints, ratio, totals
from paribus.stats.intervals import ALPHA, Bounded, t_quantile, unseen_share


def cluster_totals(clusters: Ints, *columns: Floats) -> Floats:
    """An array of [columns, clusters], without the clusters that add nothing."""
    size = int(clusters.max(initial=0)) + 1
    table = np.stack([totals(clusters, column, size) for column in columns])
    return table[:, table.any(axis=0)]


def jackknife(
    table: Floats,
    statistic: Callable[[Floats], Floats],
    limits: tuple[float, float],
    trials: int,
    alpha: float = ALPHA,
) -> Bounded:
    """`statistic` maps totals [columns, cases] to a value per case, within `limits`.

    The interval always allows for a kind of outcome too rare to occur in that many `trials`, so
    it does not vanish when all clusters agree.
    """
    total, clusters = table.sum(axis=1, keepdims=True), table.shape[1]
    value = float(statistic(total)[0])
    if clusters < 2:
        return Bounded(value, *limits)
    reach = t_quantile(alpha, clusters - 1) * np.sqrt(
        (clusters - 1) * statistic(total - table).var()
    )
    unseen, (least, most) = unseen_share(alpha, trials), limits
    low = value - max(reach, unseen * (value - least))
    high = value + max(reach, unseen * (most - value))
    return Bounded(value, float(max(low, least)), float(min(high, most)))


def clustered_mean(
    clusters: Ints, values: Floats, limits: tuple[float, float] = (0, 1), alpha: float = ALPHA
) -> Bounded:
    """The mean of `values`, with an interval that takes each cluster as one draw."""
    table = cluster_totals(clusters, values, np.ones(len(values)))
    return jackknife(table, lambda sums: ratio(sums[0], sums[1]), limits, len(values), alpha)
