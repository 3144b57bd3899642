"""The paired difference between two models, and the release gates on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from paribus.errors import InputError
from paribus.formats.judgments.columns import models_in
from paribus.options import require_choice, require_points
from paribus.pairwise.pairs import by_judge, common_opponent, involves, is_scored, prompt_clusters
from paribus.pairwise.ranking.board import build_board
from paribus.pairwise.ranking.leaderboard import Board, Leaderboard
from paribus.pairwise.ranking.method import Method, Scored
from paribus.pairwise.ranking.reading import board_remarks, footing
from paribus.pairwise.style import with_counts
from paribus.phrases import counted, listing, points
from paribus.result import Result
from paribus.stats.intervals import ALPHA

_POWER = 0.8
_ROW_SCHEMA = {
    **dict.fromkeys(["a", "b"], pl.String),
    **dict.fromkeys(["raw_delta", "delta", "low", "high", "p_value"], pl.Float64),
    "prompts_needed": pl.Int64,
}


@dataclass(frozen=True)
class Gate:
    """A release gate on a's lead over b. `max_drop` is in points."""

    require_better: bool = False
    max_drop: float | None = None

    def __post_init__(self) -> None:
        if self.require_better and self.max_drop is not None:
            raise InputError("Choose one gate: --require-better or --max-drop.")
        require_points(self.max_drop, "--max-drop")

    @property
    def bar(self) -> float | None:
        """What the lower bound of the difference must exceed, if there is a gate."""
        if self.max_drop is not None:
            return -self.max_drop / 100
        return 0.0 if self.require_better else None


def compare_models(
    judgments: pl.DataFrame, a: str, b: str, method: Method, gate: Gate, judge: str | None = None
) -> Result:
    """One row for each judge. A gate must hold under all of them."""
    if a == b:
        raise InputError(f"--a and --b both name {a}. Name two models.")
    judges = _judges_of_both(judgments, a, b, judge)
    boards, rows, remarks, reading, verdicts = [], [], [], [], []
    if absent := [name for name in by_judge(judgments, judge) if name not in judges]:
        remarks.append(f"Left out the judges that saw only one of the two: {listing(absent)}.")
    models = models_in(judgments)
    if gate.bar is not None and len(models) == 2 and method.name == "shared":
        # The guards against gaming watch the candidate, which in a gate is a.
        method = replace(method, baseline=method.baseline or b)
    for name, own in judges.items():
        paired, pairing = _on_shared_prompts(own, a, b)
        scored = method.score(paired, name)
        board = Board({"judge": name} if len(judges) > 1 else {}, scored, build_board(scored))
        both = board.table.filter(pl.col("model").is_in([a, b]))
        row = _difference(scored, both, a, b)
        sentences = [_describe(row, scored)]
        if gate.bar is not None:
            worst = partial(_low_at_worst, own, scored, method, name, a, b)
            obstacle = _obstacle(row, gate.bar, both, worst)
            verdicts.append(obstacle is None)
            sentences.append(_describe_gate(row, gate.bar, obstacle))
        boards.append(board)
        rows.append(board.labels | row)
        remarks += board.labelled(pairing + scored.remarks + board_remarks(both))
        reading += board.labelled(sentences)
    ranking = Leaderboard(boards, list(judges), method, []).result()
    gates = {"require_better": gate.require_better, "max_drop": gate.max_drop}
    passed = all(verdicts) if verdicts else None
    return Result(
        "compare",
        pl.DataFrame(rows, schema_overrides=_ROW_SCHEMA),
        {"a": a, "b": b, **ranking.settings, **gates, "passed": passed},
        details=ranking.details,
        remarks=tuple(remarks),
        reading=tuple(reading),
        passed=passed,
    )


def _judges_of_both(
    judgments: pl.DataFrame, a: str, b: str, only: str | None
) -> dict[str, pl.DataFrame]:
    models = models_in(judgments)
    for model in (a, b):
        require_choice(model, models, "model")
    judges = {
        name: rows
        for name, rows in by_judge(judgments, only).items()
        if all(rows.select(involves(model).any()).item() for model in (a, b))
    }
    if not judges:
        raise InputError(f"No one judge has verdicts on both {a} and {b}. Use the same for both.")
    return judges


def _on_shared_prompts(judgments: pl.DataFrame, a: str, b: str) -> tuple[pl.DataFrame, list[str]]:
    """Keep two candidates to the prompts on which both have a verdict, so difficulty cancels."""
    if common_opponent(judgments) in (None, a, b):
        return judgments, []
    scored = is_scored(judgments)
    has_a, has_b = (judgments.select(involves(m) & scored).to_series().to_numpy() for m in (a, b))
    prompts = turns = prompt_clusters(judgments)
    if "turn" in judgments:
        turn = judgments["turn"].fill_null(1).rank("dense").to_numpy()
        turns = prompts * (turn.max() + 1) + turn
    shared = np.isin(turns, turns[has_a]) & np.isin(turns, turns[has_b])
    if not shared.any():
        return judgments, [f"{a} and {b} share no prompt, so the difference is not paired."]
    unpaired = (has_a | has_b) & ~shared
    if not unpaired.any():
        return judgments, []
    left_out = counted(len(np.unique(turns[unpaired])), "prompt")
    return judgments.filter(~unpaired), [
        f"Left out {left_out} with a verdict on only one of the two."
    ]


