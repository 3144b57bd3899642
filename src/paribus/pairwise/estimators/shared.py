"""The default method: one set of slopes for the judge, and scores read at equal style."""

from dataclasses import replace

import msgspec
import numpy as np

from paribus.formats.slopes import Slopes
from paribus.pairwise.contest import Contest
from paribus.pairwise.estimators.estimate import Estimate
from paribus.pairwise.estimators.slope_limit import supported_slopes
from paribus.pairwise.estimators.solution import Solution
from paribus.stats.arrays import Floats
from paribus.stats.bradley_terry import fit


def estimate_shared(contest: Contest, judge: str | None, saved: Slopes | None) -> Estimate:
    """Fit strengths and slopes together, or the strengths alone under `saved` slopes."""
    if saved is not None:
        return _under(saved, contest)
    free = plain_solution(contest)
    if not contest.features:
        return Estimate(free.rates())
    slopes = free.as_slopes(judge)
    estimate = Estimate(free.rates(slopes), free.own_length_slopes, slopes)
    if not contest.is_star:
        return estimate
    precision = free.own.information / max(free.dispersion, 1e-9)
    own = free.slopes[:, None] + free.own.deviation
    held = supported_slopes(contest, free.slopes, own, precision)
    return estimate if held is None else _held(held, slopes, estimate, contest)


def plain_solution(contest: Contest) -> Solution:
    """The fit before any limit on the slopes."""
    return Solution(contest, fit(contest.credited, contest.baseline))


def _under(saved: Slopes, contest: Contest) -> Estimate:
    values = np.array(list(saved.slopes.values()))
    solution = Solution(contest, fit(contest.credited.holding(values), contest.baseline), values)
    return Estimate(solution.rates(saved), solution.own_length_slopes, saved)


def _held(values: Floats, fitted: Slopes, free: Estimate, contest: Contest) -> Estimate:
    """Score under the supported slopes, with intervals that reach the plain fit's."""
    slopes = msgspec.structs.replace(
        fitted, slopes=dict(zip(fitted.slopes, values.tolist(), strict=True))
    )
    rates = replace(_under(slopes, contest).rates, rival=free.rates)
    # Saved, the doubt must travel in the covariance: two standard errors span the distance.
    distance = (np.array(list(fitted.slopes.values())) - values) / 2
    doubt = np.array(fitted.covariance) + np.outer(distance, distance)
    changes = ", ".join(
        f"{name} {slopes.slopes[name]:.2f} (fitted {value:.2f})"
        for name, value in fitted.slopes.items()
    )
    remark = (
        f"The slope is held (capped) at {changes}. A model that shortens its losing answers "
        "would make it this steep, and neither full-length answers nor other models confirm it. "
        "Intervals reach the uncapped estimate. Add models, or pass --slopes."
    )
    slopes = msgspec.structs.replace(slopes, covariance=doubt.tolist())
    return Estimate(rates, free.own_slopes, slopes, is_held=True, remarks=[remark])
