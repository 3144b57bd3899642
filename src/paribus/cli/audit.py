"""`paribus audit`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import paribus
from paribus.cli.calls import CallFlags
from paribus.cli.judging import JUDGE, JudgeFlags
from paribus.cli.output import Output, finish

EXPERIMENTS = Parameter(group="Experiments")


def audit(
    paths: list[Path],
    /,
    *,
    human: Path | None = None,
    baseline: str | None = None,
    control: str | None = None,
    judge: Annotated[str | None, EXPERIMENTS] = None,
    probes: Annotated[str | None, EXPERIMENTS] = None,
    sample: Annotated[int, EXPERIMENTS] = 200,
    seed: Annotated[int, EXPERIMENTS] = 0,
    rewriter: Annotated[str | None, EXPERIMENTS] = None,
    max_gain: Annotated[float | None, EXPERIMENTS] = None,
    save_slopes: Annotated[Path | None, EXPERIMENTS] = None,
    judging: JudgeFlags = JudgeFlags(),
    max_tokens: Annotated[int, JUDGE] = 2048,
    temperature: Annotated[float, JUDGE] = 0.0,
    revision: Annotated[str | None, JUDGE] = None,
    calls: CallFlags = CallFlags(),
    output: Output = Output(),
) -> int:
    """Audit a judge: from its verdicts alone, against people, or by trying to game it.

    Args:
        paths: Files or folders of judgments. Experiments need their prompts and answers.
        human: A file of people's votes on the same pairs.
        baseline: The model that win rates are measured against.
        control: What a ranking would hold equal: length (the default), length,markdown or none.
        judge: The judge to experiment on, as a spec or NAME=SPEC. Without it, no call is made.
        probes: A comma list from swap, pad:FACTOR, markdown, confident, truncate, empty, constant
            and off-topic. By default all, with padding to 1.5, 2 and 3 times the length.
        sample: How many pairs to experiment on.
        seed: Picks the sample.
        rewriter: A model that writes the padded and the confident answers.
        max_gain: Exit with 1 unless gains above this many points are ruled out.
        save_slopes: Save the experimental slopes, for rank --slopes.
        max_tokens: The limit on a written verdict, reasoning included.
        temperature: For a written verdict.
        revision: A tag for the weights behind a served judge's name. A new tag asks again.
    """
    result = paribus.audit(
        paths,
        human=human,
        baseline=baseline,
        control=control,
        judge=judge,
        probes=probes,
        sample=sample,
        seed=seed,
        rewriter=rewriter,
        max_gain=max_gain,
        save_slopes=save_slopes,
        max_tokens=max_tokens,
        temperature=temperature,
        revision=revision,
        **judging.keywords(),
        **calls.keywords(),
        **output.files(),
    )
    return finish(result, json=output.json)
