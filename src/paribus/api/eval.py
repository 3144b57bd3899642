"""`paribus.eval`."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace

from paribus.api.account import Prices
from paribus.api.calls import CallOptions, Calls
from paribus.api.judging.answering import load_prompts
from paribus.api.judging.board import EvalBoard, to_compare
from paribus.api.judging.evaluation import Evaluation
from paribus.api.judging.folder import EvalFolder
from paribus.api.judging.judges import judge_options, judge_settings, open_judges
from paribus.api.output import Destination
from paribus.api.ranking import load_method
from paribus.formats.table import PathLike, TableSource, each_source
from paribus.formats.write import protect_inputs
from paribus.models.budget import DEFAULT_CONCURRENCY
from paribus.pairwise.judging.answering import DEFAULT_MAX_TOKENS, Sampling
from paribus.pairwise.ranking.gate import Gate
from paribus.result import Result


def eval(
    prompts: TableSource,
    *,
    model: TableSource | Sequence[TableSource],
    baseline: TableSource,
    judge: str | Sequence[str],
    out_dir: PathLike,
    overwrite: bool = False,
    system: str | None = None,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    temperature: float = 0.0,
    seed: int = 0,
    revision: str | None = None,
    verdicts: str = "auto",
    judge_template: PathLike | None = None,
    judge_system: PathLike | None = None,
    labels: str | Sequence[str] | None = None,
    thinking: str = "strip",
    orders: str = "both",
    judge_max_tokens: int = DEFAULT_MAX_TOKENS,
    control: str | Sequence[str] | None = None,
    method: str = "shared",
    length_scale: float | None = None,
    gamed: TableSource | None = None,
    slopes: PathLike | None = None,
    by: str | None = None,
    save_slopes: PathLike | None = None,
    require_better: bool = False,
    max_drop: float | None = None,
    a: str | None = None,
    b: str | None = None,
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
    """Answer prompts, judge the answers against a baseline's, and rank the models.

    Args:
        prompts: A prompts table, or AlpacaEval's, Arena-Hard's or MT-Bench's questions.
        model: `[NAME=]SPEC`, answers that you already have, or a list of either.
        baseline: The same, for the one model that the others are judged against.
        judge: `[NAME=]SPEC`, or a list of several.
        out_dir: Keeps each model's answers and judgments. Models from earlier runs stay on the
            board, so later runs must use the same prompts, baseline and judge.
        overwrite: Replace the files of a model in this run even if they were made otherwise.
        judge_max_tokens: The limit on a written verdict, reasoning included.
        a: The model that a gate applies to. By default, each model of this run.
        b: The model that it is compared with. By default the baseline.

    The options from `system` to `revision` are those of `generate`; from `verdicts` to `orders`,
    those of `judge`; from `control` to `save_slopes`, and from `out` on, those of `rank`.
    `require_better` and `max_drop` are the gates of `compare`. The options from `dry_run` to
    `cluster` are those of `paribus.api.calls.CallOptions`.

    Returns:
        What `rank` returns. With a gate, `a` or `b`, the detail `comparisons` has `compare`'s rows.
    """
    destination, gate = Destination(out, report, report_text), Gate(require_better, max_drop)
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
        sampling=Sampling(judge_max_tokens, 0.0, seed),
    )
    sampling, folder = Sampling(max_tokens, temperature, seed), EvalFolder(out_dir)
    asked, remarks = load_prompts(prompts)
    evaluation = Evaluation(
        folder, asked, each_source([model]), baseline, system, sampling, revision
    )
    scoring = load_method(
        baseline=evaluation.baseline,
        control=control,
        method=method,
        length_scale=length_scale,
        gamed=gamed,
        slopes=slopes,
    )
    board = EvalBoard(folder, scoring, by, save_slopes, gate, to_compare(evaluation, gate, a, b))
    inputs = [prompts, judge_template, judge_system, slopes, gamed, *evaluation.sources]
    protect_inputs([*inputs, *folder.judgment_files()], out, report, save_slopes)
    with Calls(call_options) as calls:
        judges = open_judges(calls, judge, options)
        board.check(asked, [one.name for one in judges], overwrite=overwrite)
        evaluation.run(calls, judges, overwrite=overwrite)
    settings = {"out_dir": os.fspath(out_dir), "system": system, "revision": revision}
    settings |= asdict(sampling) | judge_settings(judges)
    remarks += evaluation.remarks
    if dry_run:
        return calls.planned(settings, remarks)
    ranked = board.rank(complete=evaluation.complete, replies=report is not None)
    return destination.save(
        replace(
            ranked,
            settings=ranked.settings | settings | calls.settings(),
            remarks=(*remarks, *calls.remarks(), *ranked.remarks),
        )
    )
