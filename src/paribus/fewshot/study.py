"""The design of an ablation: which prompts are shown, before any model is asked."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

from paribus.fewshot.task import Task, input_key
from paribus.fewshot.template import Template
from paribus.fewshot.variants import GOLD, ZERO_SHOT, ExampleSet, Shown, Variant
from paribus.fewshot.words import LabelWords


@dataclass(frozen=True)
class Condition:
    """A row of the result, the model aside."""

    template: Template
    words: LabelWords
    k: int
    variant: Variant

    @property
    def flips_nothing(self) -> bool:
        """Whether a share of flipped labels rounds to no example, which makes it gold."""
        return self.variant.kind == "flipped" and not self.variant.flips(self.k)

    def columns(self) -> dict[str, Any]:
        return {
            "template": self.template.text,
            "label_words": self.words.name,
            "k": self.k,
            "variant": self.variant.name,
        }


@dataclass(frozen=True)
class Trial:
    """One list of examples, shown before every item. Equal trials are run once.

    Attributes:
        exceptions: The lists for those items that are themselves among the examples.
    """

    template: Template
    words: LabelWords
    shown: tuple[Shown, ...]
    exceptions: tuple[tuple[int, tuple[Shown, ...]], ...] = ()


@dataclass(frozen=True)
class Study:
    """Every variant at every k, under every template and map of label words.

    Attributes:
        fixed: Show the pool as it stands, instead of drawing from it.
        corpus: Where unrelated inputs come from.
    """

    task: Task
    templates: Sequence[Template]
    label_words: Sequence[LabelWords]
    ks: Sequence[int]
    variants: Sequence[Variant]
    sets: int
    seed: int
    fixed: bool
    corpus: Sequence[str]

    @cached_property
    def trials(self) -> dict[Condition, list[Trial]]:
        """Each condition's trials, one a set. Zero-shot has one in all."""
        sets = [ExampleSet(self.task, self.seed, n, fixed=self.fixed) for n in range(self.sets)]
        shots = [(0, ZERO_SHOT)] if 0 in self.ks or ZERO_SHOT in self.variants else []
        shots += [(k, v) for k, v in product(self.ks, self.variants) if k and v != ZERO_SHOT]
        conditions = [
            Condition(template, words, k, variant)
            for template, words, (k, variant) in product(self.templates, self.label_words, shots)
        ]
        return {
            condition: [self._trial(condition, one) for one in (sets if condition.k else sets[:1])]
            for condition in conditions
        }

    @cached_property
    def distinct_trials(self) -> list[Trial]:
        return list(dict.fromkeys(trial for trials in self.trials.values() for trial in trials))

    @property
    def most_prompts(self) -> int:
        """A bound on the number of prompts, known before any is made."""
        axes = (self.templates, self.label_words, self.ks, self.variants, self.task.items)
        return self.sets * math.prod(map(len, axes))

    def gold_for(self, condition: Condition) -> Condition | None:
        """What a condition is compared with: gold at its k, or for zero-shot at the largest."""
        gold = replace(condition, k=condition.k or max(self.ks), variant=GOLD)
        return gold if gold in self.trials else None

    def _trial(self, condition: Condition, examples: ExampleSet) -> Trial:
        k, variant = condition.k, condition.variant
        drawn = examples.examples(k)
        clashing = sorted(
            {at for one in drawn for at in self._items_by_key.get(input_key(one), ())}
        )
        others = (examples.examples_without(k, self.task.items[at]) for at in clashing)
        shown, *exceptions = (examples.vary(e, variant, self.corpus) for e in (drawn, *others))
        return Trial(
            condition.template,
            condition.words,
            shown,
            tuple(zip(clashing, exceptions, strict=True)),
        )

    @cached_property
    def _items_by_key(self) -> dict[tuple[object, ...], list[int]]:
        positions = defaultdict(list)
        for at, item in enumerate(self.task.items):
            positions[input_key(item)].append(at)
        return dict(positions)
