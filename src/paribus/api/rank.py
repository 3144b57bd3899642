"""`paribus.rank`."""

import os
from collections.abc import Sequence

from paribus.api.output import Destination
from paribus.api.ranking import load_method, with_inputs
from paribus.errors import InputError
from paribus.formats.alpaca_leaderboard import write_leaderboard
from paribus.formats.judgments.read import Sources, read_judgments
from paribus.formats.slopes import write_slopes
from paribus.formats.table import PathLike, TableSource
from paribus.formats.write import check_path, protect_inputs
from paribus.pairwise.ranking.leaderboard import Leaderboard, build_leaderboard
from paribus.result import Result


def rank(
    *judgments: Sources,
    baseline: str | None = None,
    control: str | Sequence[str] | None = None,
    method: str = "shared",
    length_scale: float | None = None,
    gamed: TableSource | None = None,
    slopes: PathLike | None = None,
    judge: str | None = None,
    by: str | None = None,
    save_slopes: PathLike | None = None,
    leaderboard: PathLike | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    report: PathLike | None = None,
    report_text: bool = True,
) -> Result:
    """Rank models on pairwise judgments, with style held equal.

    Args:
        judgments: Files, folders, or polars or pandas frames.
        baseline: The model to measure against. By default, the one in every judgment, or else
            the average opponent.
        control: `length` (the default), `length,markdown` or `none`.
        method: `shared`, `per-model` or `alpaca-eval`.
        length_scale: For `per-model`, the length difference that counts as large.
        gamed: For `alpaca-eval`, a local copy of `df_gamed.csv`.
        slopes: Saved slopes to score with, so that adding a model moves no other score.
        judge: Use only this judge's verdicts. By default each judge gets a board.
        by: `category` gives a board for each.
        save_slopes: Where to save the slopes.
        leaderboard: Where to write the board in the layout of AlpacaEval's `leaderboard.csv`.
        seed: Accepted as by every function. Nothing here is random.
        out: Where to save the table.
        report: Where to write an HTML page.
        report_text: Whether that page embeds prompts and answers.

    Returns:
        A row per model, best first. The details are `models`, with more columns, and `judgments`.
    """
    destination = Destination(out, report, report_text)
    for path in filter(None, (save_slopes, leaderboard)):
        check_path(path)
    scoring = load_method(
        baseline=baseline,
        control=control,
        method=method,
        length_scale=length_scale,
        gamed=gamed,
        slopes=slopes,
    )
    read = read_judgments(judgments, baseline=baseline, replies=report is not None)
    protect_inputs([*read.inputs, slopes, gamed], out, report, save_slopes, leaderboard)
    boards = build_leaderboard(read.rows, scoring, judge=judge, by=by)
    if save_slopes is not None:
        write_slopes(boards.slopes(), save_slopes)
    if leaderboard is not None:
        _write_leaderboard(boards, leaderboard)
    slopes_file = None if slopes is None else os.fspath(slopes)
    return destination.save(with_inputs(boards.result(), read, by=by, slopes_file=slopes_file))


def _write_leaderboard(leaderboard: Leaderboard, path: PathLike) -> None:
    board, *others = leaderboard.boards
    contest = board.scored.contest
    if others or not contest.is_star or contest.baseline != contest.anchor:
        raise InputError("--leaderboard needs one board, of judgments against its baseline.")
    write_leaderboard(board.table, contest.rows, path)
