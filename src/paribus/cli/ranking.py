"""The flags that `rank`, `compare` and `eval` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cyclopts import Parameter

from paribus.cli.flags import Flags


@Parameter(name="*", group="Scoring")
@dataclass(frozen=True)
class ScoringFlags(Flags):
    """How verdicts become win rates.

    Args:
        control: What to hold equal: length (the default), length,markdown or none.
        method: One slope for the judge, one for each model, or AlpacaEval's official recipe.
        length_scale: For per-model, the length difference that counts as large.
        gamed: For alpaca-eval, a local copy of df_gamed.csv.
        slopes: Score with saved slopes, so that adding a model moves no other score.
    """

    control: str | None = None
    method: Literal["shared", "per-model", "alpaca-eval"] = "shared"
    length_scale: float | None = None
    gamed: Path | None = None
    slopes: Path | None = None


@Parameter(name="*", group="Gate")
@dataclass(frozen=True)
class GateFlags(Flags):
    """A release gate.

    Args:
        require_better: Exit with 1 unless the interval of the difference lies above 0.
        max_drop: Exit with 1 unless it lies above minus this many points.
    """

    require_better: bool = False
    max_drop: float | None = None