def _bounds(scored: Scored, a: str, b: str) -> tuple[float, float]:
    first, second = (np.array([scored.contest.models.index(model)]) for model in (a, b))
    low, high = scored.estimate.rates.difference(first, second)
    return float(low[0]), float(high[0])


def _difference(scored: Scored, both: pl.DataFrame, a: str, b: str) -> dict[str, Any]:
    models = scored.contest.models
    for model in (a, b):
        if model not in models:
            raise InputError(f"Every verdict on {model} failed or has weight 0. Judge it again.")
    first, second = (both.filter(model=model).row(0, named=True) for model in (a, b))
    delta, (low, high) = first["controlled"] - second["controlled"], _bounds(scored, a, b)
    raw = [first["win_rate"], second["win_rate"]]
    margin = delta - low if delta > 0 else high - delta
    return {
        "a": a,
        "b": b,
        "raw_delta": None if None in raw else raw[0] - raw[1],
        "delta": delta,
        "low": low,
        "high": high,
        "p_value": scored.estimate.rates.p_value(models.index(a), models.index(b)),
        "prompts_needed": _prompts_needed(delta, margin, min(first["prompts"], second["prompts"])),
    }


def _prompts_needed(delta: float, margin: float, prompts: int) -> int | None:
    """For 80% power at the observed difference, if the margin shrinks as one over the root."""
    if abs(delta) < 1e-6:
        return None
    z = NormalDist().inv_cdf
    stretch = 1 + z(_POWER) / z(1 - ALPHA / 2)
    return max(math.ceil(prompts * (stretch * margin / delta) ** 2), 2)


def _obstacle(
    row: dict[str, Any], bar: float, both: pl.DataFrame, low_at_worst: Callable[[], float]
) -> str | None:
    """Why the gate is not met, if it is not."""
    if "constant" in both.filter(model=row["a"])["flags"][0]:
        return f"{row['a']} gives one constant answer to most prompts"
    if row["low"] <= bar:
        return f"the lower bound is {_points(row['low'])}"
    if both["failed"].sum() and (worst := low_at_worst()) <= bar:
        return f"the failed verdicts could put the lower bound at {_points(worst)}"
    return None


def _low_at_worst(
    rows: pl.DataFrame, scored: Scored, method: Method, judge: str, a: str, b: str
) -> float:
    """Count each failed verdict against a and for b, at equal style where style is unknown."""
    contest = scored.contest
    # A fixed opponent's games with third models have no bearing on the difference.
    hubs = [contest.models[hub] for hub in contest.hubs]
    losers, winners = ([] if model in hubs else [model] for model in (a, b))
    favours_first = pl.col("model_b").is_in(losers) | pl.col("model_a").is_in(winners)
    favours_second = pl.col("model_a").is_in(losers) | pl.col("model_b").is_in(winners)
    worst = pl.when(favours_first).then(1.0).when(favours_second).then(0.0)
    counts = [
        pl.coalesce(f"{feature}_{side}", f"{feature}_{other}", 0)
        for feature in contest.features
        for side, other in ("ab", "ba")
    ]
    filled = with_counts(rows, contest.features).with_columns(
        pl.col("score").fill_null(worst), *counts
    )
    return _bounds(method.score(_on_shared_prompts(filled, a, b)[0], judge), a, b)[0]


def _points(fraction: float) -> str:
    return f"{points(fraction)} points"


def _describe(row: dict[str, Any], scored: Scored) -> str:
    a, b = row["a"], row["b"]
    size = f"{_points(row['delta'])} ({points(row['low'])} to {points(row['high'])})"
    if row["low"] > 0 or row["high"] < 0:
        verdict = "better" if row["low"] > 0 else "worse"
        return f"{a} is {verdict} than {b} {footing(scored.contest)}: {size}."
    needed = row["prompts_needed"]
    advice = f" A difference this size needs {counted(needed, 'prompt')} or more." if needed else ""
    return f"{a} and {b} cannot be told apart {footing(scored.contest)}: {size}.{advice}"


def _describe_gate(row: dict[str, Any], bar: float, obstacle: str | None) -> str:
    if obstacle is None:
        return f"Gate met: the lower bound, {_points(row['low'])}, is above {_points(bar)}."
    return f"Gate not met: it needs a lower bound above {_points(bar)}, but {obstacle}."
