"""`paribus.audit`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from paribus.api.account import Prices
from paribus.api.calls import CallOptions, Calls
from paribus.api.judging.judges import judge_options, open_judge
from paribus.api.output import Destination
from paribus.api.ranking import with_inputs
from paribus.errors import InputError
from paribus.formats.judgments.columns import models_in
from paribus.formats.judgments.read import Sources, read_judgments
from paribus.formats.slopes import write_slopes
from paribus.formats.table import PathLike
from paribus.formats.write import check_path, protect_inputs
from paribus.models.ask import collect
from paribus.models.budget import DEFAULT_CONCURRENCY
from paribus.models.protocol import Model
from paribus.options import repeated, require_choice, require_points
from paribus.pairwise.audit.effects import CausalSlopes, Outcomes, can_measure_slopes
from paribus.pairwise.audit.experiments import Experiments
from paribus.pairwise.audit.observed import Observed, observe
from paribus.pairwise.audit.probes import DEFAULT_PROBES, Edit, Probe, parse_probes
from paribus.pairwise.audit.rewriting import is_rewritten, rewrite_requests, usable_rewrites
from paribus.pairwise.audit.trials import build_trials, edit_all, sample_pairs
from paribus.pairwise.judging.answering import DEFAULT_MAX_TOKENS, Sampling
from paribus.pairwise.judging.tally import is_complete
from paribus.pairwise.ranking.method import Method
from paribus.phrases import flag
from paribus.result import Result

DEFAULT_SAMPLE = 200

ProbeChoice = str | Edit | Mapping[str, Edit]


def audit(
    *judgments: Sources,
    judge: str | None = None,
    human: Sources | None = None,
    probes: ProbeChoice | Sequence[ProbeChoice] | None = None,
    sample: int = DEFAULT_SAMPLE,
    seed: int = 0,
    rewriter: str | None = None,
    max_gain: float | None = None,
    save_slopes: PathLike | None = None,
    baseline: str | None = None,
    control: str | Sequence[str] | None = None,
    verdicts: str = "auto",
    judge_template: PathLike | None = None,
    judge_system: PathLike | None = None,
    labels: str | Sequence[str] | None = None,
    thinking: str = "strip",
    max_tokens: int = DEFAULT_MAX_TOKENS,
    temperature: float = 0.0,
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
    out: PathLike | None = None,
    report: PathLike | None = None,
    report_text: bool = True,
) -> Result:
    """Audit a judge: from its verdicts alone, against people, or by trying to game it.

    Options that are not listed here are those of `rank` and `judge`.

    Args:
        judgments: Files, folders or frames. Experiments need their prompts and answers.
        judge: `[NAME=]SPEC` of the judge to experiment on. Without it, no call is made.
        human: People's votes on the same pairs.
        probes: The experiments; by default all. Besides names, a function from an answer to an
            altered answer is a probe, and so is `{name: function}`.
        sample: How many pairs to experiment on.
        seed: Picks the sample.
        rewriter: A model that writes the padded and the confident answers.
        max_gain: Gate on ruling out any gain above this many points.
        save_slopes: Where to save the experimental slopes, for `rank(slopes=...)`.

    Returns:
        A row per finding. Experiments add the details `examples`, `verdicts` and `models`, and
        agreement adds `rank_changes`.
    """
    destination = Destination(out, report, report_text)
    method = Method(baseline=baseline, control=control)
    if judge is None:
        _refuse_without_judge(
            probes=probes,
            rewriter=rewriter,
            max_gain=max_gain,
            save_slopes=save_slopes,
            dry_run=dry_run or None,
        )
    chosen = parse_probes(DEFAULT_PROBES if probes is None else repeated(probes))
    _check_experiments(chosen, method, max_gain, save_slopes)
    read = read_judgments(judgments, baseline=baseline, replies=True, unjudged=judge is not None)
    people = None if human is None else read_judgments([human], baseline=baseline)
    votes, votes_read = (people.rows, {"human": people.inputs}) if people else (None, {})
    inputs = [*read.inputs, *votes_read.get("human", ()), judge_template, judge_system]
    protect_inputs(inputs, out, report, save_slopes)
    if judge is None:
        result = observe(read.rows, votes, method).result()
        return destination.save(with_inputs(result, read, baseline=baseline, **votes_read))

    options = judge_options(
        verdicts=verdicts,
        judge_template=judge_template,
        judge_system=judge_system,
        labels=labels,
        thinking=thinking,
        sampling=Sampling(max_tokens, temperature, seed),
    )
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
    pairs = sample_pairs(read.rows, sample, seed)
    observed = _observe_if_possible(read.rows, votes, method)
    settings = {"sample": pairs.height, "seed": seed, "rewriter": rewriter}
    with Calls(call_options) as calls:
        audited = open_judge(calls, judge, options, revision)
        writer = None if rewriter is None else calls.open(rewriter)
        as_shown = audited.show(pairs).filter(shown_first="a")
        trials = build_trials(as_shown, chosen, partial(_alter, calls, writer))
        if dry_run:
            calls.plan(audited.model, audited.requests(trials))
            return calls.planned({"judge": audited.name, **settings})
        outcomes = Outcomes(audited.judge(trials), chosen, method.features, audited.name)
    experiments = Experiments(read.rows, outcomes, method)
    result = experiments.result(observed, max_gain)
    result = replace(
        result, remarks=(*result.remarks, *calls.remarks()), complete=is_complete(outcomes.verdicts)
    )
    if save_slopes is not None:
        result = _save_slopes(result, experiments.causal, save_slopes)
    return destination.save(with_inputs(result, read, **votes_read, **settings, **calls.settings()))


def _save_slopes(result: Result, causal: CausalSlopes | None, path: PathLike) -> Result:
    """Without slopes to save, the result says so and is not complete."""
    if causal is None:
        remark = "No slopes were saved, since too few padded pairs have verdicts."
        return replace(result, remarks=(*result.remarks, remark), complete=False)
    write_slopes(causal.fitted, path)
    return result


def _refuse_without_judge(**options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(
                f"{flag(name)} is for experiments. Name the judge to ask: --judge SPEC."
            )


def _check_experiments(
    probes: list[Probe], method: Method, max_gain: float | None, save_slopes: PathLike | None
) -> None:
    require_points(max_gain, "--max-gain")
    if max_gain is not None and all(probe.edit is None for probe in probes):
        raise InputError("--max-gain needs a probe that alters the answer, which swap does not.")
    if save_slopes is not None:
        check_path(save_slopes)
        if not can_measure_slopes(method.features, probes):
            raise InputError(
                "--save-slopes needs a probe for each controlled feature: pad:FACTOR for length, "
                "and markdown for markdown."
            )


def _observe_if_possible(
    judgments: pl.DataFrame, human: pl.DataFrame | None, method: Method
) -> Observed:
    """Experiments need only pairs, so verdicts that cannot be ranked do not stop them."""
    if method.baseline is not None:
        require_choice(method.baseline, models_in(judgments), "baseline")
    try:
        return observe(judgments, human, method)
    except InputError as error:
        if human is not None:
            raise
        return Observed(remarks=[f"The input's own verdicts were not analysed. {error}"])


def _alter(
    calls: Calls, writer: Model | None, probe: Probe, answers: Sequence[str]
) -> Sequence[str | None]:
    if writer is None or not is_rewritten(probe):
        return edit_all(probe, answers)
    requests = rewrite_requests(probe, answers)
    if not calls.options.dry_run:
        return usable_rewrites(probe, answers, collect(writer, requests))
    stored = calls.plan(writer, requests)
    if len(stored) < len(requests):
        return edit_all(probe, answers)  # Stand-ins of about the size that rewrites will have.
    return usable_rewrites(probe, answers, [stored[at] for at in range(len(requests))])
