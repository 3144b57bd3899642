"""One leaderboard: a row per model, best first."""

import math

import numpy as np
import polars as pl

from paribus.pairwise.contest import Contest, weight_unit
from paribus.pairwise.ranking import flags
from paribus.pairwise.ranking.constant import is_constant
from paribus.pairwise.ranking.method import Scored
from paribus.stats.arrays import Floats, logit, ratio, sigmoid, totals

BOARD_COLUMNS = (
    *("model", "prompts", "failed", "win_rate", "controlled", "low", "high", "rating"),
    *("mean_length", "overlap", "flags", "tied_with_next", "failed_low", "failed_high"),
)
_ELO_AT_HALF, _ELO_PER_LOGIT = 1000, 400 / math.log(10)


def build_board(scored: Scored) -> pl.DataFrame:
    """BOARD_COLUMNS, then `standard_error`, `own_slope`, `verdicts`, `stubs` and `cut_off`."""
    contest, estimate = scored.contest, scored.estimate
    rates, games = estimate.rates, contest.games
    low, high = rates.interval()
    order = np.argsort(-rates.value, kind="stable")
    tied = np.zeros(games.players, dtype=bool)
    tied[order[:-1]] = rates.difference(order[:-1], order[1:])[0] <= 0
    own_slopes = np.nan if estimate.own_slopes is None else estimate.own_slopes
    board = pl.DataFrame(
        {
            "model": contest.models,
            "prompts": contest.counts.distinct.astype(int),
            "win_rate": raw_win_rates(contest),
            "controlled": rates.value,
            "low": low,
            "high": high,
            "rating": rating(rates.value),
            "mean_length": _mean_lengths(contest),
            "overlap": flags.overlap(scored),
            "tied_with_next": tied,
            "standard_error": rates.error,
            "own_slope": np.broadcast_to(own_slopes, games.players),
            "verdicts": games.played.astype(int),
            "stubs": flags.stub_counts(contest).astype(int),
            "cut_off": flags.cut_off_counts(contest).astype(int),
            "weight": games.total_weight * weight_unit(contest.rows),
            "fitted": rates.fitted,
            "is_constant": is_constant(contest),
            "has_stubs": flags.has_notable_stubs(contest),
        }
    )[order].fill_nan(None)
    board = _with_flags(_with_failures(board, scored), scored)
    return board.select(
        *BOARD_COLUMNS, "standard_error", "own_slope", "verdicts", "stubs", "cut_off"
    )


def rating(win_rates: Floats) -> Floats:
    """The Elo scale, on which an even chance is 1000."""
    return _ELO_AT_HALF + _ELO_PER_LOGIT * logit(win_rates)


def raw_win_rates(contest: Contest) -> Floats:
    """The mean score against the baseline, or in all of a model's games if there is none."""
    games, baseline, anchor = contest.games, contest.baseline, contest.anchor
    if baseline is None:
        return games.mean_score(games.score)
    if not contest.is_star:
        games, anchor = games[(games.a == baseline) | (games.b == baseline)], baseline
    rates = games.mean_score(games.score)
    rates[anchor] = 0.5
    # Where all were judged against another model, they meet the baseline only through it.
    return rates if anchor == baseline else sigmoid(logit(rates) - logit(rates[baseline]))


def _mean_lengths(contest: Contest) -> Floats:
    games = contest.games
    characters, answers = np.zeros(games.players), games.played.copy()
    for name, players in (("length_a", games.a), ("length_b", games.b)):
        lengths = contest.rows.get_column(
            name, default=pl.Series([None]).new_from_index(0, len(players))
        )
        answers -= totals(players[lengths.is_null().to_numpy()], None, games.players)
        characters += totals(players, lengths.fill_null(0).to_numpy(), games.players)
    return ratio(characters, answers, np.nan)


def _with_failures(board: pl.DataFrame, scored: Scored) -> pl.DataFrame:
    """Count failed verdicts, and score them once as losses and once as wins.

    A model with no other verdict gets a row without a score.
    """
    rows = scored.judgments
    weight = pl.col("weight") if "weight" in rows else pl.lit(1.0)
    failed = rows.filter(rows["score"].is_null()).select("model_a", "model_b", lost=weight)
    by_model = (
        failed.unpivot(["model_a", "model_b"], index="lost", value_name="model")
        .group_by("model", maintain_order=True)
        .agg(pl.sum("lost"), failed=pl.len().cast(pl.Int64))
    )
    board = board.join(by_model, on="model", how="full", coalesce=True, maintain_order="left_right")
    board = board.with_columns(
        pl.col("prompts", "failed", "verdicts", "stubs", "cut_off", "lost", "weight").fill_null(0),
        pl.col("tied_with_next").fill_null(False),
    )
    return _with_failure_range(board, scored.contest.baseline_name)


def _with_failure_range(board: pl.DataFrame, baseline: str | None) -> pl.DataFrame:
    """A failed verdict would have moved the fitted rate, so the score moves by the same odds."""
    share = (pl.col("lost") / (pl.col("lost") + pl.col("weight"))).fill_nan(1)
    is_rival = pl.col("model").ne_missing(baseline)
    lost = board.select(pl.when(is_rival).then(share).otherwise(0)).to_series().to_numpy()
    controlled = board["controlled"].fill_null(0.5).to_numpy()
    fitted = board["fitted"].fill_null(0.5).to_numpy()

    def if_all(outcome: int) -> Floats:
        moved = logit(controlled) + logit(fitted * (1 - lost) + outcome * lost) - logit(fitted)
        return np.where(lost > 0, sigmoid(moved), controlled)

    return board.with_columns(failed_low=if_all(0), failed_high=if_all(1))


def _with_flags(board: pl.DataFrame, scored: Scored) -> pl.DataFrame:
    is_rival = pl.col("model").ne_missing(scored.contest.baseline_name)
    conditions = {
        "constant": pl.col("is_constant"),
        "extrapolated": pl.col("overlap") < flags.LEAST_OVERLAP,
        "stubs": pl.col("has_stubs"),
        "cut-off": pl.col("cut_off") > 0,
        "slope-held": is_rival & scored.estimate.is_held,
        "failed": is_rival & (pl.col("failed") > 0),
    }
    raised = (pl.when(conditions[flag]).then(pl.lit(flag)) for flag in flags.FLAGS)
    return board.with_columns(flags=pl.concat_list(raised).list.drop_nulls())
