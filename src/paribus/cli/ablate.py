"""`paribus ablate`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import paribus
from paribus.cli.calls import CallFlags
from paribus.cli.output import Output, finish

_STUDY = Parameter(group=Group("Study", sort_key=1), json_list=False)
_PROMPT = Parameter(group=Group("Prompt", sort_key=2), json_list=False)
_SCORING = Parameter(group=Group("Scoring", sort_key=3))
_FREE_TEXT = Parameter(allow_leading_hyphen=True)


def ablate(
    train: Path,
    test: Path,
    /,
    *,
    model: Annotated[list[str], _STUDY, Parameter(consume_multiple=True)],
    k: Annotated[list[str] | None, _STUDY, Parameter(name=("--k", "-k"))] = None,
    sets: Annotated[int | None, _STUDY] = None,
    items: Annotated[int | None, _STUDY] = None,
    variants: Annotated[list[str] | None, _STUDY] = None,
    corpus: Annotated[Path | None, _STUDY] = None,
    seed: Annotated[int, _STUDY] = 0,
    template: Annotated[list[str] | None, _PROMPT, _FREE_TEXT] = None,
    label_words: Annotated[list[str] | None, _PROMPT, _FREE_TEXT] = None,
    system: Annotated[str | None, _PROMPT, _FREE_TEXT] = None,
    examples: Annotated[Path | None, _PROMPT] = None,
    chat_turns: Annotated[bool, _PROMPT] = False,
    scoring: Annotated[Literal["direct", "channel", "generate"] | None, _SCORING] = None,
    rule: Annotated[Literal["sum", "mean"], _SCORING] = "sum",
    max_tokens: Annotated[int, _SCORING] = 64,
    temperature: Annotated[float, _SCORING] = 0.0,
    revision: Annotated[str | None, Parameter(group="Model calls")] = None,
    save_items: Annotated[Path | None, Parameter(group="Output")] = None,
    calls: CallFlags = CallFlags(),
    output: Output = Output(),
) -> int:
    r"""Find out what few-shot examples teach, by spoiling one part of them at a time.

    Args:
        train: The pool of examples: input or text, output or label, and any options.
        test: The items to score, in the same form.
        model: One spec or several, such as hf:gpt2.
        k: Numbers of examples. Default 4,16; for a served model 4.
        sets: How many times the examples are drawn. Default 10; for a served model 3.
        items: The most test items to score. Default 200; for a served model 50.
        variants: Any of zero-shot, gold, random, flipped, flipped:SHARE, inputs-only, labels-only,
            unrelated-inputs, shuffled and shuffled-labels. By default all but the last; for a
            served model the first four.
        corpus: Text for unrelated-inputs: a table, or a .txt file with a text a line.
        seed: Decides the examples and the items.
        template: Such as 'Review: {input}\nSentiment: {label}'. Repeat it to compare several.
        label_words: natural, reversed, unrelated, or a map such as positive=great,negative=awful.
            Repeat it to compare several.
        system: Text that opens the prompt. It may use {options}, as may a template.
        examples: Your own examples, shown in order instead of any drawn from TRAIN.
        chat_turns: Show the examples as chat turns instead of one string.
        scoring: Score the label given the input (direct) or the input given the label (channel),
            or read a generated reply. By default direct, where the model can.
        rule: Compare labels by the sum of their log-probabilities, or the mean per token.
        max_tokens: The limit on a generated reply.
        temperature: The temperature of a generated reply.
        revision: A tag for the weights behind a served name. A new tag asks again.
        save_items: Save every prompt and prediction in this .jsonl file.
    """
    result = paribus.ablate(
        train,
        test,
        model=model,
        k=",".join(k or ()),
        sets=sets,
        items=items,
        variants=variants,
        corpus=corpus,
        seed=seed,
        template=template,
        label_words=label_words,
        system=system,
        examples=examples,
        chat_turns=chat_turns,
        scoring=scoring,
        rule=rule,
        max_tokens=max_tokens,
        temperature=temperature,
        revision=revision,
        save_items=save_items,
        **calls.keywords(),
        **output.files(),
    )
    return finish(result, json=output.json)
