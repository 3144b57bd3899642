"""`paribus.lab`."""

import inspect
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any

from paribus.api.output import Destination
from paribus.errors import InputError
from paribus.formats.table import PathLike
from paribus.options import number_list, require_choice, require_range
from paribus.phrases import flag
from paribus.result import Result

EXPERIMENTS = ("length", "gaming", "demos", "label-words", "scale")


def lab(
    experiment: str,
    *,
    seed: int = 0,
    prompts: int | None = None,
    bias: float | None = None,
    shape: str | None = None,
    markdown_bias: float | None = None,
    runs: int | None = None,
    k: int | str | Sequence[int] | None = None,
    sets: int | None = None,
    items: int | None = None,
    remapped: float | None = None,
    prior: str | Sequence[float] | None = None,
    context: str | Sequence[float] | None = None,
    out: PathLike | None = None,
    report: PathLike | None = None,
    report_text: bool = True,
) -> Result:
    """Run `rank` or `ablate` in a world where the truth is known.

    Each knob belongs to the experiments in brackets, and is an error with any other.

    Args:
        experiment: `length`, `gaming`, `demos`, `label-words` or `scale`.
        seed: Decides the simulated judgments, or the examples and the items.
        prompts: How many each model answers [length, gaming].
        bias: The judge's taste for length, in log-odds [length, gaming].
        shape: The form of that taste: `tanh`, `log`, `sign` or `linear` [length].
        markdown_bias: The second judge's taste for list items [gaming].
        runs: How many draws each row is the mean of [gaming].
        k: The number of examples [demos, scale], or several [label-words].
        sets: How many times the examples are drawn [demos, label-words, scale].
        items: The number of test items [demos, label-words, scale].
        remapped: The share of relabelled pages that `mini:bursty` trains on [demos, label-words].
        prior: The weight of meaning in the small, medium and large learner [scale].
        context: The weight of the examples in each [scale].
        out: Save the table, in the format of this path's extension.
        report: Write an HTML page here.
        report_text: Embed prompts in that page.

    Returns:
        `rank` rows with `method` and `truth` for the first two experiments, else `ablate` rows.
    """
    require_choice(experiment, EXPERIMENTS, "experiment")
    require_range(seed, "--seed", 0)
    destination = Destination(out, report, report_text)
    knobs: dict[str, Any] = {
        "prompts": prompts,
        "bias": bias,
        "shape": shape,
        "markdown_bias": markdown_bias,
        "runs": runs,
        "k": number_list(k, int, "--k") or None,
        "sets": sets,
        "items": items,
        "remapped": remapped,
        "prior": number_list(prior, float, "--prior") or None,
        "context": number_list(context, float, "--context") or None,
    }
    given = {name: value for name, value in knobs.items() if value is not None}
    run = import_module(f"paribus.experiments.{experiment.replace('-', '_')}").run
    own = inspect.signature(run).parameters
    if foreign := [name for name in given if name not in own]:
        raise InputError(
            f"lab {experiment} takes no {_flags(foreign)}. Its options are {_flags(own)}."
        )
    return destination.save(run(seed=seed, **given))


def _flags(names: Iterable[str]) -> str:
    return ", ".join(map(flag, names))
