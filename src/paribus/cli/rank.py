"""`paribus rank`."""

from pathlib import Path
from typing import Literal

import paribus
from paribus.cli.output import Output, finish
from paribus.cli.ranking import ScoringFlags


def rank(
    paths: list[Path],
    /,
    *,
    baseline: str | None = None,
    judge: str | None = None,
    by: Literal["category"] | None = None,
    save_slopes: Path | None = None,
    leaderboard: Path | None = None,
    seed: int = 0,
    scoring: ScoringFlags = ScoringFlags(),
    output: Output = Output(),
) -> int:
    """Rank models on judgments, with style held equal.

    Args:
        paths: Files or folders of judgments: a table, or what AlpacaEval, Arena-Hard, LMArena or
            MT-Bench wrote.
        baseline: The model to measure against. By default, the one in every judgment, or else
            the average opponent.
        judge: Use only this judge's verdicts. By default each judge gets a board.
        by: Give a board for each category.
        save_slopes: Save the judge's slopes, for --slopes.
        leaderboard: Also write the board in the layout of AlpacaEval's leaderboard.csv.
        seed: Accepted as by every command. Nothing here is random.
    """
    result = paribus.rank(
        paths,
        baseline=baseline,
        judge=judge,
        by=by,
        save_slopes=save_slopes,
        leaderboard=leaderboard,
        seed=seed,
        **scoring.keywords(),
        **output.files(),
    )
    return finish(result, json=output.json)
