"""`paribus.compare`."""

from collections.abc import Sequence

from paribus.api.output import Destination
from paribus.api.ranking import load_method, with_inputs
from paribus.formats.judgments.read import Sources, read_judgments
from paribus.formats.table import PathLike, TableSource
from paribus.formats.write import protect_inputs
from paribus.pairwise.ranking.comparison import compare_models
from paribus.pairwise.ranking.gate import Gate
from paribus.result import Result


def compare(
    *judgments: Sources,
    a: str,
    b: str,
    require_better: bool = False,
    max_drop: float | None = None,
    baseline: str | None = None,
    control: str | Sequence[str] | None = None,
    method: str = "shared",
    length_scale: float | None = None,
    gamed: TableSource | None = None,
    slopes: PathLike | None = None,
    judge: str | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    report: PathLike | None = None,
    report_text: bool = True,
) -> Result:
    """Compare two models on the prompts that they share, with style held equal.

    A gate also fails if `a` gives a constant answer, or if failed verdicts could reverse it.
    The options from `baseline` on are those of `rank`.

    Args:
        judgments: Files, folders, or polars or pandas frames.
        a: The candidate.
        b: The model to compare it with. Either may be the baseline.
        require_better: Gate on the interval of `a` minus `b` lying above 0.
        max_drop: Gate on its lying above minus this many points.

    Returns:
        One row for each judge. `passed` tells whether the gate was met.
    """
    destination, gate = Destination(out, report, report_text), Gate(require_better, max_drop)
    scoring = load_method(
        baseline=baseline,
        control=control,
        method=method,
        length_scale=length_scale,
        gamed=gamed,
        slopes=slopes,
    )
    read = read_judgments(judgments, baseline=baseline, replies=report is not None)
    protect_inputs([*read.inputs, slopes, gamed], out, report)
    return destination.save(
        with_inputs(compare_models(read.rows, a, b, scoring, gate, judge), read)
    )
