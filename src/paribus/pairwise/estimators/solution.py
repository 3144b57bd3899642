"""A fitted shared-slope model, read as win rates with their variance."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from paribus.formats.slopes import Slopes
from paribus.pairwise.contest import Contest
from paribus.pairwise.estimators.own_slopes import OwnSlopes, own_slopes
from paribus.stats.arrays import Floats, ratio, sigmoid, totals
from paribus.stats.bradley_terry import SLOPE_PRIOR_SD, Fit, Games, fit
from paribus.stats.rates import Rates, contrasts
from paribus.stats.sandwich import ClusterCounts
from paribus.stats.threads import both

# No judge follows our curve exactly, so a slope is never taken to fit every model better than
# this share of itself. Without it, intervals are too narrow where verdicts have little noise.
_LEAST_SPREAD = 0.08
_LEAST_SPREAD_FREEDOM = 4


@dataclass(frozen=True)
class Solution:
    """A fit to `games`, and the variances that follow from it. `fixed` slopes were not fitted."""

    contest: Contest
    games: Games
    fit: Fit
    fixed: Floats | None = None

    @property
    def slopes(self) -> Floats:
        return self.fit.slopes if self.fixed is None else self.fixed

    @cached_property
    def own(self) -> OwnSlopes:
        return own_slopes(self.games, self._residual, self._curvature)

    @property
    def own_length_slopes(self) -> Floats | None:
        if "length" not in self.contest.features:
            return None
        at = self.contest.features.index("length")
        known = self.contest.candidates & (self.own.information[at] > 0)
        return np.where(known, self.slopes[at] + self.own.deviation[at], np.nan)

    @cached_property
    def dispersion(self) -> float:
        """The clustered variance over the binomial one: it covers soft scores and repeats."""
        models = self.contest.candidates
        clustered = np.diag(self._meat)[: len(models)] * self.contest.counts.inflation**2
        return float(ratio(clustered[models].sum(), self.own.curvature[models].sum()))

    @property
    def slope_covariance(self) -> Floats:
        n = self.games.players
        sampling = (
            self._sandwich(self.fit.inverse[n:], 0) * self.contest.counts.inflation.min() ** 2
        )
        covariance: Floats = sampling + self.fit.prior_variance[n:, n:]
        return covariance

    def as_slopes(self, judge: str | None) -> Slopes:
        models = self.contest.candidates
        return Slopes(
            judge=judge,
            origin="observed",
            slopes=dict(zip(self.contest.features, self.slopes.tolist(), strict=True)),
            covariance=self.slope_covariance.tolist(),
            spread=self.own.spread(self.dispersion, models).tolist(),
            spread_models=int(models.sum()),
        )

    def rates(self, slopes: Slopes | None = None) -> Rates:
        """`slopes` supplies their spread over models and, if they are fixed, their covariance."""
        contest, n, anchor = self.contest, self.games.players, self.contest.anchor
        counts = _counts_against_anchor(contest)
        steepness = self._credited_share * self._at_equal_style * (1 - self._at_equal_style)
        to_rates = steepness[:, None] * contrasts(n, anchor)
        bread = to_rates @ self.fit.inverse[:n]
        covariance = self._sandwich(bread, np.eye(n)) * np.outer(counts.inflation, counts.inflation)
        # Satterthwaite's rule: each part of a variance brings its own degrees of freedom.
        doubt = np.diag(covariance) ** 2 / counts.freedom
        covariance += to_rates @ self.fit.prior_variance[:n, :n] @ to_rates.T
        if slopes is not None:
            spread = np.maximum(slopes.spread, _LEAST_SPREAD * np.abs(self.slopes))
            misfit = to_rates * (spread**2 @ self.own.mean_gap**2 * contest.candidates) @ to_rates.T
            doubt += np.diag(misfit) ** 2 / max(slopes.spread_models, _LEAST_SPREAD_FREEDOM)
            covariance += misfit
            if self.fixed is not None:
                moved = bread @ self.own.pull.T
                covariance += moved @ np.array(slopes.covariance) @ moved.T
        return Rates(
            self._value,
            covariance,
            freedom=np.minimum(ratio(np.diag(covariance) ** 2, doubt, np.inf), 1e6),
            trials=_trials(contest),
            fitted=contest.games.mean_score(self._expected),
            anchor=anchor,
            anchor_is_player=not contest.is_star,
        )

    @cached_property
    def _chance(self) -> Floats:
        return self.games.chances(np.concatenate([self.fit.strengths, self.slopes]))

    @property
    def _expected(self) -> Floats:
        """Each row's fitted score, or its observed one if it is uncredited."""
        outside = self.contest.uncredited
        return np.where(outside, self.games.score, self._chance) if outside.any() else self._chance

    @cached_property
    def _residual(self) -> Floats:
        return self.games.weight * (self.games.score - self._chance)

    @property
    def _curvature(self) -> Floats:
        return self.games.weight * self._chance * (1 - self._chance)

    @cached_property
    def _at_equal_style(self) -> Floats:
        strengths = self.fit.strengths
        return sigmoid(strengths - strengths.mean() if self.contest.anchor is None else strengths)

    @cached_property
    def _credited_share(self) -> Floats:
        share = self.games.total_weight / self.contest.games.total_weight
        return np.where(self.contest.candidates, share, 1)

    @cached_property
    def _value(self) -> Floats:
        """Uncredited rows keep their observed score."""
        games, outside = self.contest.games, self.contest.uncredited
        if not outside.any():
            return self._at_equal_style
        kept = totals(games.a, games.weight * games.score * outside, games.players)
        return self._credited_share * self._at_equal_style + kept / games.total_weight

    @cached_property
    def _meat(self) -> Floats:
        """Over the strengths' scores, any uncredited rows' influence, and the slopes' scores."""
        games, influence = self.contest.games, None
        if (outside := self.contest.uncredited).any():
            outcome = np.where(outside, games.score, self._at_equal_style[games.a])
            share = games.weight / games.total_weight[games.a]
            influence = share * (outcome - self._value[games.a])
        features = games.features[: len(self.fit.slopes)]
        return self.contest.prompts.meat(self._residual, features, influence)

    def _sandwich(self, bread: Floats, on_uncredited: Floats | int) -> Floats:
        """`on_uncredited` is the part of the bread for the middle columns of `_meat`."""
        n = self.games.players
        if self.contest.uncredited.any():
            middle = np.broadcast_to(on_uncredited, (len(bread), n))
            bread = np.hstack([bread[:, :n], middle, bread[:, n:]])
        return bread @ self._meat @ bread.T


