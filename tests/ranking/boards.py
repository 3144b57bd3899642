"""Reading and comparing leaderboards."""

from polars.testing import assert_frame_equal

SCORES = ("model", "prompts", "win_rate", "controlled", "low", "high")


def row_of(result, model):
    return result.table.filter(model=model).row(0, named=True)


def assert_same_scores(first, second, tolerance=1e-6):
    first, second = (result.table.select(SCORES).sort("model") for result in (first, second))
    assert_frame_equal(first, second, abs_tol=tolerance, rel_tol=0)
