"""The page of `rank`, `compare` and `eval`."""

from collections.abc import Iterator

from paribus.report.content import Part, Tables
from paribus.report.ranking.breakdown import categories, pairwise_wins
from paribus.report.ranking.length import length_curve, overlap
from paribus.report.ranking.pairs import judged_pairs
from paribus.report.ranking.scores import difference, rank_moves, scores
from paribus.report.ranking.view import views
from paribus.report.tables import grids
from paribus.result import Result


def parts(result: Result, *, with_text: bool) -> Iterator[Part]:
    boards = views(result)
    if result.kind == "compare":
        yield difference(result.table.to_dicts(), result.settings)
    yield scores(boards)
    if comparisons := result.settings.get("comparisons"):
        yield difference(comparisons, result.settings)
    yield Tables("The numbers", grids(result))
    yield length_curve(boards)
    yield rank_moves(boards)
    yield overlap(boards)
    yield pairwise_wins(boards)
    yield categories(boards)
    yield judged_pairs(boards, with_text=with_text)
