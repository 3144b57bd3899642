"""Pairs put before judges and saved, as `judge` and `eval` do it."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from paribus.api.calls import Calls
from paribus.api.judging.answering import plan_calls
from paribus.api.judging.overwrite import check_replaceable, with_original
from paribus.formats.annotations import ANNOTATION_KEYS, as_annotations
from paribus.formats.table import PathLike
from paribus.formats.write import check_table_path, write_table
from paribus.pairwise.judging.judge import Judge, in_batches
from paribus.phrases import counted
from paribus.report.text import printable

_KEYS = ("model_a", "model_b", "judge", "setup", "prompt")
_COLUMNS = (
    *("prompt_id", "turn", "category", "model_a", "model_b", "judge", "shown_first", "score"),
    *("weight", "error", "prompt", "history_a", "history_b", "reference", "answer_a", "answer_b"),
    *("cut_off_a", "cut_off_b", "reply", "served_model", "verdicts", "thinking", "setup"),
)


def announce(remarks: Sequence[str]) -> None:
    """Say now what the user may want to stop for, before any call is paid."""
    for remark in remarks:
        print(printable(f"Before any call: {remark}"), file=sys.stderr)


@dataclass(frozen=True)
class Judging:
    """Pairs, their judges, and the files for the verdicts."""

    pairs: pl.DataFrame
    judges: Sequence[Judge]
    out: PathLike | None
    annotations: PathLike | None = None

    def check(self, *, overwrite: bool, new_answers: bool = False) -> None:
        """Refuse, before any call, a file that cannot be written or that holds other content.

        With `new_answers`, verdicts on the same models' former answers may be replaced.
        """
        for path in filter(None, (self.out, self.annotations)):
            check_table_path(path)
        if overwrite:
            return
        planned = pl.concat(judge.show(self.pairs) for judge in self.judges)
        if self.out is not None:
            keys = [*_KEYS] if new_answers else [*_KEYS, "answer_a", "answer_b"]
            check_replaceable(self.out, planned, keys, (*_COLUMNS, *self.pairs.columns), "score")
        if self.annotations is not None:
            keys = list(ANNOTATION_KEYS)
            columns = (*keys, "dataset", "preference")
            renamed = planned.select(**ANNOTATION_KEYS)
            check_replaceable(self.annotations, renamed, keys, columns, "preference")

    def plan(self, calls: Calls, answer_tokens: int = 0) -> None:
        """Count the calls for a dry run, taking unwritten answers to have `answer_tokens`."""
        for judge in self.judges:
            for batch in in_batches(self.pairs):
                plan_calls(calls, judge.model, judge.requests(batch), answer_tokens)

    def run(self) -> pl.DataFrame:
        """Judge the pairs and save the judgments."""
        judgments = pl.concat(judge.judge(self.pairs) for judge in self.judges)
        known = [name for name in _COLUMNS if name in judgments.columns]
        judgments = with_original(judgments.select(*known, pl.exclude(known)), "score")
        if self.out is not None:
            write_table(judgments, self.out)
        if self.annotations is not None:
            write_table(with_original(as_annotations(judgments), "preference"), self.annotations)
        return judgments


def judge_settings(judges: Sequence[Judge]) -> dict[str, Any]:
    """How the judges were asked, for a result's settings."""
    options = judges[0].options
    return {
        "judges": {j.name: {"model": j.model.spec, "verdicts": j.mode} for j in judges},
        "judge_template": options.template,
        "judge_system": options.system,
        "judge_sampling": asdict(options.sampling),
        "orders": options.orders,
        "thinking": options.thinking,
    }


def plan_remarks(judges: Sequence[Judge]) -> list[str]:
    """What a dry run had to assume."""
    return [
        f"This assumes that {judge.name} gives log-probabilities. If not, it writes its verdicts, "
        f"at up to {judge.options.sampling.max_tokens:,} output tokens each: --verdicts text plans "
        "for that, and --verdicts logprobs rules it out."
        for judge in judges
        if judge.model.served and (judge.options.verdicts, judge.mode) == ("auto", "logprobs")
    ]


def judge_remarks(judges: Sequence[Judge], pairs: pl.DataFrame) -> list[str]:
    """What was decided for the user on the way."""
    options = judges[0].options
    remarks = [
        f"{judge.name} gave no usable log-probabilities, so its verdicts are read from text."
        for judge in judges
        if judge.mode == "text" and options.verdicts == "auto" and options.scorable
    ]
    thinks = pl.any_horizontal(pl.col("answer_a", "answer_b").str.contains("</?think(ing)?>"))
    if thinking := pairs.select(thinks.sum()).item():
        fate = "kept" if options.thinking == "keep" else "stripped"
        remarks.append(
            f"{counted(thinking, 'pair')} hold a <think> tag. Inline reasoning is {fate}, for the "
            "judge and for length alike (--thinking)."
        )
    remarks += [
        f"The judge template has no {{{field}}}, so the judge sees no {field}."
        for field in ("prompt", "reference")
        if field in pairs.columns and field not in options.templates[True, True].fields
    ]
    return remarks
