"""What `rank`, `compare`, `eval` and `audit` share: choosing a method, and recording the inputs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from paribus.cache import cache_folder
from paribus.errors import InputError
from paribus.formats.gamed import Gamed, fetch_gamed, read_gamed
from paribus.formats.judgments.read import Judgments
from paribus.formats.slopes import read_slopes
from paribus.formats.table import PathLike, TableSource
from paribus.pairwise.ranking.method import Method
from paribus.result import Result


def load_method(
    *,
    baseline: str | None,
    control: str | Sequence[str] | None,
    method: str,
    length_scale: float | None,
    gamed: TableSource | None,
    slopes: PathLike | None,
) -> Method:
    """Check the scoring options and read the files that they name."""
    if gamed is not None and method != "alpaca-eval":
        raise InputError("--gamed applies only to --method alpaca-eval.")

    @cache
    def load_gamed() -> Gamed:
        if gamed is not None:
            return read_gamed(gamed)
        return fetch_gamed(cache_folder())

    saved = None if slopes is None else read_slopes(slopes)
    return Method(method, baseline, control, length_scale, saved, load_gamed)


def with_inputs(result: Result, judgments: Judgments, **settings: Any) -> Result:
    """Record what was read, and what was noticed while reading it."""
    return replace(
        result,
        settings={"inputs": judgments.inputs, **result.settings, **settings},
        remarks=(*judgments.remarks, *result.remarks),
    )
