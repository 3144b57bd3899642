"""`paribus.eval`."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace

import polars as pl

from paribus.api.account import Prices
from paribus.api.answer_files import each_source, paths_among
from paribus.api.answering import load_prompts
from paribus.api.calls import CallOptions, Calls
from paribus.api.eval_folder import EvalFolder
from paribus.api.evaluation import Evaluation
from paribus.api.judges import judge_options, open_judges
from paribus.api.judging import judge_settings
from paribus.api.output import Destination
from paribus.api.overwrite import earlier_output
from paribus.api.ranking import load_method, with_inputs
from paribus.errors import InputError, require_choice
from paribus.formats.judgments.read import read_judgments
from paribus.formats.slopes import write_slopes
from paribus.formats.table import PathLike, TableSource
from paribus.formats.write import check_path, protect_inputs, write_table
from paribus.models.budget import DEFAULT_CONCURRENCY
from paribus.pairwise.judging.answering import DEFAULT_MAX_TOKENS, Sampling
from paribus.pairwise.ranking.board import BOARD_COLUMNS
from paribus.pairwise.ranking.comparison import Gate, compare_models
from paribus.pairwise.ranking.leaderboard import build_leaderboard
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
    models = each_source([model])
    evaluation = Evaluation(folder, asked, models, baseline, system, sampling, revision)
    scoring = load_method(
        baseline=evaluation.baseline,
        control=control,
        method=method,
        length_scale=length_scale,
        gamed=gamed,
        slopes=slopes,
    )
    compared = _compared(evaluation, a, b) if gate.bar is not None or a or b else []
    _check_by(by, asked)
    inputs = paths_among(prompts, baseline, *models)
    _check_outputs(folder, inputs, [out, report, save_slopes], overwrite)
    with Calls(call_options) as calls:
        judges = open_judges(calls, judge, options)
        evaluation.run(calls, judges, overwrite=overwrite)
    settings = {"out_dir": os.fspath(out_dir), "system": system, "revision": revision}
    settings |= asdict(sampling) | judge_settings(judges)
    remarks += evaluation.remarks
    if dry_run:
        return calls.planned(settings, remarks)
    read = read_judgments(folder.judgment_files(), replies=report is not None)
    boards = build_leaderboard(read.rows, scoring, judge=None, by=by)
    if save_slopes is not None:
        write_slopes(boards.slopes(), save_slopes)
    ranked = with_inputs(boards.result(), read, by=by, **settings, **calls.settings())
    write_table(ranked.table, folder.leaderboard)
    result = replace(
        ranked,
        kind="eval",
        remarks=(*remarks, *calls.remarks(), *ranked.remarks),
        complete=evaluation.complete,
    )
    comparisons = [compare_models(read.rows, *two, scoring, gate) for two in compared]
    return destination.save(_with_comparisons(result, comparisons, gate))


def _compared(evaluation: Evaluation, a: str | None, b: str | None) -> list[tuple[str, str]]:
    for name in filter(None, (a, b)):
        require_choice(name, evaluation.board, "model")
    b = b or evaluation.baseline
    compared = [(name, b) for name in ([a] if a else evaluation.names) if name != b]
    if not compared:
        raise InputError(f"{b} cannot be compared with itself. Name another model with --b.")
    return compared


def _check_by(by: str | None, prompts: pl.DataFrame) -> None:
    if by is not None:
        require_choice(by, ["category"], "--by")
        if prompts["category"].is_null().all():
            raise InputError("--by category needs a `category` column in the prompts.")


def _check_outputs(
    folder: EvalFolder, inputs: list[PathLike], outputs: list[PathLike | None], overwrite: bool
) -> None:
    for path in filter(None, [folder.leaderboard, *outputs]):
        check_path(path)
    protect_inputs([*inputs, *folder.judgment_files()], *outputs)
    if not overwrite:
        columns = (*BOARD_COLUMNS, "judge", "category")
        earlier_output(folder.leaderboard, ("model", "controlled"), columns)


def _with_comparisons(result: Result, comparisons: list[Result], gate: Gate) -> Result:
    if not comparisons:
        return result
    reading = [sentence for comparison in comparisons for sentence in comparison.reading]
    passed = None
    if gate.bar is not None:
        passed = all(comparison.passed for comparison in comparisons)
        if passed and not result.complete:
            passed = False
            reading.append("The gate stays shut until a rerun has made the calls that failed.")
    table = pl.concat(comparison.table for comparison in comparisons)
    return replace(
        result,
        settings=result.settings
        | asdict(gate)
        | {"passed": passed, "comparisons": table.to_dicts()},
        details=result.details | {"comparisons": table},
        reading=(*result.reading, *reading),
        passed=passed,
    )
