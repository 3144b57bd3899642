"""`paribus.judge`."""

from collections.abc import Sequence

import polars as pl

from paribus.api.account import Prices
from paribus.api.calls import CallOptions, Calls
from paribus.api.judging.answer_files import gather_answers, load_answers
from paribus.api.judging.judges import (
    judge_options,
    judge_remarks,
    judge_settings,
    open_judges,
    plan_remarks,
)
from paribus.api.judging.verdict_files import Judging, announce
from paribus.errors import InputError
from paribus.formats.prompts import read_prompts
from paribus.formats.table import PathLike, TableSource, each_source
from paribus.formats.write import protect_inputs
from paribus.models.budget import DEFAULT_CONCURRENCY
from paribus.pairwise.judging.answering import DEFAULT_MAX_TOKENS, Sampling
from paribus.pairwise.judging.matching import describe_matches, pair_up, with_references
from paribus.pairwise.judging.tally import describe, is_complete, summarise
from paribus.phrases import counted
from paribus.result import Result


def judge(
    *answers: TableSource | Sequence[TableSource],
    judge: str | Sequence[str],
    baseline: TableSource | None = None,
    all_pairs: bool = False,
    prompts: TableSource | None = None,
    references: TableSource | None = None,
    out: PathLike | None = None,
    annotations: PathLike | None = None,
    overwrite: bool = False,
    verdicts: str = "auto",
    judge_template: PathLike | None = None,
    judge_system: PathLike | None = None,
    labels: str | Sequence[str] | None = None,
    thinking: str = "strip",
    orders: str = "both",
    max_tokens: int = DEFAULT_MAX_TOKENS,
    temperature: float = 0.0,
    revision: str | None = None,
    seed: int = 0,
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
    """Have a model judge answers against a baseline's, or against each other.

    Args:
        answers: Files, folders or frames of answers, in any known format.
        judge: `[NAME=]SPEC`, or a list of several. Each judges every pair.
        baseline: One model's answers, or the name of a model among `answers`.
        all_pairs: Judge every two models against each other. `baseline` is then optional.
        prompts: The prompts, for answers that give them by id alone. By default the
            `question.jsonl` of an Arena-Hard or MT-Bench folder.
        references: Answers known to be good, shown to the judge.
        out: Where to save the judgments.
        annotations: Also save them as an AlpacaEval `annotations.json`.
        overwrite: Replace those files even if they hold something else.
        verdicts: `logprobs` for soft scores, `text` for a written verdict, or `auto`.
        judge_template: A file with your own judge prompt.
        judge_system: A file with a system prompt for the judge.
        labels: What the template asks for: the first answer's label, the second's, and any tie's.
        thinking: `strip` or `keep` inline reasoning in answers, for judge and length alike.
        orders: `both`, or `random` to show each pair once.
        max_tokens: The limit on a written verdict, reasoning included.
        temperature: For a written verdict.
        revision: A tag for the weights behind a served judge's name. A new tag asks again.
        seed: For random orders, and for sampling at a temperature above 0.

    The options from `dry_run` on are those of `paribus.api.calls.CallOptions`.

    Returns:
        The judgments: a row per judge, pair and order. `details` has a `summary` of each two
        models, and the counts of `matches` between their prompts.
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
    options = judge_options(
        verdicts=verdicts,
        judge_template=judge_template,
        judge_system=judge_system,
        labels=labels,
        thinking=thinking,
        orders=orders,
        sampling=Sampling(max_tokens, temperature, seed),
    )
    if baseline is None and not all_pairs:
        raise InputError("Say what to judge against: --baseline ANSWERS, or --all-pairs.")
    sources = each_source(answers)
    inputs = [*sources, baseline, prompts, references, judge_template, judge_system]
    protect_inputs(inputs, out, annotations)
    known = None if prompts is None else read_prompts(prompts)
    gathered, base, remarks = gather_answers(sources, baseline, known)
    if references is not None:
        gathered = with_references(gathered, load_answers(references, known, "reference"))
    pairs, tally = pair_up(gathered, None if all_pairs else base)
    mismatches = describe_matches(tally)
    if not dry_run:
        announce(mismatches)
    remarks += mismatches or [f"{counted(pairs.height, 'pair')} matched, 0 missing, 0 duplicates."]
    with Calls(call_options) as calls:
        judges = open_judges(calls, judge, options, revision)
        job = Judging(pairs, judges, out, annotations)
        job.check(overwrite=overwrite)
        if dry_run:
            job.plan(calls)
            remarks += [*judge_remarks(judges, pairs), *plan_remarks(judges)]
            return calls.planned({"baseline": base} | judge_settings(judges), remarks)
        judgments = job.run()
    return Result(
        "judge",
        judgments,
        {"baseline": base} | judge_settings(judges) | calls.settings(),
        details={"summary": summarise(judgments), "matches": tally},
        remarks=(*remarks, *describe(judgments), *judge_remarks(judges, pairs), *calls.remarks()),
        reading=_reading(judgments, out),
        complete=is_complete(judgments),
    )


def _reading(judgments: pl.DataFrame, out: PathLike | None) -> tuple[str, ...]:
    if out is None:
        return ()
    return (
        f"Saved {counted(judgments.height, 'judgment')} in {out}. "
        "`paribus rank` on that file gives win rates with style held equal.",
    )
