"""The guard against a model that steepens the slope by shortening its losing answers.

A steep slope credits short answers, so it must be confirmed by evidence that this trick cannot
produce: answers at least as long as the baseline's, or most of the models on the board.
"""

from dataclasses import replace

import numpy as np

from paribus.pairwise.contest import Contest
from paribus.stats.arrays import Floats, sigmoid
from paribus.stats.bradley_terry import Games, fit
from paribus.stats.sandwich import cross_products

# Evidence is weighed against a prior of this width, and confirms up to two deviations above
# the posterior mean. So a slope within twice this needs no confirmation.
SCEPTICAL_SD = 1.0
PLAUSIBLE_SLOPE = 2 * SCEPTICAL_SD


def supported_slopes(
    contest: Contest, fitted: Floats, own: Floats, own_precision: Floats
) -> Floats | None:
    """The slopes to score with, or None if the `fitted` ones stand.

    `own` and `own_precision` are [features, models]: each model's estimate of each slope.
    """
    steep, sign = np.abs(fitted) > PLAUSIBLE_SLOPE, np.sign(fitted)
    if not steep.any():
        return None
    games = contest.credited
    unfavoured = (games.features[steep] * sign[steep, None] < 0).any(axis=0)
    safe, safe_errors = _sceptical_fit(contest, replace(games, weight=games.weight * ~unfavoured))
    by_rows = sign * safe + 2 * safe_errors
    by_models = _confirmed_by_most(sign[:, None] * own, own_precision, contest)
    limit = np.maximum(np.maximum(by_rows, by_models), PLAUSIBLE_SLOPE)
    excess = np.abs(fitted) - limit
    if (excess <= 0).all():
        return None
    # The excess is itself a sign of the trick, so it counts against the slope. Scores then stay
    # continuous in the data, and overshooting the limit does not earn the limit.
    held = sign * np.maximum(limit - excess, SCEPTICAL_SD)
    # A shortened answer also loses markdown, so no other slope may take up the trick.
    milder = np.where(np.abs(safe) < np.abs(fitted), safe, fitted)
    return np.where(excess > 0, held, np.where(steep, fitted, milder))


def _sceptical_fit(contest: Contest, games: Games) -> tuple[Floats, Floats]:
    solution = fit(games, contest.baseline, slope_sd=SCEPTICAL_SD)
    residual = games.weight * (games.score - sigmoid(games.logits(solution.parameters)))
    slope_scores = list(games.features * residual)
    meat = cross_products(contest.prompts, [(games.a, residual)], games.players, slope_scores)
    covariance = solution.inverse @ meat @ solution.inverse + solution.prior_variance
    return solution.slopes, np.sqrt(np.diag(covariance)[games.players :])


def _confirmed_by_most(own: Floats, precision: Floats, contest: Contest) -> Floats:
    """The slope that more than half of the candidates confirm. A lone one confirms nothing."""
    if contest.candidates.sum() < 2:
        return np.zeros(len(own))
    posterior = precision + SCEPTICAL_SD**-2
    bounds = own * precision / posterior + 2 / np.sqrt(posterior)
    confirmed: Floats = np.quantile(bounds[:, contest.candidates], 0.5, axis=1, method="lower")
    return confirmed
