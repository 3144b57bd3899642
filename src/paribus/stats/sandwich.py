"""Sums within clusters, from which cluster-robust variances are built."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from paribus.stats.arrays import Floats, Ints, ratio, totals

# Each row adds its value to one column. A game has an entry for each of its two players.
Entry = tuple[Ints, Floats]

_DENSE_CELLS_PER_ROW = 8
_ALWAYS_DENSE_CELLS = 1 << 20


@dataclass(frozen=True)
class ClusterCounts:
    """How many clusters reach each column.

    `effective` is lower than `distinct` when a few clusters carry most of the weight (Kish).
    """

    distinct: Floats
    effective: Floats

    @property
    def freedom(self) -> Floats:
        return np.maximum(self.effective - 1, 1)

    @property
    def inflation(self) -> Floats:
        """The small-sample factor for a standard error."""
        return np.sqrt(np.maximum(self.effective, 2) / self.freedom)


def count_clusters(clusters: Ints, weights: Sequence[Entry], width: int) -> ClusterCounts:
    table = _cluster_table(clusters, weights, width)
    if isinstance(table, np.ndarray):
        distinct, squares = np.count_nonzero(table, axis=0), (table**2).sum(axis=0)
    else:
        distinct = totals(table.indices, table.data > 0, width)
        squares = totals(table.indices, table.data**2, width)
    return ClusterCounts(distinct.astype(float), ratio(table.sum(axis=0) ** 2, squares))


def cross_products(
    clusters: Ints, entries: Sequence[Entry], width: int, shared: Iterable[Floats] = ()
) -> Floats:
    """The sum over clusters of the outer product of their totals: the meat of the sandwich.

    The first `width` columns are those of `entries`. Each of `shared` is one more column, to
    which every row adds.
    """
    table = _cluster_table(clusters, entries, width)
    height = table.shape[0]
    rest = np.array([totals(clusters, column, height) for column in shared]).reshape(-1, height).T
    within, across = table.T @ table, table.T @ rest
    if not isinstance(within, np.ndarray):
        within = within.toarray()
    return np.block([[within, across], [across.T, rest.T @ rest]])


def _cluster_table(clusters: Ints, entries: Sequence[Entry], width: int) -> Any:
    """Totals by cluster and column: an array, or a sparse one where most would be zero."""
    height = int(clusters.max(initial=0)) + 1
    cells = height * width
    if cells <= max(_ALWAYS_DENSE_CELLS, _DENSE_CELLS_PER_ROW * len(clusters)):
        table = np.zeros(cells)
        for columns, values in entries:
            table += totals(clusters * width + columns, values, cells)
        return table.reshape(height, width)
    from scipy.sparse import csr_array

    rows = np.tile(clusters.astype(np.int32), len(entries))
    columns = np.concatenate([columns for columns, _ in entries], dtype=np.int32)
    values = np.concatenate([values for _, values in entries])
    return csr_array((values, (rows, columns)), shape=(height, width))
