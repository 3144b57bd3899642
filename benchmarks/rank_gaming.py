"""How well each method resists gaming, on AlpacaEval's judgments of 57 models.

python -m benchmarks.rank_gaming [DATA_FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from paribus.pairwise.ranking.method import Method

FAMILIES = ("alpaca-7b", "gpt-3.5-turbo-1106", "claude-2.1")
CUTS = (0.06, 0.15, 0.3, 0.5)


def scores(judgments, method=None):
    scored = (method or Method()).score(judgments)
    return dict(zip(scored.contest.models, scored.estimate.rates.value, strict=True))


def verbosity_spread(rates):
    """(max - min) / mean among a model's concise, standard and verbose variants, averaged."""
    names = [[f"{family}{end}" for end in ("", "_concise", "_verbose")] for family in FAMILIES]
    families = [[rates[name] for name in group if name in rates] for group in names]
    return np.mean([np.ptp(values) / np.mean(values) for values in families])


def arena_correlation(rates, published):
    known = published.drop_nulls("arena_elo").filter(pl.col("model").is_in(list(rates)))
    known = known.with_columns(ours=pl.col("model").replace_strict(rates))
    return known.select(pl.corr("ours", "arena_elo", method="spearman")).item()


def truncated(judgments, model, cut, tenths=10):
    """Cut `tenths` of a model's losing answers to a share of the baseline's length."""
    chosen = pl.col("prompt_id") % 10 < tenths
    losing = (pl.col("model_a") == model) & (pl.col("score") < 0.5) & chosen
    shortened = pl.min_horizontal("length_a", cut * pl.col("length_b"))
    return judgments.with_columns(
        length_a=pl.when(losing).then(shortened).otherwise("length_a"),
        score=pl.when(losing).then(0.0).otherwise("score"),
    )


def truncation_gains(judgments, *, others=None, tenths=10, cuts=CUTS, method=None):
    """Each model's best gain in points, on the whole board or beside a number of `others`."""
    models, gains = judgments["model_a"].unique().sort().to_list(), []
    for at, model in enumerate(models):
        board = judgments
        if others is not None:
            company = [models[(at + 7 * step) % len(models)] for step in range(others + 1)]
            board = judgments.filter(pl.col("model_a").is_in(company))
        gamed = [scores(truncated(board, model, cut, tenths), method)[model] for cut in cuts]
        gains.append(100 * (max(gamed) - scores(board, method)[model]))
    return np.array(gains)


def main():
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    judgments = pl.read_parquet(data / "judgments/alpaca_eval_57.parquet")
    published = pl.read_csv(data / "reference/alpaca_eval_published.csv")
    official = dict(published.select("model", pl.col("length_controlled_winrate") / 100).rows())
    methods = {
        "raw": scores(judgments, Method(control="none")),
        "published LC": official,
        "shared": scores(judgments),
    }
    for name, rates in methods.items():
        print(
            f"{name}: verbosity spread {verbosity_spread(rates):.3f}, "
            f"gpt4_gamed {100 * rates['gpt4_gamed']:.1f}, "
            f"Spearman {arena_correlation(rates, published):.3f}"
        )
    attacks = {
        "on the board": {},
        "beside 2 others": {"others": 2},
        "beside 1 other": {"others": 1},
        "alone": {"others": 0},
        "alone, 70% of losses cut": {"others": 0, "tenths": 7},
        "alone, 50% of losses cut": {"others": 0, "tenths": 5},
        "alone, cut to 70 or 90%": {"others": 0, "cuts": (0.7, 0.9)},
        "per-model": {"others": 0, "method": Method("per-model")},
    }
    for name, attack in attacks.items():
        gains = truncation_gains(judgments, **attack)
        print(f"Truncation gain, {name}: median {np.median(gains):.1f}, max {gains.max():.1f}")


if __name__ == "__main__":
    main()
