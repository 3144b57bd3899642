"""A task: the pool that examples are drawn from, and the items to score."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from paribus.errors import InputError
from paribus.formats.tasks import Example
from paribus.phrases import counted, listing

MOST_OPTIONS = 2_000


@dataclass(frozen=True)
class Task:
    """Distinct rows, each with its options filled in.

    Attributes:
        classes: The options that all rows share. Empty for multiple choice, where they differ.
        remarks: What was left out on the way.
    """

    pool: tuple[Example, ...]
    items: tuple[Example, ...]
    classes: tuple[str, ...]
    remarks: tuple[str, ...] = ()

    @cached_property
    def truth(self) -> NDArray[np.int64]:
        """The position of each item's right option."""
        return np.array([item.options.index(item.label) for item in self.items])

    @cached_property
    def most_options(self) -> int:
        return max(len(item.options) for item in self.items)

    @property
    def chance(self) -> float:
        return float(np.mean([1 / len(item.options) for item in self.items]))

    @property
    def majority(self) -> float | None:
        """The accuracy of always naming the commonest class."""
        return float(np.bincount(self.truth).max() / len(self.items)) if self.classes else None

    def without_pool_items(self) -> "Task":
        """Drop the items that are in the pool, for when every prompt shows the whole pool."""
        shown = {input_key(example) for example in self.pool}
        items = tuple(item for item in self.items if input_key(item) not in shown)
        if not items:
            raise InputError(
                "Every test item is among the examples. Give other test items, or a smaller --k."
            )
        if len(items) == len(self.items):
            return self
        remark = f"Left out {counted(len(self.items) - len(items), 'test item')} used as examples."
        return replace(self, items=items, remarks=(*self.remarks, remark))

    def sample(self, size: int, seed: int) -> "Task":
        """Keep `size` random items, with the classes in proportion.

        A model that leans to one class would otherwise be scored on the luck of their shares.
        A larger sample holds every smaller one.
        """
        if size >= len(self.items):
            return self
        random, turn = np.random.default_rng(seed), np.empty(len(self.items))
        for option in np.unique(self.truth):
            members = random.permutation(np.flatnonzero(self.truth == option))
            turn[members] = (np.arange(len(members)) + random.random()) / len(members)
        chosen = np.sort(np.argsort(turn)[:size])
        remark = f"Scored {size:,} of {len(self.items):,} test items; --items sets how many."
        items = tuple(self.items[at] for at in chosen)
        return replace(self, items=items, remarks=(*self.remarks, remark))


def build_task(
    train: Sequence[Example], test: Sequence[Example], own: Sequence[Example] = ()
) -> Task:
    """Find the classes, and count duplicate rows once. `own` examples take the pool's place."""
    classes = _classes([*own, *train], test)
    train = own or train
    pool, items = _distinct(train, classes), _distinct(test, classes)
    remarks = [
        f"Left out {counted(len(rows) - len(kept), f'duplicate {name} row')}."
        for name, rows, kept in (("train", train, pool), ("test", test, items))
        if len(kept) < len(rows)
    ]
    taught = {example.label for example in pool}
    if untaught := [name for name in classes if name not in taught]:
        remarks.append(f"No example has the label {listing(map(repr, untaught))}.")
    return Task(pool, items, classes, tuple(remarks))


def input_key(example: Example) -> tuple[object, ...]:
    """Equal for rows that ask the same question."""
    return (*(" ".join(text.split()) for _, text in example.fields), frozenset(example.options))


def _distinct(rows: Sequence[Example], classes: tuple[str, ...]) -> tuple[Example, ...]:
    kept: dict[object, Example] = {}
    for row in rows:
        # Shared classes tell no two rows apart, and there may be thousands.
        bare = row._replace(options=()) if classes else row
        kept.setdefault((input_key(bare), row.label), row._replace(options=classes or row.options))
    return tuple(kept.values())


def _classes(train: Sequence[Example], test: Sequence[Example]) -> tuple[str, ...]:
    rows = [*test, *train]
    listed = list(dict.fromkeys(row.options for row in rows if row.options))
    if len(set(map(frozenset, listed))) > 1:
        if not all(row.options for row in rows):
            raise InputError("The options differ from row to row, so every row needs its own.")
        return ()
    labels = dict.fromkeys(row.label for row in rows)
    classes = listed[0] if listed else tuple(sorted(labels, key=_numbers_in_order))
    if strays := [label for label in labels if label not in classes] if listed else []:
        raise InputError(
            f"The label {strays[0]!r} is not among the options ({listing(classes)}). "
            "Spell the labels alike in both files."
        )
    if not listed:
        _check_inferred(classes, train, test)
    return classes


def _check_inferred(
    classes: Sequence[str], train: Sequence[Example], test: Sequence[Example]
) -> None:
    """Refuse labels that would make wrong classes."""
    if not 2 <= len(classes) <= MOST_OPTIONS:
        raise InputError(
            f"A task needs 2 to {MOST_OPTIONS:,} classes, but this one has {len(classes):,}: "
            f"{listing(classes)}. Check the label column, or add a column of `options`."
        )
    spellings = Counter(map(respelled, classes))
    if alike := [name for name in classes if spellings[respelled(name)] > 1]:
        raise InputError(
            f"The labels {listing(map(repr, alike))} differ only in spelling. Spell each class "
            "one way, or list the classes in a column of `options`."
        )
    taught, tested = ({row.label for row in rows} for rows in (train, test))
    if taught.isdisjoint(tested):
        raise InputError(
            f"The examples' labels ({listing(sorted(taught))}) are not those of the test items "
            f"({listing(sorted(tested))}). Spell the labels alike in both files."
        )


def respelled(label: str) -> str:
    """Equal for labels that differ only in case, width, underscores or a full stop."""
    words = unicodedata.normalize("NFKC", label).casefold().replace("_", " ").split()
    return " ".join(words).rstrip(".。")


def _numbers_in_order(label: str) -> tuple[float, str]:
    number = re.match(r"-?[0-9]+(\.[0-9]+)?", label)
    return float(number[0]) if number else np.inf, label
