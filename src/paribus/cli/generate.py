"""`paribus generate`."""

from pathlib import Path
from typing import Annotated

import paribus
from paribus.cli.calls import CallFlags
from paribus.cli.judging import OUTPUT, AnswerFlags, require_output
from paribus.cli.output import finish


def generate(
    prompts: Path,
    /,
    *,
    model: str,
    name: str | None = None,
    answers: AnswerFlags = AnswerFlags(),
    out: Annotated[Path | None, OUTPUT] = None,
    overwrite: Annotated[bool, OUTPUT] = False,
    json: Annotated[bool, OUTPUT] = False,
    calls: CallFlags = CallFlags(),
) -> int:
    """Answer prompts with a model.

    Args:
        prompts: A prompts table, or AlpacaEval's, Arena-Hard's or MT-Bench's questions.
        model: A spec, such as hf:NAME_OR_FOLDER, openai:NAME or openai:NAME@URL.
        name: What the answers call the model. By default its name in the spec.
        out: The file for the answers (required). A rerun asks only for those that it lacks.
        overwrite: Replace that file even if it holds something else.
        json: Print the rows, settings and notes as JSON.
    """
    require_output(out, calls.dry_run)
    result = paribus.generate(
        prompts,
        model=model,
        name=name,
        out=out,
        overwrite=overwrite,
        **answers.keywords(),
        **calls.keywords(),
    )
    return finish(result, json=json)
