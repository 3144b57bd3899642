"""Sums within clusters, from which cluster-robust variances are built."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from paribus.stats.arrays import Floats, Ints, ratio, totals

# Each row adds its value to one column. A game has an entry for each of its two players.
Entry = tuple[Ints, Floats]

_BLOCK_CELLS = 1 << 17
# A cluster that touches few of the columns is quicker to multiply out entry by entry.
_SPARSE_SHARE = 1 / 6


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


@dataclass(frozen=True)
class Clusters:
    """`labels` gives each row's cluster as a small integer."""

    labels: Ints

    def count(self, weights: Sequence[Entry], width: int) -> ClusterCounts:
        distinct, total, squares = np.zeros((3, width))
        for columns, values in self._blocks(weights, width):
            if _is_sparse(len(columns), width):
                columns, values = _merged(columns, values)
                distinct += totals(columns, None, width)
                total += totals(columns, values, width)
                squares += totals(columns, values**2, width)
            else:
                table = _table(columns, values, width)
                distinct += np.count_nonzero(table, axis=0)
                total += table.sum(axis=0)
                squares += np.einsum("ij,ij->j", table, table)
        return ClusterCounts(distinct, ratio(total**2, squares))

    def cross_products(
        self, entries: Sequence[Entry], width: int, shared: Iterable[Floats] = ()
    ) -> Floats:
        """The sum over clusters of the outer product of their totals: a sandwich's meat.

        The first `width` columns are those of `entries`. Each of `shared` is one more column,
        to which every row adds.
        """
        half = np.zeros((width, width))
        for columns, values in self._blocks(entries, width):
            if _is_sparse(len(columns), width):
                np.add.at(half.ravel(), columns.ravel() * (width + 1), values.ravel() ** 2 / 2)
                for at in range(1, len(columns)):
                    cells, products = columns[at] * width + columns[:at], values[at] * values[:at]
                    np.add.at(half.ravel(), cells.ravel(), products.ravel())
            else:
                table = _table(columns, values, width)
                half += table.T @ table / 2
        height = len(self._sizes)
        rest = np.array([totals(self.labels, one, height) for one in shared]).reshape(-1, height)
        across = np.zeros((len(rest), width))
        for sums, by_cluster in zip(across, rest, strict=True):
            by_row = by_cluster.take(self.labels)
            sums += sum(totals(columns, values * by_row, width) for columns, values in entries)
        return np.block([[half + half.T, across.T], [across, rest @ rest.T]])

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self.labels)

    @cached_property
    def _rows_by_size(self) -> list[Ints]:
        """For each size of cluster, the rows' positions as an array of [size, clusters]."""
        # Sorting a label packed with its position is several times faster than argsort.
        order = np.sort(self.labels.astype(np.int64) << 32 | np.arange(len(self.labels)))
        order &= 0xFFFFFFFF
        sizes, starts = self._sizes, np.cumsum(self._sizes) - self._sizes
        return [
            order[starts[sizes == size] + np.arange(size)[:, None]]
            for size in np.flatnonzero(np.bincount(sizes)[1:]) + 1
        ]

    def _blocks(self, entries: Sequence[Entry], width: int) -> Iterator[Entry]:
        """Columns and values as arrays of [entries in a cluster, clusters], a few at a time."""
        for rows in self._rows_by_size:
            depth = len(rows) * len(entries)
            cells = depth if _is_sparse(depth, width) else max(depth, width)
            step = max(_BLOCK_CELLS // cells, width)
            for start in range(0, rows.shape[1], step):
                block = rows[:, start : start + step]
                yield (
                    np.concatenate([columns.take(block) for columns, _ in entries]),
                    np.concatenate([values.take(block) for _, values in entries]),
                )


def _is_sparse(entries: int, width: int) -> bool:
    return entries < _SPARSE_SHARE * width


def _table(columns: Ints, values: Floats, width: int) -> Floats:
    """Totals as an array of [clusters, columns]."""
    height = columns.shape[1]
    cells = columns + np.arange(height) * width
    return totals(cells.ravel(), values.ravel(), height * width).reshape(height, width)


def _merged(columns: Ints, values: Floats) -> Entry:
    """Flat arrays in which a cluster's entries for one column are summed into the first."""
    for at in range(len(columns) - 1, 0, -1):
        same = columns[:at] == columns[at]
        repeated = np.flatnonzero(same.any(axis=0))
        values[same[:, repeated].argmax(axis=0), repeated] += values[at, repeated]
        values[at, repeated] = 0
    kept = np.flatnonzero(values)
    return columns.take(kept), values.take(kept)
