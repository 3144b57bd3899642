"""`paribus.generate`."""

from dataclasses import asdict

import polars as pl

from paribus.api.account import Prices
from paribus.api.calls import CallOptions, Calls
from paribus.api.judging.answering import Answering, load_prompts
from paribus.api.judging.names import split_name
from paribus.formats.answers import as_saved
from paribus.formats.table import PathLike, TableSource
from paribus.formats.write import protect_inputs
from paribus.models.budget import DEFAULT_CONCURRENCY
from paribus.models.spec import parse_spec
from paribus.pairwise.judging.answering import DEFAULT_MAX_TOKENS, Sampling
from paribus.phrases import counted
from paribus.result import Result


def generate(
    prompts: TableSource,
    *,
    model: str,
    name: str | None = None,
    system: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    temperature: float = 0.0,
    seed: int = 0,
    revision: str | None = None,
    dry_run: bool = False,
    max_calls: int | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    fresh: bool = False,
    timeout: float | None = None,
    price: Prices | None = None,
    device: str = "auto",
    dtype: str = "float32",
    cluster: str | None = None,
) -> Result:
    """Answer prompts with a model.

    Args:
        prompts: A prompts table, or AlpacaEval's, Arena-Hard's or MT-Bench's questions.
        model: A spec, such as `hf:HuggingFaceTB/SmolLM2-135M-Instruct` or `openai:NAME`.
        name: What the answers call the model. By default its name in the spec.
        system: A system prompt.
        out: Where to save the answers. A rerun keeps those that it holds and asks for the rest.
        overwrite: Replace `out` even if it holds something else.
        max_tokens: The limit on an answer. One that reaches it is marked as cut off.
        temperature: 0 takes the likeliest token.
        seed: For sampling at a temperature above 0.
        revision: A tag for the weights behind a served name. Answers are then reused for any
            `out`, until the tag changes.

    The options from `dry_run` on are those of `paribus.api.calls.CallOptions`.

    Returns:
        The answers: a row per prompt and turn, with `model`, `answer` and `stop_reason`.
    """
    call_options = CallOptions(
        dry_run=dry_run,
        max_calls=max_calls,
        concurrency=concurrency,
        fresh=fresh,
        revision=revision,
        timeout=timeout,
        price=price,
        device=device,
        dtype=dtype,
        cluster=cluster,
    )
    sampling = Sampling(max_tokens, temperature, seed)
    given_name, spec = split_name(model)
    name = (name or "").strip() or given_name or parse_spec(spec).name
    protect_inputs([prompts], out)
    asked, remarks = load_prompts(prompts)
    job = Answering(spec, name, asked, system, sampling, revision, out, remarks)
    settings = {
        "model": str(parse_spec(spec)),
        "name": name,
        "system": system,
        "revision": revision,
    }
    settings |= asdict(sampling)
    with Calls(call_options) as calls:
        rows = job.prepare(calls, overwrite=overwrite, fresh=fresh)
        if dry_run:
            job.plan(calls, rows)
            return calls.planned(settings, job.remarks)
        answers = job.run(calls, rows)
    saved = f", saved in {out}" if out is not None else ""
    return Result(
        "generate",
        as_saved(answers),
        settings | calls.settings(),
        details={"summary": _summary(answers, asked.height)},
        remarks=(*job.remarks, *calls.remarks()),
        reading=(f"{counted(answers.height, 'answer')} from {name}{saved}.",),
        complete=answers.height == asked.height,
    )


def _summary(answers: pl.DataFrame, asked: int) -> pl.DataFrame:
    return answers.group_by("model").agg(
        answers=pl.len(),
        failed=asked - pl.len(),
        cut_off=(pl.col("stop_reason") == "length").sum(),
        mean_length=pl.col("answer").str.len_chars().mean(),
    )
