"""The paired difference between two models, and the release gates on it."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from paribus.errors import InputError, counted, require_choice
from paribus.pairwise.pairs import by_judge, prompt_clusters
from paribus.pairwise.ranking.board import build_board
from paribus.pairwise.ranking.leaderboard import Board, Leaderboard
from paribus.pairwise.ranking.method import Method, Scored
from paribus.pairwise.ranking.reading import board_remarks, footing
from paribus.result import Result
from paribus.stats.rates import ALPHA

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
        if self.max_drop is not None and not 0 <= self.max_drop <= 100:
            raise InputError(f"--max-drop is in points, from 0 to 100, not {self.max_drop}.")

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
    for name, own in judges.items():
        paired, pairing = _on_shared_prompts(own, a, b)
        scored = method.score(paired, name)
        board = Board({"judge": name} if len(judges) > 1 else {}, scored, build_board(scored))
        both = board.table.filter(pl.col("model").is_in([a, b]))
        row = _difference(scored, both, a, b)
        sentences = [_describe(row, scored)]
        if gate.bar is not None:
            obstacle = _obstacle(row, gate.bar, both, scored, method, name)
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


def _involves(model: str) -> pl.Expr:
    return (pl.col("model_a") == model) | (pl.col("model_b") == model)


def _judges_of_both(
    judgments: pl.DataFrame, a: str, b: str, only: str | None
) -> dict[str, pl.DataFrame]:
    models = sorted({*judgments["model_a"].unique(), *judgments["model_b"].unique()})
    for model in (a, b):
        require_choice(model, models, "model")
    judges = {
        name: rows
        for name, rows in by_judge(judgments, only).items()
        if all(rows.select(_involves(model).any()).item() for model in (a, b))
    }
    if not judges:
        raise InputError(f"No one judge has verdicts on both {a} and {b}. Use the same for both.")
    return judges


def _on_shared_prompts(judgments: pl.DataFrame, a: str, b: str) -> tuple[pl.DataFrame, list[str]]:
    """Keep two candidates to the prompts that both were judged on, so difficulty cancels."""
    has_a, has_b = (judgments.select(_involves(m)).to_series().to_numpy() for m in (a, b))
    first = judgments.select("model_a", "model_b").row(0)
    baselines = [m for m in first if judgments.select(_involves(m).all()).item()]
    if not baselines or {a, b} & set(baselines):
        return judgments, []
    prompts = prompt_clusters(judgments)
    shared = np.isin(prompts, prompts[has_a]) & np.isin(prompts, prompts[has_b])
    if not shared.any():
        return judgments, [f"{a} and {b} share no prompt, so the difference is not paired."]
    unpaired = (has_a | has_b) & ~shared
    if not unpaired.any():
        return judgments, []
    left_out = counted(len(np.unique(prompts[unpaired])), "prompt")
    return judgments.filter(~unpaired), [f"Left out {left_out} that only one of the two has."]


def _bounds(scored: Scored, a: str, b: str) -> tuple[float, float]:
    first, second = (np.array([scored.contest.models.index(model)]) for model in (a, b))
    low, high = scored.estimate.rates.difference(first, second)
    return float(low[0]), float(high[0])


def _difference(scored: Scored, both: pl.DataFrame, a: str, b: str) -> dict[str, Any]:
    models = scored.contest.models
    for model in (a, b):
        if model not in models:
            raise InputError(f"Every verdict on {model} failed. Judge it again.")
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
    row: dict[str, Any], bar: float, both: pl.DataFrame, scored: Scored, method: Method, judge: str
) -> str | None:
    """Why the gate is not met, if it is not."""
    a, b = row["a"], row["b"]
    if "constant" in both.filter(model=a)["flags"][0]:
        return f"{a} gives one constant answer to most prompts"
    if row["low"] <= bar:
        return f"the lower bound is {_points(row['low'])}"
    if not both["failed"].sum():
        return None
    worst, _ = _bounds(method.score(_at_worst(scored, a, b), judge), a, b)
    if worst <= bar:
        return f"the failed verdicts could put the lower bound at {_points(worst)}"
    return None


def _at_worst(scored: Scored, a: str, b: str) -> pl.DataFrame:
    """Count each failed verdict against a and for b, at equal style where style is unknown."""
    rows, baseline = scored.judgments, scored.contest.baseline_name
    # A fixed baseline's games with third models have no bearing on the difference.
    losers, winners = ([] if scored.contest.is_star and m == baseline else [m] for m in (a, b))
    favours_first = pl.col("model_b").is_in(losers) | pl.col("model_a").is_in(winners)
    favours_second = pl.col("model_a").is_in(losers) | pl.col("model_b").is_in(winners)
    worst = pl.when(favours_first).then(1.0).when(favours_second).then(0.0)
    counts = [
        pl.coalesce(f"{feature}_{side}", f"{feature}_{other}", 0)
        for feature in scored.contest.features
        for side, other in ("ab", "ba")
    ]
    return rows.with_columns(pl.col("score").fill_null(worst), *counts)


def _points(fraction: float) -> str:
    return f"{100 * fraction + 0:+.1f} points"


def _describe(row: dict[str, Any], scored: Scored) -> str:
    a, b = row["a"], row["b"]
    size = f"{_points(row['delta'])} ({100 * row['low']:+.1f} to {100 * row['high']:+.1f})"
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
