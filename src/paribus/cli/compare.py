"""`paribus compare`."""

from pathlib import Path

import paribus
from paribus.cli.output import Output, finish
from paribus.cli.ranking import GateFlags, ScoringFlags


def compare(
    paths: list[Path],
    /,
    *,
    a: str,
    b: str,
    baseline: str | None = None,
    judge: str | None = None,
    gate: GateFlags = GateFlags(),
    seed: int = 0,
    scoring: ScoringFlags = ScoringFlags(),
    output: Output = Output(),
) -> int:
    """Compare two models, and gate a release on the difference.

    A gate also fails if the candidate gives a constant answer, or if failed verdicts could
    reverse it.

    Args:
        paths: Files or folders of judgments.
        a: The candidate.
        b: The model to compare it with. Either may be the baseline.
        baseline: The model that win rates are measured against.
        judge: Use only this judge's verdicts. By default each judge gets a row.
        seed: Accepted as by every command. Nothing here is random.
    """
    result = paribus.compare(
        paths,
        a=a,
        b=b,
        baseline=baseline,
        judge=judge,
        **gate.keywords(),
        seed=seed,
        **scoring.keywords(),
        **output.files(),
    )
    return finish(result, json=output.json)
