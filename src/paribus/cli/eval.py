"""`paribus eval`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import paribus
from paribus.cli.calls import CallFlags
from paribus.cli.judging import JUDGE, OUTPUT, AnswerFlags, JudgeFlags
from paribus.cli.output import Output, finish
from paribus.cli.ranking import GateFlags, ScoringFlags

_SCORING = Parameter(group="Scoring")
_GATE = Parameter(group="Gate")


def eval(
    prompts: Path,
    /,
    *,
    model: Annotated[list[str], Parameter(consume_multiple=True, json_list=False)],
    baseline: str,
    judge: Annotated[list[str], Parameter(json_list=False)],
    out_dir: Path,
    answers: AnswerFlags = AnswerFlags(),
    judging: JudgeFlags = JudgeFlags(),
    orders: Annotated[Literal["both", "random"], JUDGE] = "both",
    judge_max_tokens: Annotated[int, JUDGE] = 2048,
    scoring: ScoringFlags = ScoringFlags(),
    by: Annotated[Literal["category"] | None, _SCORING] = None,
    save_slopes: Annotated[Path | None, _SCORING] = None,
    gate: GateFlags = GateFlags(),
    a: Annotated[str | None, _GATE, Parameter(name="--a")] = None,
    b: Annotated[str | None, _GATE, Parameter(name="--b")] = None,
    calls: CallFlags = CallFlags(),
    overwrite: Annotated[bool, OUTPUT] = False,
    output: Output = Output(),
) -> int:
    """Answer prompts, judge the answers against a baseline's, and rank the models.

    Args:
        prompts: A prompts table, or AlpacaEval's, Arena-Hard's or MT-Bench's questions.
        model: SPEC, NAME=SPEC or a file of answers. Give one or several.
        baseline: The same, for the model that the others are judged against.
        judge: SPEC or NAME=SPEC. Repeat it for several judges.
        out_dir: Keeps each model's answers and judgments, so that a later run adds to the board.
        orders: Show each pair in both orders, or once in a random order.
        judge_max_tokens: The limit on a written verdict, reasoning included.
        by: Give a board for each category.
        save_slopes: Save the judge's slopes, for --slopes.
        a: The model that the gate applies to. By default, each model of this run.
        b: The model on the board that it is compared with. By default the baseline.
        overwrite: Replace the files of a model in this run even if they were made otherwise.
    """
    result = paribus.eval(
        prompts,
        model=model,
        baseline=baseline,
        judge=judge,
        out_dir=out_dir,
        overwrite=overwrite,
        orders=orders,
        judge_max_tokens=judge_max_tokens,
        by=by,
        save_slopes=save_slopes,
        a=a,
        b=b,
        **answers.keywords(),
        **judging.keywords(),
        **scoring.keywords(),
        **gate.keywords(),
        **calls.keywords(),
        **output.files(),
    )
    return finish(result, json=output.json)
