"""What every interval is made of: its level, its reach and its type."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from paribus.stats.arrays import Floats

ALPHA = 0.05
_FISHER_TERMS = (
    ([1, 1], 4),
    ([5, 16, 3], 96),
    ([3, 19, 17, -15], 384),
    ([79, 776, 1482, -1920, -945], 92160),
)


class Bounded(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def t_quantile(alpha: float, freedom: ArrayLike) -> Floats:
    """How many standard errors a two-sided interval at level 1 - alpha spans on each side."""
    freedom, z = np.asarray(freedom, dtype=np.float64), -NormalDist().inv_cdf(alpha / 2)
    if freedom.min(initial=np.inf) < 10 * (z * z + 1):
        from scipy.special import stdtrit

        return np.asarray(-stdtrit(freedom, alpha / 2), dtype=np.float64)
    # Importing scipy takes a fifth of a typical ranking, and here Fisher's expansion is as exact.
    terms = [z * np.polyval(numerator, z * z) / divisor for numerator, divisor in _FISHER_TERMS]
    return np.asarray(np.polyval([*terms[::-1], z], 1 / freedom), dtype=np.float64)


def unseen_share(alpha: float, trials: ArrayLike) -> Floats:
    """The largest share of trials of a kind that a sample could plausibly hold none of."""
    share: Floats = 1 - (alpha / 2) ** (1 / np.maximum(trials, 1))
    return share
