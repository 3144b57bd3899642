"""Time `rank --report` as a whole command, and weigh its page.

python -m benchmarks.report_speed [DATA_FOLDER]
"""

import os
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.rank_speed import COMMAND, votes_table, wall_seconds, write_annotations


def inputs(data, folder):
    yield "57 models, counts", data / "judgments/alpaca_eval_57.parquet"
    (folder / "annotations").mkdir()
    write_annotations(data, folder / "annotations")
    yield "57 models, texts", folder / "annotations"
    votes = votes_table(1_000_000).with_columns(category=(pl.col("prompt_id") % 8).cast(pl.String))
    votes.write_parquet(folder / "votes.parquet")
    yield "a million votes, 200 models, 8 categories", folder / "votes.parquet"


def main(data="../shared/data"):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        page = folder / "report.html"
        for name, path in inputs(Path(data), folder):
            os.environ["PARIBUS_CACHE"] = tempfile.mkdtemp(dir=folder)
            plain = wall_seconds(COMMAND, "rank", path, repeats=2)
            first = wall_seconds(COMMAND, "rank", path, "--report", page, repeats=1)
            later = wall_seconds(COMMAND, "rank", path, "--report", page, repeats=2)
            print(
                f"{name}: {plain:.2f} s without a report; {first:.2f} s with the first, "
                f"{later:.2f} s with later ones; {page.stat().st_size / 1e6:.1f} MB"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
