"""Putting a study's trials to a model."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

from paribus.errors import InputError
from paribus.fewshot.outcome import INVALID, Outcome
from paribus.fewshot.parsing import parse_label
from paribus.fewshot.prompts import Method, prompters
from paribus.fewshot.study import Study, Trial
from paribus.fewshot.variants import GOLD
from paribus.models.protocol import Model, Reply, Request
from paribus.progress import tracked

DEFAULT_INSTRUCTION = "Reply with exactly one of these and nothing else: {options}"

# Enough for a model to share prefixes and keep a server busy, and little to hold in memory.
_REQUESTS_AT_ONCE = 4_096


def generating(method: Method, study: Study) -> Method:
    """The method for a model that answers in text, which must be told the options."""
    if "{options}" in method.system or all(t.shows_options for t in study.templates):
        return replace(method, scoring="generate")
    if method.system and not study.task.classes:
        raise InputError(
            "A model that answers in text must see each row's options. "
            "Put {options} in --template or --system."
        )
    return replace(method, scoring="generate", system=method.system or DEFAULT_INSTRUCTION)


def telling_requests(study: Study, method: Method) -> list[Request]:
    """Requests that show whether a model can score them all: a trial for each wording.

    It is the one most likely to be answered with a label: gold, at the largest k.
    """
    best_last = sorted(study.trials, key=lambda one: (one.variant == GOLD, one.k))
    by_wording = {(one.template, one.words): study.trials[one][0] for one in best_last}
    firsts = (next(request_batches(study, method, [trial])) for trial in by_wording.values())
    return [request for batch in firsts for request in batch]


def request_batches(
    study: Study, method: Method, trials: Sequence[Trial]
) -> Iterator[list[Request]]:
    """The trials' requests in order, made as they are needed."""
    items = range(len(study.task.items))
    requests = (
        request
        for trial, prompter in prompters(study.task, trials, method).items()
        for request in prompter.requests(trial, items)
    )
    while batch := list(islice(requests, _REQUESTS_AT_ONCE)):
        yield batch


def run_trials(model: Model, study: Study, method: Method) -> dict[Trial, Outcome]:
    """Ask the model about every item of every distinct trial."""
    task, trials = study.task, study.distinct_trials
    # Where each of a trial's requests belongs: its item, and the first option that it scores.
    places = [
        (at, option)
        for at, item in enumerate(task.items)
        for option in range(len(item.options) if method.scoring == "channel" else 1)
    ]
    outcomes = [Outcome(task, method) for _ in trials]
    with closing(_replies(model, request_batches(study, method, trials))) as replies:
        for number, reply in tracked(replies, len(trials) * len(places), model.spec):
            at, place = divmod(number, len(places))
            item, option = places[place]
            if reply.error is not None:
                outcomes[at].failed[item] = True
            elif method.scoring == "generate":
                words = trials[at].words.words or task.items[item].options
                found = parse_label(reply.text, words, trials[at].template.cue[-1])
                outcomes[at].add_text(item, reply, INVALID if found is None else found)
            else:
                outcomes[at].add_scores(item, option, reply)
    return dict(zip(trials, outcomes, strict=True))


def _replies(
    model: Model, batches: Iterator[list[Request]]
) -> Generator[tuple[int, Reply], None, None]:
    done = 0
    for batch in batches:
        with closing(model.run(batch)) as replies:
            for position, reply in replies:
                yield done + position, reply
        done += len(batch)
