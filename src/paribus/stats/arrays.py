"""Array types, and the logistic function."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

_NEAREST_TO_CERTAIN = 1e-12


def sigmoid(logits: ArrayLike) -> Floats:
    """Written with tanh, which cannot overflow and which numpy vectorises."""
    chances: Floats = 0.5 + 0.5 * np.tanh(0.5 * np.asarray(logits, dtype=np.float64))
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
