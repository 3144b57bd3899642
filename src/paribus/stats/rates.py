"""Intervals for correlated win rates and for their differences."""

from dataclasses import dataclass, replace

import numpy as np

from paribus.stats.arrays import Floats, Ints, logit, ratio, sigmoid
from paribus.stats.intervals import ALPHA, t_quantile, unseen_share

_SMALLEST_P = 1e-16
_NEAR_CERTAIN = 1e-4


def contrasts(players: int, anchor: int | None) -> Floats:
    """The matrix that measures each strength from the anchor's, or from the mean."""
    identity = np.eye(players)
    return identity - (1 / players if anchor is None else identity[anchor])


@dataclass(frozen=True)
class Rates:
    """Win rates with their covariance.

    Attributes:
        freedom: Degrees of freedom of each variance.
        trials: How many separate outcomes lie behind each rate.
        fitted: Each player's mean fitted score in the games that it played.
        anchor: The player that the others are measured against, whose rate is exactly a half.
        anchor_is_player: Whether the anchor's own record is evidence, as in all-pairs votes.
        rival: Another estimate that the data allow. Intervals reach far enough to cover it.
    """

    value: Floats
    covariance: Floats
    freedom: Floats
    trials: Floats
    fitted: Floats
    anchor: int | None = None
    anchor_is_player: bool = False
    rival: "Rates | None" = None

    @property
    def error(self) -> Floats:
        return np.sqrt(np.maximum(np.diag(self.covariance), 0))

    def against(self, anchor: int | None) -> "Rates":
        """The same strengths, against another player or, with None, the average one."""
        # A model whose every answer is a losing stub scores 0, which has no logit.
        value, n = np.clip(self.value, _NEAR_CERTAIN, 1 - _NEAR_CERTAIN), len(self.value)
        contrast = contrasts(n, anchor)
        moved = sigmoid(contrast @ logit(value))
        gradient = (moved * (1 - moved))[:, None] * contrast / (value * (1 - value))
        freedom = self.freedom.copy()
        if self.anchor is not None:
            freedom[self.anchor] = np.delete(freedom, self.anchor).max()
        return replace(
            self,
            value=moved,
            covariance=gradient @ self.covariance @ gradient.T,
            freedom=freedom if anchor is None else np.minimum(freedom, freedom[anchor]),
            anchor=anchor,
            anchor_is_player=True,
            rival=self.rival.against(anchor) if self.rival else None,
        )

    def interval(self, alpha: float = ALPHA) -> tuple[Floats, Floats]:
        down, up = self._margins(alpha)
        low, high = self.value - down, self.value + up
        return _covering(low, high, self.rival.interval(alpha) if self.rival else None)

    def difference(self, a: Ints, b: Ints, alpha: float = ALPHA) -> tuple[Floats, Floats]:
        """Bounds for value[a] - value[b], from the two intervals and their correlation.

        This is the method of variance estimates recovery (Newcombe 1998; Zou and Donner 2008).
        """
        down, up = self._margins(alpha)
        least_down, least_up = self._margins(alpha, sampling=False)
        correlation = np.clip(ratio(self.covariance[a, b], self.error[a] * self.error[b]), -1, 1)

        def margin(falls: Ints, rises: Ints) -> Floats:
            x, y = down[falls], up[rises]
            paired = np.sqrt(np.maximum(x**2 + y**2 - 2 * correlation * x * y, 0))
            return np.maximum(paired, np.maximum(least_down[falls], least_up[rises]))

        delta = self.value[a] - self.value[b]
        rival = self.rival.difference(a, b, alpha) if self.rival else None
        return _covering(delta - margin(a, b), delta + margin(b, a), rival)

    def p_value(self, a: int, b: int) -> float:
        """The alpha at which the interval of the difference just reaches zero."""
        includes, excludes = np.log(_SMALLEST_P), 0.0
        for _ in range(40):
            middle = (includes + excludes) / 2
            low, high = self.difference(np.array([a]), np.array([b]), np.exp(middle))
            if low[0] <= 0 <= high[0]:
                includes = middle
            else:
                excludes = middle
        return float(np.exp(excludes))

    def _margins(self, alpha: float, *, sampling: bool = True) -> tuple[Floats, Floats]:
        """Distances to the bounds: a t interval on the logit scale, with a floor.

        A sandwich variance vanishes when every verdict is the same. The floor allows for a
        share of prompts, too small to have been sampled, on which the outcome is the opposite.
        For a clean sweep it gives the Clopper-Pearson bound.
        """
        centre, unseen = logit(self.value), unseen_share(alpha, self.trials)
        down = logit(self.fitted) - logit(self.fitted * (1 - unseen))
        up = logit(self.fitted + (1 - self.fitted) * unseen) - logit(self.fitted)
        if self.anchor is not None and self.anchor_is_player:
            down, up = np.maximum(down, up[self.anchor]), np.maximum(up, down[self.anchor])
        if sampling:
            spread = ratio(self.error, self.value * (1 - self.value))
            reach = t_quantile(alpha, self.freedom) * spread
            down, up = np.maximum(down, reach), np.maximum(up, reach)
        if self.anchor is not None:
            down[self.anchor] = up[self.anchor] = 0
        below, above = self.value - sigmoid(centre - down), sigmoid(centre + up) - self.value
        return np.maximum(below, 0), np.maximum(above, 0)


def _covering(
    low: Floats, high: Floats, other: tuple[Floats, Floats] | None
) -> tuple[Floats, Floats]:
    return (low, high) if other is None else (np.minimum(low, other[0]), np.maximum(high, other[1]))
