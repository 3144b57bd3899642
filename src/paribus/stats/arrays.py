"""Array types, and small operations on them."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

# Values to add up: an array, a tuple of arrays to multiply first, or None to count rows.
Addends = NDArray[Any] | tuple[NDArray[Any], ...] | None

_NEAREST_TO_CERTAIN = 1e-12
_BLOCK_ROWS = 1 << 15


def sigmoid(logits: ArrayLike) -> Floats:
    """Written with tanh, which cannot overflow and which numpy vectorises."""
    chances: Floats = np.tanh(0.5 * np.asarray(logits, dtype=np.float64))
    chances *= 0.5
    chances += 0.5
    return chances


def logit(chances: ArrayLike) -> Floats:
    """Finite even at 0 and 1."""
    inside = np.clip(chances, _NEAREST_TO_CERTAIN, 1 - _NEAREST_TO_CERTAIN)
    logits: Floats = np.log(inside / (1 - inside))
    return logits


def totals(groups: Ints, values: Addends, size: int) -> Floats:
    """The sum of `values` in each group."""
    sums = np.zeros(size)
    # With matching types, add.at is nearly twice as fast as bincount.
    for rows in blocks(len(groups)):
        if values is None:
            np.add.at(sums, groups[rows], 1.0)
        else:
            factors = values if isinstance(values, tuple) else (values,)
            product = reduce(np.multiply, (factor[rows] for factor in factors))
            np.add.at(sums, groups[rows], product.astype(np.float64, copy=False))
    return sums


def blocks(rows: int) -> Iterator[slice]:
    """Runs of rows short enough that their temporaries stay in the processor's cache."""
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS))


def ratio(numerator: ArrayLike, denominator: ArrayLike, otherwise: float = 0.0) -> Floats:
    """A quotient that is `otherwise` where the denominator is not positive."""
    top, bottom = np.broadcast_arrays(np.asarray(numerator), np.asarray(denominator))
    quotient: Floats = np.divide(
        top, bottom, out=np.full(top.shape, float(otherwise)), where=bottom > 0
    )
    return quotient
