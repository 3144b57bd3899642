"""A fitted shared-slope model, read as win rates with their variance."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from paribus.formats.slopes import Slopes
from paribus.pairwise.contest import Contest
from paribus.pairwise.estimators.own_slopes import OwnSlopes, own_slopes
from paribus.stats.arrays import Floats, ratio, sigmoid, totals
from paribus.stats.bradley_terry import Fit, Games
from paribus.stats.rates import Rates
from paribus.stats.sandwich import cross_products


@dataclass(frozen=True)
class Solution:
    """A fit, and the variances that follow from it. `fixed` slopes were not fitted."""

    contest: Contest
    fit: Fit
    fixed: Floats | None = None

    @property
    def games(self) -> Games:
        return self.contest.credited

    @property
    def slopes(self) -> Floats:
        return self.fit.slopes if self.fixed is None else self.fixed

    @cached_property
    def chance(self) -> Floats:
        return sigmoid(self.games.logits(np.concatenate([self.fit.strengths, self.slopes])))

    @cached_property
    def residual(self) -> Floats:
        return self.games.weight * (self.games.score - self.chance)

    @cached_property
    def curvature(self) -> Floats:
        return self.games.weight * self.chance * (1 - self.chance)

    @cached_property
    def own(self) -> OwnSlopes:
        return own_slopes(self.games, self.residual, self.curvature)

    @property
    def own_length_slopes(self) -> Floats | None:
        if "length" not in self.contest.features:
            return None
        at = self.contest.features.index("length")
        known = self.contest.candidates & (self.own.information[at] > 0)
        return np.where(known, self.slopes[at] + self.own.deviation[at], np.nan)

    @cached_property
    def at_equal_style(self) -> Floats:
        strengths = self.fit.strengths
        return sigmoid(strengths - strengths.mean() if self.contest.baseline is None else strengths)

    @cached_property
    def credited_share(self) -> Floats:
        """The share of a model's weight that is in the fit."""
        everything = self.games.by_player(self.contest.games.weight)
        return np.where(
            self.contest.candidates, self.games.by_player(self.games.weight) / everything, 1
        )

    @cached_property
    def value(self) -> Floats:
        """Uncredited rows keep their observed score."""
        games, outside = self.contest.games, self.contest.uncredited
        if not outside.any():
            return self.at_equal_style
        kept = totals(games.a, games.weight * games.score * outside, games.players)
        return self.credited_share * self.at_equal_style + kept / games.by_player(games.weight)

    @cached_property
    def meat(self) -> Floats:
        """Over the strengths' scores, any uncredited rows' influence, and the slopes' scores."""
        games, n = self.contest.games, self.games.players
        entries = [(games.a, self.residual), (games.b, -self.residual)]
        if (outside := self.contest.uncredited).any():
            outcome = np.where(outside, games.score, self.at_equal_style[games.a])
            share = games.weight / games.by_player(games.weight)[games.a]
            entries.append((games.a + n, share * (outcome - self.value[games.a])))
        slope_scores = [self.residual * gaps for gaps in games.features[: len(self.fit.slopes)]]
        return cross_products(self.contest.prompts, entries, n * (len(entries) - 1), slope_scores)

    @cached_property
    def dispersion(self) -> float:
        """The clustered variance over the binomial one: it covers soft scores and repeats."""
        models = self.contest.candidates
        clustered = np.diag(self.meat)[: len(models)] * self.contest.counts.inflation**2
        return float(
            ratio(clustered[models].sum(), self.games.by_player(self.curvature)[models].sum())
        )

    def as_slopes(self, judge: str | None) -> Slopes:
        n, models = self.games.players, self.contest.candidates
        inflation = self.contest.counts.inflation.min()
        covariance = self._sandwich(self.fit.inverse[n:], 0) * inflation**2
        covariance += self.fit.prior_variance[n:, n:]
        return Slopes(
            judge=judge,
            origin="observed",
            slopes=dict(zip(self.contest.features, self.slopes.tolist(), strict=True)),  # type: ignore[arg-type]
            covariance=covariance.tolist(),
            spread=self.own.spread(self.dispersion, models).tolist(),
            spread_models=int(models.sum()),
        )

    def rates(self, slopes: Slopes | None = None) -> Rates:
        contest, n = self.contest, self.games.players
        counts, anchor = contest.counts, contest.baseline
        if anchor is not None:
            counts = replace(
                counts, effective=np.minimum(counts.effective, counts.effective[anchor])
            )
        contrast = np.eye(n) - (1 / n if anchor is None else np.eye(n)[anchor])
        steepness = self.credited_share * self.at_equal_style * (1 - self.at_equal_style)
        to_rates = steepness[:, None] * contrast
        bread = to_rates @ self.fit.inverse[:n]
        covariance = self._sandwich(bread, np.eye(n)) * np.outer(counts.inflation, counts.inflation)
        # Satterthwaite's rule: each part of a variance brings its own degrees of freedom.
        doubt = np.diag(covariance) ** 2 / counts.freedom
        covariance += to_rates @ self.fit.prior_variance[:n, :n] @ to_rates.T
        if slopes is not None:
            shift = np.array(slopes.spread) ** 2 @ self.own.mean_gap**2 * contest.candidates
            unlike = to_rates * shift @ to_rates.T
            doubt += np.diag(unlike) ** 2 / max(slopes.spread_models, 2)
            covariance += unlike
            if self.fixed is not None:
                moved = bread @ self.own.pull.T
                covariance += moved @ np.array(slopes.covariance) @ moved.T
        freedom = np.minimum(ratio(np.diag(covariance) ** 2, doubt, 1), 1e6)
        fitted = contest.games.mean_score(
            np.where(contest.uncredited, self.games.score, self.chance)
        )
        return Rates(
            self.value, covariance, freedom, counts.effective, fitted, anchor, not contest.is_star
        )

    def _sandwich(self, bread: Floats, on_uncredited: Floats | int) -> Floats:
        n = self.games.players
        if self.contest.uncredited.any():
            middle = np.broadcast_to(on_uncredited, (len(bread), n))
            bread = np.hstack([bread[:, :n], middle, bread[:, n:]])
        return bread @ self.meat @ bread.T
