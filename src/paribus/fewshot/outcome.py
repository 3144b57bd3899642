"""One model's replies to one trial, and the measures that follow from them."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from paribus.fewshot.prompts import Method
from paribus.fewshot.task import Task
from paribus.models.protocol import Reply
from paribus.stats.classification import auc_contributions, batch_calibrated, macro_f1

# A reply that names no option is a wrong prediction. A failed call is no prediction.
INVALID, FAILED = -1, -2

_LOWEST_LOGPROB = -1e6

PerItem = NDArray[np.float64]
Measure = Literal[
    "hits", "calibrated_hits", "auc", "label_mass", "on_format", "invalid", "partly_censored"
]


class Outcome:
    """Filled in reply by reply, then read. Per-item measures are NaN where they do not exist.

    Attributes:
        logprobs: `[items, options]`, padded with minus infinity.
        censored: Where the server did not list an option, so that `logprobs` is an upper bound.
        texts: The generated replies, by item.
        cut_off: How many invalid replies ended at the token limit.
    """

    def __init__(self, task: Task, method: Method) -> None:
        self._task, self._method = task, method
        shape = (len(task.items), 0 if method.scoring == "generate" else task.most_options)
        self.logprobs = np.full(shape, -np.inf)
        self.token_counts = np.ones(shape, np.int32)
        self.censored = np.zeros(shape, bool)
        self.failed = np.zeros(len(task.items), bool)
        self.texts: dict[int, str] = {}
        self.cut_off = 0
        self._parsed = np.full(len(task.items), INVALID)

    def add_scores(self, item: int, first_option: int, reply: Reply) -> None:
        options = slice(first_option, first_option + len(reply.logprobs))
        self.logprobs[item, options] = reply.logprobs
        self.token_counts[item, options] = reply.token_counts or 1
        for option in reply.censored:
            self.censored[item, first_option + option] = True
        if math.isnan(sum(reply.logprobs)):
            self.failed[item] = True

    def add_text(self, item: int, reply: Reply, option: int) -> None:
        self.texts[item] = reply.text
        self._parsed[item] = option
        self.cut_off += option == INVALID and reply.stop_reason == "length"

    @cached_property
    def predicted(self) -> NDArray[np.int64]:
        """The position of each item's predicted option, or INVALID or FAILED."""
        if self._method.scoring == "generate":
            return np.where(self.failed, FAILED, self._parsed)
        listed = np.where(self.censored | np.isneginf(self.logprobs), -np.inf, self._scores)
        best = np.where(np.isneginf(listed).all(axis=1), INVALID, listed.argmax(axis=1))
        return np.where(self.failed, FAILED, best)

    @cached_property
    def hits(self) -> PerItem:
        return self._unless_failed(self.predicted == self._task.truth)

    @property
    def invalid(self) -> PerItem:
        return self._unless_failed(self.predicted == INVALID)

    @property
    def partly_censored(self) -> PerItem:
        return self._unless_failed(self.censored.any(axis=1))

    @cached_property
    def label_mass(self) -> PerItem:
        """The probability that the model gives to all the options together."""
        if self._method.scoring != "direct":
            return self._nothing()
        mass = np.exp(self.logprobs).sum(axis=1, where=~self.censored)
        return self._unless_failed(np.minimum(mass, 1))

    @property
    def on_format(self) -> PerItem:
        """The chance that the model answers with one of the options at all."""
        return 1 - self.invalid if self._method.scoring == "generate" else self.label_mass

    @cached_property
    def auc(self) -> PerItem:
        """Contributions whose mean is the AUC."""
        return self._from_class_scores(auc_contributions)

    @cached_property
    def calibrated_hits(self) -> PerItem:
        hits = self._from_class_scores(lambda truth, scores: batch_calibrated(scores) == truth)
        return np.asarray(hits * (1 - self.invalid))

    @property
    def macro_f1(self) -> float:
        done = ~self.failed
        if not (self._task.classes and done.any()):
            return math.nan
        return macro_f1(self._task.truth[done], self.predicted[done], len(self._task.classes))

    @property
    def lengths_differ(self) -> bool:
        """Whether some item's options differ in their number of tokens."""
        return bool((np.diff(self.token_counts) != 0)[np.isfinite(self.logprobs[:, 1:])].any())

    @property
    def _scores(self) -> NDArray[np.float64]:
        divisor = np.maximum(self.token_counts, 1) if self._method.rule == "mean" else 1
        return np.asarray(np.maximum(self.logprobs, _LOWEST_LOGPROB) / divisor)

    def _from_class_scores(
        self, measure: Callable[[NDArray[np.int64], NDArray[np.float64]], NDArray[np.generic]]
    ) -> PerItem:
        values, done = self._nothing(), ~self.failed
        # Where no label was ever listed, the scores are mere bounds. Generation has none at all.
        if self._task.classes and not self.censored[done].all():
            values[done] = measure(self._task.truth[done], self._scores[done])
        return values

    def _unless_failed(self, values: ArrayLike) -> PerItem:
        return np.where(self.failed, np.nan, values)

    def _nothing(self) -> PerItem:
        return np.full(len(self.failed), np.nan)
