"""The default method: one set of slopes for the judge, and scores read at equal style."""

from dataclasses import replace

import msgspec
import numpy as np

from paribus.formats.slopes import Slopes
from paribus.pairwise.contest import Contest
from paribus.pairwise.estimators.estimate import Estimate
from paribus.pairwise.estimators.slope_limit import supported_slopes
from paribus.pairwise.estimators.solution import solve, solve_under
from paribus.stats.arrays import Floats


def estimate_shared(contest: Contest, judge: str | None, saved: Slopes | None) -> Estimate:
    """Fit strengths and slopes together, or the strengths alone under `saved` slopes."""
    if saved is not None:
        solution = solve_under(contest, saved)
        return Estimate(solution.rates(saved), solution.own_length_slopes, saved)
    free = solve(contest)
    if not contest.features:
        return Estimate(free.rates())
    slopes = free.as_slopes(judge)
    estimate = Estimate(free.rates(slopes), free.own_length_slopes, slopes)
    held = supported_slopes(free) if contest.hubs else None
    return estimate if held is None else _held(held, slopes, estimate, contest)


def _held(values: Floats, fitted: Slopes, free: Estimate, contest: Contest) -> Estimate:
    """Score under the supported slopes, with intervals that reach the plain fit's."""
    held = dict(zip(fitted.slopes, values.tolist(), strict=True))
    slopes = msgspec.structs.replace(fitted, slopes=held)
    rates = replace(solve_under(contest, slopes).rates(slopes), rival=free.rates)
    # Saved slopes have no rival, so widen their covariance until two standard errors reach it.
    distance = (fitted.vector - values) / 2
    doubt = np.array(fitted.covariance) + np.outer(distance, distance)
    slopes = msgspec.structs.replace(slopes, covariance=doubt.tolist())
    changes = ", ".join(f"{n} {held[n]:.2f} (fitted {v:.2f})" for n, v in fitted.slopes.items())
    remark = (
        f"The slope is held (capped) at {changes}. A model that shortens its losing answers "
        "would steepen it like this, and the rest of the evidence does not confirm it. "
        "Intervals reach the uncapped estimate. To settle it, add models or pass --slopes."
    )
    return Estimate(rates, free.own_slopes, slopes, is_held=True, remarks=[remark])
