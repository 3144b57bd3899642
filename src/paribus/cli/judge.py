"""`paribus judge`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import paribus
from paribus.cli.calls import CallFlags
from paribus.cli.judging import JUDGE, OUTPUT, JudgeFlags, require_output
from paribus.cli.output import finish


def judge(
    *answers: Path,
    judge: Annotated[list[str], Parameter(json_list=False)],
    baseline: str | None = None,
    all_pairs: bool = False,
    prompts: Path | None = None,
    references: Path | None = None,
    judging: JudgeFlags = JudgeFlags(),
    orders: Annotated[Literal["both", "random"], JUDGE] = "both",
    max_tokens: Annotated[int, JUDGE] = 2048,
    temperature: Annotated[float, JUDGE] = 0.0,
    revision: Annotated[str | None, JUDGE] = None,
    seed: Annotated[int, JUDGE] = 0,
    out: Annotated[Path | None, OUTPUT] = None,
    annotations: Annotated[Path | None, OUTPUT] = None,
    overwrite: Annotated[bool, OUTPUT] = False,
    json: Annotated[bool, OUTPUT] = False,
    calls: CallFlags = CallFlags(),
) -> int:
    """Have a model judge answers against a baseline's, or against each other.

    Args:
        answers: Files or folders of answers: tables, or AlpacaEval's, Arena-Hard's or MT-Bench's.
        judge: A spec, or NAME=SPEC. Repeat it for several judges.
        baseline: A file of one model's answers, or the name of a model among ANSWERS.
        all_pairs: Judge every two models against each other.
        prompts: The prompts, for answers that give them by id alone. By default the question.jsonl
            of an Arena-Hard or MT-Bench folder.
        references: A file of answers known to be good, shown to the judge.
        orders: Show each pair in both orders, or once in a random order.
        max_tokens: The limit on a written verdict, reasoning included.
        temperature: For a written verdict.
        revision: A tag for the weights behind a served judge's name. A new tag asks again.
        seed: For random orders, and for sampling at a temperature above 0.
        out: The file for the judgments (required).
        annotations: Also save them as an AlpacaEval annotations.json.
        overwrite: Replace those files even if they hold something else.
        json: Print the rows, settings and notes as JSON.
    """
    require_output(out or annotations, calls.dry_run)
    result = paribus.judge(
        *answers,
        judge=judge,
        baseline=baseline,
        all_pairs=all_pairs,
        prompts=prompts,
        references=references,
        out=out,
        annotations=annotations,
        overwrite=overwrite,
        orders=orders,
        max_tokens=max_tokens,
        temperature=temperature,
        revision=revision,
        seed=seed,
        **judging.keywords(),
        **calls.keywords(),
    )
    return finish(result, json=json)
