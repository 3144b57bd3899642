"""The flags shared by the commands that generate answers or call a judge."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from paribus.cli.flags import Flags
from paribus.errors import InputError

JUDGE = Parameter(group="Judge")
OUTPUT = Parameter(group="Output")


@Parameter(name="*", group="Answers")
@dataclass(frozen=True)
class AnswerFlags(Flags):
    """How answers are generated.

    Args:
        system: A system prompt.
        max_tokens: The limit on an answer. One that reaches it is marked as cut off.
        temperature: 0 takes the likeliest token.
        seed: For sampling at a temperature above 0.
        revision: A tag for the weights behind a served name. Answers are then reused for any
            output, until the tag changes.
    """

    system: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    max_tokens: int = 2048
    temperature: float = 0.0
    seed: int = 0
    revision: str | None = None


@Parameter(name="*", group="Judge")
@dataclass(frozen=True)
class JudgeFlags(Flags):
    """How the judge is asked.

    Args:
        verdicts: Soft scores from log-probabilities, or a written verdict. auto takes
            log-probabilities where the judge gives them.
        judge_template: A file with your own judge prompt, using {prompt}, {answer_a} and
            {answer_b}, or AlpacaEval's or Arena-Hard's placeholders.
        judge_system: A file with a system prompt for the judge.
        labels: FIRST,SECOND or FIRST,SECOND,TIE: what your template asks the judge to reply.
        thinking: Whether `<think>` reasoning in answers counts, for judge and length alike.
    """

    verdicts: Literal["auto", "logprobs", "text"] = "auto"
    judge_template: Path | None = None
    judge_system: Path | None = None
    labels: str | None = None
    thinking: Literal["strip", "keep"] = "strip"


def require_output(path: Path | None, dry_run: bool) -> None:
    """Only a dry run may go without a place for its results."""
    if path is None and not dry_run:
        raise InputError("Say where to save the results, with --out FILE.")
