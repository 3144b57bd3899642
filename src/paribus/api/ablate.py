"""`paribus.ablate`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from paribus.api.account import Prices
from paribus.api.calls import CallOptions, Calls
from paribus.api.output import Destination
from paribus.errors import InputError
from paribus.fewshot.ablation import run_study, study_settings, summarise
from paribus.fewshot.design import SMALL, USUAL, Design
from paribus.fewshot.details import sample_prompt
from paribus.fewshot.items import write_items
from paribus.fewshot.prompts import Method, Rule, Scoring
from paribus.fewshot.remarks import study_remarks
from paribus.fewshot.scoring import generating, request_batches, telling_requests
from paribus.fewshot.study import Study
from paribus.fewshot.task import build_task
from paribus.fewshot.template import DEFAULT_TEMPLATE, parse_template, unescaped
from paribus.formats.files import is_path
from paribus.formats.table import PathLike, TableSource
from paribus.formats.tasks import read_corpus, read_task
from paribus.formats.write import check_path, protect_inputs
from paribus.models.budget import DEFAULT_CONCURRENCY
from paribus.models.protocol import Model, Score
from paribus.models.spec import SERVED, parse_spec
from paribus.options import comma_list, number_list, repeated
from paribus.result import Result

LabelMap = str | Mapping[str, str]

_FIRST_REPLIES = 3


def ablate(
    train: TableSource,
    test: TableSource,
    *,
    model: str | Sequence[str],
    k: int | str | Sequence[int] | None = None,
    sets: int | None = None,
    items: int | None = None,
    variants: str | Sequence[str] | None = None,
    template: str | Sequence[str] | None = None,
    label_words: LabelMap | Sequence[LabelMap] | None = None,
    corpus: TableSource | None = None,
    seed: int = 0,
    system: str | None = None,
    examples: TableSource | None = None,
    chat_turns: bool = False,
    scoring: Scoring | None = None,
    rule: Rule = "sum",
    max_tokens: int = Method.max_tokens,
    temperature: float = 0.0,
    revision: str | None = None,
    save_items: PathLike | None = None,
    out: PathLike | None = None,
    report: PathLike | None = None,
    report_text: bool = True,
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
    r"""Find out what few-shot examples teach, by spoiling one part of them at a time.

    After Min et al. (2022), "Rethinking the role of demonstrations", and Wei et al. (2023),
    "Larger language models do in-context learning differently". Defaults in brackets apply when
    a model is served, since its calls cost money.

    Args:
        train: The pool of examples: `input` or `text`, `output` or `label`, and any `options`.
        test: The items to score, in the same form.
        model: One spec or several, such as `hf:gpt2`.
        k: Numbers of examples. Default 4 and 16 [4].
        sets: How many times the examples are drawn. Default 10 [3].
        items: The most test items to score. Default 200 [50].
        variants: Any of `zero-shot`, `gold`, `random`, `flipped`, `flipped:SHARE`, `inputs-only`,
            `labels-only`, `unrelated-inputs`, `shuffled` and `shuffled-labels`. Default: all but
            the last [the first four].
        template: One or several, such as `Review: {input}\nSentiment: {label}`.
        label_words: One map or several: `natural`, `reversed`, `unrelated`,
            `positive=great,negative=awful`, or a dict.
        corpus: Text for `unrelated-inputs`: a table, or a `.txt` file with a text a line.
        seed: Decides the examples and the items.
        system: Text that opens the prompt. It may use `{options}`, as may a template.
        examples: Your own examples, shown in order instead of any drawn from `train`.
        chat_turns: Show the examples as chat turns instead of one string.
        scoring: `direct` scores the label given the input, `channel` the input given the label,
            and `generate` reads a generated reply. Default: `direct` where the model can.
        rule: Compare labels by the `sum` of their log-probabilities, or the `mean` per token.
        max_tokens: The limit on a generated reply.
        temperature: The temperature of a generated reply.
        revision: A tag for the weights behind a served name. A new tag asks again.
        save_items: Save every prompt and prediction in this JSON Lines file.
        out: Save the table, in the format of this path's extension.
        report: Write an HTML page here.
        report_text: Embed prompts and inputs in that page.
        dry_run: Show sample prompts and count the calls, making none. This and the options after
            it are those of `paribus.api.calls.CallOptions`.

    Returns:
        A row per model, template, label words, k and variant. `details` holds the tables `sets`,
        `prompts`, `items`, `confusion` and `wordings`.
    """
    sources = {"train": train, "test": test, "examples": examples, "corpus": corpus}
    paths = {name: os.fspath(s) for name, s in sources.items() if is_path(s)}
    protect_inputs(paths.values(), out, report, save_items)
    if save_items is not None:
        _check_items_path(save_items)
    destination = Destination(out, report, report_text)
    specs = _specs(model)
    method = Method(
        scoring or "direct", rule, unescaped(system or ""), chat_turns, max_tokens, temperature
    )
    design = Design(
        templates=[parse_template(text) for text in repeated(template) or [DEFAULT_TEMPLATE]],
        label_words=_label_maps(label_words),
        ks=number_list(k, int, "--k"),
        variants=comma_list(variants),
        sets=sets,
        items=items,
        seed=seed,
        fixed=examples is not None,
        corpus=() if corpus is None else read_corpus(corpus),
    )
    study = _study(design, train, test, examples, specs)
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
    with Calls(call_options) as calls:
        models = [calls.open(spec, revision=revision, progress=False) for spec in specs]
        methods = [_method_for(calls, one, study, method, forced=bool(scoring)) for one in models]
        if dry_run:
            return _dry_run(calls, study, models, methods)
        # Letting go of each model in turn keeps one set of weights in memory.
        runs = [run_study(study, models.pop(0), method) for method in methods]
    if save_items is not None:
        write_items(runs, save_items)
    result = summarise(runs)
    settings = paths | result.settings | calls.settings()
    return destination.save(
        replace(result, settings=settings, remarks=(*result.remarks, *calls.remarks()))
    )


def _specs(model: str | Sequence[str]) -> list[str]:
    if not (specs := list(dict.fromkeys(str(parse_spec(text)) for text in repeated(model)))):
        raise InputError("No model is named. Give one, as in --model hf:gpt2.")
    return specs


def _label_maps(given: LabelMap | Sequence[LabelMap] | None) -> list[LabelMap]:
    """Named maps may share one comma list, as in `natural,reversed`."""
    return [
        one
        for entry in repeated(given)
        for one in (comma_list(entry) if isinstance(entry, str) and "=" not in entry else [entry])
    ]


def _check_items_path(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".jsonl", ".ndjson"):
        raise InputError(f"Items are saved as JSON Lines, so {path} must end in .jsonl.")
    check_path(path)


def _study(
    design: Design,
    train: TableSource,
    test: TableSource,
    examples: TableSource | None,
    specs: Sequence[str],
) -> Study:
    fields = list(dict.fromkeys(name for one in design.templates for name in one.fields))
    own = () if examples is None else read_task(examples, fields)
    task = build_task(read_task(train, fields), read_task(test, fields), own)
    served = any(parse_spec(spec).provider in SERVED for spec in specs)
    return design.study(task, SMALL if served else USUAL)


def _method_for(
    calls: Calls, model: Model, study: Study, method: Method, *, forced: bool
) -> Method:
    """The method that the model can follow, once it is known that the prompts fit."""
    scores = [request for request in telling_requests(study, method) if isinstance(request, Score)]
    can_score = bool(scores) and calls.can_score(model, scores)
    if not can_score or (not forced and _lists_no_label(calls, model, scores)):
        if scores and forced:
            raise InputError(
                f"{model.spec} cannot give the log-probabilities that {method.scoring} scoring "
                "needs for this task. Use --scoring generate."
            )
        if not model.abilities().generates:
            raise InputError(f"{model.spec} does not generate text. Leave out --scoring.")
        method = generating(method, study)
    for batch in request_batches(study, method, study.distinct_trials):
        calls.check(model, batch)
    return method


def _lists_no_label(calls: Calls, model: Model, scores: Sequence[Score]) -> bool:
    """Whether a server's first replies hold no label, as when it writes `Yes` for `yes`."""
    replies = calls.stored(model, scores[:_FIRST_REPLIES]).values() if model.served else ()
    return bool(replies) and all(len(one.censored) == len(one.logprobs) for one in replies)


def _dry_run(
    calls: Calls, study: Study, models: Sequence[Model], methods: Sequence[Method]
) -> Result:
    for model, method in zip(models, methods, strict=True):
        for batch in request_batches(study, method, study.distinct_trials):
            calls.plan(model, batch)
    samples = [sample_prompt(study, condition, methods[0]) for condition in study.trials]
    by_spec = {model.spec: method for model, method in zip(models, methods, strict=True)}
    result = calls.planned(study_settings(study, by_spec), list(study_remarks(study)))
    return replace(
        result,
        details={"prompts": pl.DataFrame(samples)},
        reading=(*_quotes(samples), *result.reading),
    )


def _quotes(samples: Sequence[dict[str, Any]]) -> list[str]:
    """One prompt a variant is enough to read; `details` has those of every condition."""
    firsts: dict[str, dict[str, Any]] = {}
    for sample in samples:
        firsts.setdefault(sample["variant"], sample)
    return [
        f"Sample prompt, {variant} (k={sample['k']}):\n{sample['prompt']}\n"
        + (f"-> {sample['continuations']}\n" if sample["continuations"] else "")
        for variant, sample in firsts.items()
    ]
