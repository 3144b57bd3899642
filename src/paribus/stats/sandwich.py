"""Sums within clusters of games, from which cluster-robust variances are built."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from paribus.stats.arrays import Floats, Ints, blocks, ratio, totals
from paribus.stats.bradley_terry import Games
from paribus.stats.threads import both

# Rows, players a and players b, as arrays of [size of a cluster, clusters].
Block = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]

_BLOCK_CELLS = 1 << 16
# A cluster that touches few of the columns is quicker to multiply out entry by entry.
_SPARSE_SHARE = 1 / 6


@dataclass(frozen=True)
class ClusterCounts:
    """How many clusters each player has games in.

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
    """`labels` gives the cluster of each of `games`, as a small integer."""

    labels: Ints
    games: Games

    @cached_property
    def counts(self) -> ClusterCounts:
        games, n = self.games, self.games.players
        kind = np.min_scalar_type(len(self._sizes) * n)
        labels = self.labels.astype(kind)
        sides = (side.astype(kind) * len(self._sizes) + labels for side in (games.a, games.b))
        cells = np.concatenate(list(sides))
        cells.sort()
        # A run of equal cells is one player's games in one cluster; most runs are of one.
        repeats = np.flatnonzero(cells[1:] == cells[:-1])
        player = (cells[repeats] // len(self._sizes)).astype(np.intp)
        distinct = games.played - totals(player, None, n)
        if games.weight.min() < games.weight.max():
            squares = np.diag(self._within(games.weight, 1, None))
            return ClusterCounts(distinct, ratio(games.total_weight**2, squares))
        earlier = repeats + 1 - np.searchsorted(cells, cells[repeats])
        squares = games.played + 2 * totals(player, earlier.astype(float), n)
        return ClusterCounts(distinct, ratio(games.played**2, squares))

    def meat(self, residual: Floats, features: Floats, own: Floats | None = None) -> Floats:
        """The sum over clusters of the outer product of their scores.

        A game adds its `residual` to the column of player a, and takes it from that of b. With
        `own`, a second set of columns follows, in which it adds that to player a. Last comes a
        column for each feature, to which it adds the residual times the feature.
        """
        within, with_features = both(
            lambda: self._within(residual, -1, own),
            lambda: self._with_features(residual, features, own),
            rows=len(residual),
        )
        across, among = with_features
        return np.block([[within, across.T], [across, among]])

    def _within(self, values: Floats, sign_for_b: int, own: Floats | None) -> Floats:
        n = self.games.players
        width, entries = (n, 2) if own is None else (2 * n, 3)
        half = np.zeros((width, width))
        for rows, a, b in self._blocks(entries, width):
            value = values.take(rows)
            parts = [(a, value), (b, sign_for_b * value)]
            if own is not None:
                parts.append((a + n, own.take(rows)))
            columns = np.concatenate([part[0] for part in parts], dtype=np.intp)
            _add_half_products(half, columns, np.concatenate([part[1] for part in parts]))
        return half + half.T

    def _with_features(
        self, residual: Floats, features: Floats, own: Floats | None
    ) -> tuple[Floats, Floats]:
        games, height = self.games, len(self._sizes)
        sums = np.empty((len(features), height))
        across = np.empty((len(features), games.players * (1 if own is None else 2)))
        for at, feature in enumerate(features):
            sums[at] = totals(self.labels, (residual, feature), height)
            by_row = sums[at].take(self.labels)
            if own is not None:
                across[at, games.players :] = totals(games.a, (own, by_row), games.players)
            across[at, : games.players] = games.by_player((residual, by_row), -1)
        return across, sums @ sums.T

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self.labels)

    @cached_property
    def by_size(self) -> list[Block]:
        """For each size of cluster, their rows and the two players of each."""
        # Sorting a label packed with its position is several times faster than argsort.
        order = np.arange(len(self.labels), dtype=np.int64)
        for rows in blocks(len(order)):
            order[rows] |= self.labels[rows] << 32
        order.sort()
        order &= 0xFFFFFFFF
        # Two bytes a player keep these scattered reads in the processor's cache.
        a, b = self.games.a.astype(np.int16), self.games.b.astype(np.int16)
        starts, found = np.cumsum(self._sizes) - self._sizes, []
        for size in np.flatnonzero(np.bincount(self._sizes)[1:]) + 1:
            at = order.take(starts[self._sizes == size] + np.arange(size)[:, None])
            found.append((at, a.take(at), b.take(at)))
        return found

    def _blocks(self, entries: int, width: int) -> Iterator[Block]:
        for rows, a, b in self.by_size:
            depth = len(rows) * entries
            step = max(
                _BLOCK_CELLS // (depth if _is_sparse(depth, width) else max(depth, width)), width
            )
            for start in range(0, rows.shape[1], step):
                part = np.s_[:, start : start + step]
                yield rows[part], a[part], b[part]


def _is_sparse(entries: int, width: int) -> bool:
    return entries < _SPARSE_SHARE * width


def _add_half_products(half: Floats, columns: Ints, values: Floats) -> None:
    """Add a matrix that, with its transpose, makes the outer products of [entries, clusters]."""
    width, (entries, clusters) = len(half), columns.shape
    if _is_sparse(entries, width):
        np.add.at(half.ravel(), columns.ravel() * (width + 1), values.ravel() ** 2 / 2)
        for at in range(1, entries):
            cells, products = columns[at] * width + columns[:at], values[at] * values[:at]
            np.add.at(half.ravel(), cells.ravel(), products.ravel())
    else:
        cells = columns + np.arange(clusters) * width
        table = totals(cells.ravel(), values.ravel(), clusters * width).reshape(clusters, width)
        half += table.T @ table / 2