def _counts_against_anchor(contest: Contest) -> ClusterCounts:
    """A win rate rests on no more prompts than its opponent has."""
    counts, anchor = contest.counts, contest.anchor
    if anchor is None:
        return counts
    return replace(counts, effective=np.minimum(counts.effective, counts.effective[anchor]))


def _trials(contest: Contest) -> Floats:
    """Each model's separate outcomes: one for each prompt and opponent, however often judged."""
    prompts, games = contest.counts.effective, contest.games
    if contest.is_star:
        return prompts
    opponents = np.where(prompts < 2, 1, games.met.sum(axis=1))
    return np.minimum(prompts * opponents, games.played)


def solve(
    contest: Contest, games: Games | None = None, slope_sd: float = SLOPE_PRIOR_SD
) -> Solution:
    """Fit strengths and slopes, by default to the games that earn credit."""
    games = contest.credited if games is None else games
    # The variances need the prompts sorted and counted, which can happen meanwhile.
    fitted, _ = both(
        lambda: fit(games, contest.anchor, slope_sd=slope_sd),
        lambda: (contest.prompts.by_size, contest.counts),
        len(games.a),
    )
    return Solution(contest, games, fitted)


def solve_under(contest: Contest, slopes: Slopes) -> Solution:
    """Fit the strengths alone."""
    values, games = slopes.vector, contest.credited
    return Solution(contest, games, fit(games.holding(values), contest.anchor), values)
