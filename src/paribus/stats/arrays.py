"""Array types, and small operations on them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

First = TypeVar("First")
Second = TypeVar("Second")

_NEAREST_TO_CERTAIN = 1e-12
_ROWS_WORTH_A_THREAD = 100_000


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


def totals(groups: Ints, values: Floats | Mask | None, size: int) -> Floats:
    """The sum of `values` in each group, or the group sizes."""
    sums = np.zeros(size)
    # With matching types this is nearly twice as fast as bincount.
    np.add.at(sums, groups, 1.0 if values is None else values.astype(np.float64, copy=False))
    return sums


def ratio(numerator: ArrayLike, denominator: ArrayLike, otherwise: float = 0.0) -> Floats:
    """A quotient that is `otherwise` where the denominator is not positive."""
    top, bottom = np.broadcast_arrays(np.asarray(numerator), np.asarray(denominator))
    quotient: Floats = np.divide(
        top, bottom, out=np.full(top.shape, float(otherwise)), where=bottom > 0
    )
    return quotient


def both(
    first: Callable[[], First], second: Callable[[], Second], rows: int
) -> tuple[First, Second]:
    """Do two jobs, side by side if they have enough `rows`: numpy mostly releases the GIL."""
    if rows < _ROWS_WORTH_A_THREAD:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()
