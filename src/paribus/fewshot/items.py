"""Every prompt and reply of a study, as JSON Lines."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from paribus.fewshot.analysis import Cell, Run
from paribus.fewshot.outcome import Outcome
from paribus.fewshot.prompts import Prompter
from paribus.formats.table import PathLike
from paribus.formats.write import replacing
from paribus.models.protocol import Score


def write_items(runs: Sequence[Run], path: PathLike) -> None:
    """Write a line per condition, set and item. Prompts are rendered again, not kept."""
    encoder = msgspec.json.Encoder()
    with replacing(path) as scratch, scratch.open("wb") as file:
        for run in runs:
            for cell in run.cells:
                file.writelines(encoder.encode(line) + b"\n" for line in _lines(cell))


def _lines(cell: Cell) -> Iterator[dict[str, Any]]:
    study, method, columns = cell.run.study, cell.run.method, cell.columns()
    prompter = Prompter(study.task, cell.condition.template, cell.condition.words, method)
    for number, trial in enumerate(study.trials[cell.condition]):
        outcome = cell.run.outcomes[trial]
        requests = prompter.requests(trial, range(len(study.task.items)))
        for at, item in enumerate(study.task.items):
            words, truth = prompter.words(item), study.task.truth[at]
            if method.scoring == "channel":
                request = [next(requests) for _ in words][truth]
            else:
                request = next(requests)
            yield {
                **columns,
                "set": number,
                "item": at,
                "prompt": request.prompt,
                "continuations": request.continuations if isinstance(request, Score) else None,
                "class": item.label,
                "label": words[truth],
                **_reply(outcome, at, words),
            }


def _reply(outcome: Outcome, item: int, words: Sequence[str]) -> dict[str, Any]:
    predicted, failed = outcome.predicted[item], bool(outcome.failed[item])
    logprobs = dict(zip(words, outcome.logprobs[item].tolist(), strict=False))
    return {
        "predicted": words[predicted] if predicted >= 0 else None,
        "logprobs": None if failed else logprobs or None,
        "censored": [word for word, out in zip(words, outcome.censored[item], strict=False) if out],
        "reply": outcome.texts.get(item),
        "failed": failed,
    }
