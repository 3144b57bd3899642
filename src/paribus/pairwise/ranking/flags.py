"""Reasons to distrust a score, shown beside it."""

from collections import defaultdict

import numpy as np
import polars as pl

from paribus.formats.judgments.columns import MARKDOWN_COUNTS
from paribus.pairwise.contest import STUB_RATIO, Contest
from paribus.pairwise.ranking.method import Scored
from paribus.pairwise.style import has_counts
from paribus.stats.arrays import Floats, Mask, ratio, totals

LEAST_OVERLAP = 0.1
_NOTABLE_STUB_SHARE = 0.01
_CONSTANT_SHARE = 0.8
_CONSTANT_LEAST_PROMPTS = 5
_LOSING = 0.25

FLAGS = {
    "constant": "gives one constant answer to most prompts, which no control can correct for",
    "extrapolated": "is almost never near its opponent's length, so its score is an extrapolation",
    "stubs": (
        f"has stubs, answers under 1/{1 / STUB_RATIO:.0f} of the baseline's length, which the "
        "default method does not credit for being short"
    ),
    "cut-off": (
        "has answers cut off by the token limit, which the default method does not credit for "
        "being short"
    ),
    "slope-held": "is scored under a capped slope, and its interval reaches the uncapped score",
    "failed": "has failed verdicts, which are left out",
}


def overlap(scored: Scored) -> Floats:
    """The variance of a model's length gap over its mean square: 0 if the gap never varies."""
    contest = scored.contest
    games = contest.games if scored.estimate.slopes is None else contest.credited
    if "length" not in contest.features:
        return np.full(games.players, np.nan)
    gaps = games.features[contest.features.index("length")]
    weight = games.weight
    first, second = games.by_player((weight, gaps), -1), games.by_player((weight, gaps, gaps))
    share = 1 - ratio(first**2, second * games.total_weight)
    return np.where(contest.candidates, np.clip(share, 0, 1), np.nan)


def stub_counts(contest: Contest) -> Floats:
    return totals(contest.games.a[contest.stubs], None, contest.games.players)


def has_notable_stubs(contest: Contest) -> Mask:
    return stub_counts(contest) >= _NOTABLE_STUB_SHARE * contest.games.played


def cut_off_counts(contest: Contest) -> Floats:
    counts = np.zeros(contest.games.players)
    for name, players in (("cut_off_a", contest.games.a), ("cut_off_b", contest.games.b)):
        if name in contest.rows:
            counts += totals(players, contest.column(name) == 1, len(counts))
    return counts


def is_constant(contest: Contest) -> Mask:
    """Whether a model gives the same answer, or one of the same counts, to most prompts."""
    constant = np.zeros(len(contest.models), dtype=bool)
    if has_counts(contest.rows, "length"):
        for model in np.flatnonzero(_has_one_usual_length(contest)):
            constant[model] = _repeats_itself(contest, int(model))
    return constant


def _has_one_usual_length(contest: Contest) -> Mask:
    """A quick screen that spares comparing every answer's text."""
    games, buckets = contest.games, 256
    counts = np.zeros(games.players * buckets)
    for name, players in (("length_a", games.a), ("length_b", games.b)):
        if name in contest.rows:
            lengths, text = contest.rows[name], name.replace("length", "answer")
            if text in contest.rows:
                lengths = contest.rows[text].str.strip_chars().str.len_bytes().fill_null(lengths)
            cells = players * buckets
            cells += lengths.fill_null(0).cast(pl.UInt8, wrap_numerical=True).to_numpy()
            counts += totals(cells, None, len(counts))
    usual: Mask = counts.reshape(-1, buckets).max(axis=1) >= _CONSTANT_SHARE / 2 * games.by_player(
        None
    )
    return usual


def _repeats_itself(contest: Contest, model: int) -> bool:
    stems = ["answer", "length", *MARKDOWN_COUNTS]
    stems = [s for s in stems if f"{s}_a" in contest.rows and f"{s}_b" in contest.rows]
    if "length" not in stems:
        return False
    sides = []
    for own, other, players in (("a", "b", contest.games.a), ("b", "a", contest.games.b)):
        rows = np.flatnonzero(players == model)
        columns = {stem: f"{stem}_{own}" for stem in stems} | {"opponent": f"length_{other}"}
        sides.append(
            contest.rows[rows].select(**columns).with_columns(prompt=contest.prompts.labels[rows])
        )
    answers = pl.concat(sides, how="vertical_relaxed").unique("prompt", maintain_order=True)
    answers = answers.drop_nulls("length")
    if answers.height < _CONSTANT_LEAST_PROMPTS:
        return False
    if "answer" in stems and not answers["answer"].has_nulls():
        return _mostly_one(answers.select(pl.col("answer").str.strip_chars()), ["answer"])
    # Counts alone are weak evidence: a table may state one nominal length for each model, and
    # different answers cut to one length, which lose, are stubs.
    are_stubs = (answers["length"] < STUB_RATIO * answers["opponent"]).sum() > answers.height / 2
    are_cut = are_stubs and contest.games.mean_score(contest.games.score)[model] < _LOSING
    is_alone = _mostly_one(answers, stems) and not _mostly_one(answers, ["opponent"])
    return bool(contest.candidates[model] and is_alone and not are_cut)


def _mostly_one(answers: pl.DataFrame, columns: list[str]) -> bool:
    commonest = answers.group_by(columns).len().select(pl.max("len")).item()
    return bool(commonest >= _CONSTANT_SHARE * answers.height)


def models_by_flag(table: pl.DataFrame) -> dict[str, list[str]]:
    flagged = defaultdict(list)
    for model, flags in table.select("model", "flags").iter_rows():
        for flag in flags:
            flagged[flag].append(model)
    return {flag: flagged[flag] for flag in FLAGS if flag in flagged}
