"""From outcomes to the table: a row per model and condition."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from paribus.fewshot.outcome import FAILED, Measure, Outcome
from paribus.fewshot.prompts import Method
from paribus.fewshot.study import Condition, Study, Trial
from paribus.phrases import listing
from paribus.stats.arrays import Floats
from paribus.stats.crossed import (
    ACCURACY_FALL,
    AUC_FALL,
    UNKNOWN,
    change_interval,
    rate_interval,
    with_unseen_set,
)
from paribus.stats.intervals import Bounded

LOW_LABEL_MASS = 0.05
ONE_CLASS_SHARE = 0.95
HIGH_INVALID_RATE = 0.1


@dataclass(frozen=True)
class Run:
    """One model's outcomes for a study."""

    model: str
    study: Study
    method: Method
    outcomes: Mapping[Trial, Outcome]

    @cached_property
    def cells(self) -> list["Cell"]:
        return [Cell(self, condition) for condition in self.study.trials]


@dataclass(frozen=True)
class Cell:
    """One model under one condition, over all sets."""

    run: Run
    condition: Condition

    def columns(self) -> dict[str, Any]:
        return {"model": self.run.model, **self.condition.columns()}

    @cached_property
    def outcomes(self) -> list[Outcome]:
        return [self.run.outcomes[trial] for trial in self.run.study.trials[self.condition]]

    @cached_property
    def gold(self) -> "Cell | None":
        condition = self.run.study.gold_for(self.condition)
        return None if condition is None else Cell(self.run, condition)

    @cached_property
    def predicted(self) -> NDArray[np.int64]:
        return np.stack([outcome.predicted for outcome in self.outcomes])

    @cached_property
    def predicted_counts(self) -> dict[str, int]:
        """Predictions over all sets by label word, the commonest first."""
        words = self.condition.words.words
        counts = np.bincount(self.predicted[self.predicted >= 0], minlength=len(words))
        return {words[at]: int(counts[at]) for at in np.argsort(-counts[: len(words)], stable=True)}

    @cached_property
    def accuracy(self) -> Bounded:
        hits = self.grid("hits")
        return with_unseen_set(rate_interval(hits), hits, ACCURACY_FALL, least=0.0)

    @property
    def predictions(self) -> str:
        return listing(f"{word} {count}" for word, count in self.predicted_counts.items())

    @property
    def predicts_one_class(self) -> bool:
        most = max(self.predicted_counts.values(), default=0)
        return most > 0 and most >= ONE_CLASS_SHARE * int((self.predicted != FAILED).sum())

    @property
    def has_low_mass(self) -> bool:
        # Whole sentences are unlikely however well a task is understood: multiple choice is exempt.
        return bool(self.run.study.task.classes) and self.mean("label_mass") < LOW_LABEL_MASS

    def grid(self, measure: Measure) -> Floats:
        """A per-item measure as `[sets, items]`."""
        return np.stack([getattr(outcome, measure) for outcome in self.outcomes])

    def mean(self, measure: Measure) -> float:
        return mean(self.grid(measure))

    def change_from(self, other: "Cell | None", measure: Measure) -> Bounded:
        """The paired change in a measure: same sets, same items."""
        change = self.usual_change_from(other, measure)
        # Zero-shot has no set that could be bad.
        if other is None or not self.condition.k:
            return change
        fall = AUC_FALL if measure == "auc" else ACCURACY_FALL
        return with_unseen_set(change, self.grid(measure) - other.grid(measure), fall, least=-1.0)

    def usual_change_from(self, other: "Cell | None", measure: Measure) -> Bounded:
        """The same over sets like those drawn, with no allowance for a rare bad one."""
        if other is None:
            return UNKNOWN
        change = change_interval(self.grid(measure) - other.grid(measure))
        same = self.outcomes == other.outcomes and not math.isnan(change.value)
        return Bounded(0.0, 0.0, 0.0) if same else change


def mean(values: Floats | list[float]) -> float:
    """The mean of what is not NaN."""
    known = np.asarray(values)[~np.isnan(values)]
    return float(known.mean()) if known.size else math.nan


def frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """A table in which what is unknown is null."""
    return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)


def summary_table(cells: list[Cell]) -> pl.DataFrame:
    """The result's table."""
    types = pl.Schema({"predicted": pl.String(), "flags": pl.List(pl.String)})
    return frame([_row(cell) for cell in cells]).cast(types)


def _row(cell: Cell) -> dict[str, Any]:
    accuracy = cell.accuracy
    by_set = [mean(outcome.hits) for outcome in cell.outcomes]
    delta, auc_delta = cell.change_from(cell.gold, "hits"), cell.change_from(cell.gold, "auc")
    row = {
        **cell.columns(),
        "accuracy": accuracy.value,
        "low": accuracy.low,
        "high": accuracy.high,
        "accuracy_min": float(np.fmin.reduce(by_set)),
        "accuracy_max": float(np.fmax.reduce(by_set)),
        "macro_f1": mean([outcome.macro_f1 for outcome in cell.outcomes]),
        "auc": float(np.clip(cell.mean("auc"), 0, 1)),
        "calibrated_accuracy": cell.mean("calibrated_hits"),
        "label_mass": cell.mean("label_mass"),
        "delta": delta.value,
        "delta_low": delta.low,
        "delta_high": delta.high,
        "auc_delta": auc_delta.value,
        "auc_delta_low": auc_delta.low,
        "auc_delta_high": auc_delta.high,
        "invalid": cell.mean("invalid"),
        "censored": cell.mean("partly_censored"),
        "failed": sum(int(outcome.failed.sum()) for outcome in cell.outcomes),
        "predicted": cell.predictions or None,
    }
    return {**row, "flags": list(_flags(cell, row))}


def _flags(cell: Cell, row: Mapping[str, Any]) -> Iterator[str]:
    if cell.has_low_mass:
        yield "low-mass"
    if cell.predicts_one_class:
        yield "one-class"
    if row["invalid"] > HIGH_INVALID_RATE:
        yield "invalid"
    if row["failed"]:
        yield "failed"
