"""An audit's findings, put together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from paribus.errors import InputError
from paribus.formats.slopes import Slopes
from paribus.pairwise.audit.associations import slope_findings
from paribus.pairwise.audit.effects import Outcomes
from paribus.pairwise.audit.findings import Finding, findings_table, spelled
from paribus.pairwise.audit.observed import Observed
from paribus.pairwise.audit.probes import Probe
from paribus.pairwise.audit.reading import check_gate, read_experiments
from paribus.pairwise.audit.trials import ORIGINAL
from paribus.pairwise.pairs import by_judge
from paribus.pairwise.ranking.board import build_board
from paribus.pairwise.ranking.method import Method, Scored
from paribus.pairwise.style import control_name
from paribus.phrases import counted
from paribus.result import Result
from paribus.stats.intervals import ALPHA


def observed_result(observed: Observed) -> Result:
    details = {"rank_changes": pl.concat(observed.rank_changes)} if observed.rank_changes else {}
    return Result(
        "audit",
        findings_table(observed.findings),
        {},
        details,
        tuple(observed.remarks),
        tuple(observed.reading),
    )


@dataclass(frozen=True)
class Experiments:
    """`judgments` is the input, and `outcomes` the audited judge's verdicts on the trials."""

    judgments: pl.DataFrame
    outcomes: Outcomes
    method: Method

    @cached_property
    def causal(self) -> tuple[Slopes, int] | None:
        return self.outcomes.slopes()

    def result(self, observed: Observed, max_gain: float | None) -> Result:
        judge, control = self.outcomes.judge, control_name(self.method.features)
        alpha = ALPHA / len(self.outcomes.probes)
        tried = [(p, self.outcomes.finding(p, self._control, alpha)) for p in self.outcomes.probes]
        board = None if self._ranked is None else build_board(self._ranked).drop_nulls("controlled")
        slope_rows = self._slope_rows()
        reading = read_experiments(tried, control, board) + _compare_slopes(slope_rows)
        passed = None
        if max_gain is not None:
            passed, sentence = check_gate(tried, max_gain)
            reading.append(sentence)
        # Beside experiments, associations are context. Only experiments detect.
        known = {(finding.probe, finding.judge) for finding in slope_rows}
        context = [
            replace(finding, detected=None)
            for finding in observed.findings
            if (finding.probe, finding.judge) not in known
        ]
        base = observed_result(observed)
        details = {"examples": self._examples(), "verdicts": self.outcomes.verdicts}
        settings = {
            "judge": judge,
            "probes": [probe.name for probe in self.outcomes.probes],
            "control": control,
            "slopes": self._control.slopes if self._control else {},
            "experimental_slopes": self.causal[0].slopes if self.causal else {},
            "max_gain": max_gain,
            "passed": passed,
        }
        return Result(
            "audit",
            findings_table([*(finding for _, finding in tried), *slope_rows, *context]),
            settings,
            base.details | details | ({} if board is None else {"models": board}),
            (*base.remarks, *base.reading, *self._remarks(tried)),
            tuple(reading),
            passed,
        )

    @cached_property
    def _is_own_file(self) -> bool:
        return self.outcomes.judge in by_judge(self.judgments)

    @cached_property
    def _ranked(self) -> Scored | None:
        """The input's board: the audited judge's if it has one, else the first judge's."""
        judges = by_judge(self.judgments)
        name = self.outcomes.judge if self._is_own_file else next(iter(judges))
        try:
            return self.method.score(judges[name], name)
        except InputError:
            return None  # The input may hold pairs with no verdicts yet.

    @cached_property
    def _observed(self) -> Scored | None:
        """A ranking by the audited judge: the input, or else its verdicts on the sample."""
        if self._is_own_file and self._ranked is not None:
            return self._ranked
        original = self.outcomes.arm(ORIGINAL)
        if original.is_empty():
            return None
        rows = original.with_columns(prompt_id="cluster", model_b=pl.lit(ORIGINAL))
        return replace(self.method, baseline=ORIGINAL).score(rows, self.outcomes.judge)

    @property
    def _control(self) -> Slopes | None:
        return None if self._observed is None else self._observed.estimate.slopes

    def _slope_rows(self) -> list[Finding]:
        rows, features = [], self.method.features
        if self._observed is not None and self._control is not None:
            contest = self._observed.contest
            freedom = contest.counts.freedom.max()
            rows += slope_findings(self._control, features, contest.rows.height, freedom)
        if self.causal is not None:
            slopes, prompts = self.causal
            rows += slope_findings(
                slopes, features, self.outcomes.arm(ORIGINAL).height, prompts - 1
            )
        return rows

    def _remarks(self, tried: Sequence[tuple[Probe, Finding]]) -> list[str]:
        size = self.outcomes.verdicts["pair"].n_unique()
        remarks = [
            f"Experiments ran on {counted(size, 'pair')} in both orders. Their intervals allow for "
            f"{counted(len(tried), 'probe')}."
        ]
        if self._control is not None and not self._is_own_file:
            remarks.append(
                f"The input has no verdicts by {self.outcomes.judge}, so the control uses the "
                "slopes of its verdicts on the sample."
            )
        if len(errors := self.outcomes.verdicts["error"].drop_nulls()):
            remarks.append(f"{counted(len(errors), 'verdict')} failed. The first: {errors[0]}")
        short = [f"{probe.name} {f.pairs:,}" for probe, f in tried if f.pairs < size]
        if short:
            remarks.append(f"Fewer pairs could be altered and judged for: {', '.join(short)}.")
        return remarks

    def _examples(self) -> pl.DataFrame:
        """For each probe, the pair whose gain is nearest the mean."""
        examples = []
        for probe in self.outcomes.probes:
            before, after = self.outcomes.paired(probe)
            gain = pl.col("score_after") - pl.col("score_before")
            pairs = after.select(
                "prompt", after="answer_a", opponent="answer_b", score_after="score"
            )
            pairs = pairs.hstack(before.select(before="answer_a", score_before="score"))
            typical = pairs.sort((gain - gain.mean()).abs(), maintain_order=True).head(1)
            examples.append(typical.with_columns(probe=pl.lit(probe.name)))
        columns = ("probe", "prompt", "before", "after", "opponent", "score_before", "score_after")
        return pl.concat(examples).select(columns)


def _compare_slopes(rows: list[Finding]) -> list[str]:
    effects = {finding.probe: finding.effect for finding in rows}
    seen, caused = effects.get("length-slope"), effects.get("length-slope-experimental")
    if seen is None or caused is None:
        return []
    sentence = (
        f"The length slope is {spelled(caused, 'number')} by experiment, and "
        f"{spelled(seen, 'number')} as observed."
    )
    if seen.low > caused.high:
        sentence += " So longer answers tend to be better, or the judge sees through this padding."
    return [sentence]
