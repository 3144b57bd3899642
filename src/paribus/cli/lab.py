"""`paribus lab`."""

from typing import Annotated, Literal

from cyclopts import Parameter

import paribus
from paribus.cli.output import Output, finish

_JUDGED = Parameter(group="length and gaming")
_FEW_SHOT = Parameter(group="demos, label-words and scale")


def lab(
    experiment: Literal["length", "gaming", "demos", "label-words", "scale"],
    /,
    *,
    seed: int = 0,
    prompts: Annotated[int | None, _JUDGED] = None,
    bias: Annotated[float | None, _JUDGED] = None,
    shape: Annotated[Literal["tanh", "log", "sign", "linear"] | None, _JUDGED] = None,
    markdown_bias: Annotated[float | None, _JUDGED] = None,
    runs: Annotated[int | None, _JUDGED] = None,
    k: Annotated[str | None, _FEW_SHOT, Parameter(name=("--k", "-k"))] = None,
    sets: Annotated[int | None, _FEW_SHOT] = None,
    items: Annotated[int | None, _FEW_SHOT] = None,
    remapped: Annotated[float | None, _FEW_SHOT] = None,
    prior: Annotated[str | None, _FEW_SHOT] = None,
    context: Annotated[str | None, _FEW_SHOT] = None,
    output: Output = Output(),
) -> int:
    """Run rank or ablate in a world where the truth is known.

    Args:
        experiment: demos and label-words train two tiny models on first use.
        seed: Decides the simulated judgments, or the examples and the items.
        prompts: How many each model answers. Default 800.
        bias: The judge's taste for length, in log-odds. Default 0.8.
        shape: The form of that taste, in length. Default tanh.
        markdown_bias: The second judge's taste for list items, in gaming. Default 0.8.
        runs: How many draws each row of gaming is the mean of. Default 20.
        k: Numbers of examples. Default 4 in demos, 0,1,2,4 in label-words and 8 in scale.
        sets: How many times the examples are drawn. Default 10.
        items: The number of test items. Default 100, and 200 in scale.
        remapped: The share of relabelled pages that mini:bursty trains on. Default 0.5.
        prior: The weight of meaning in scale's three learners. Default 1.4,1,0.6.
        context: The weight of the examples in each. Default 0.3,1.1,4.
    """
    result = paribus.lab(
        experiment,
        seed=seed,
        prompts=prompts,
        bias=bias,
        shape=shape,
        markdown_bias=markdown_bias,
        runs=runs,
        k=k,
        sets=sets,
        items=items,
        remapped=remapped,
        prior=prior,
        context=context,
        **output.files(),
    )
    return finish(result, json=output.json)
