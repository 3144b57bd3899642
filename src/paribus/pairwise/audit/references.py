"""A judge's agreement with people, or with a second judge."""

from dataclasses import dataclass, field

import polars as pl

from paribus.errors import InputError, counted
from paribus.pairwise.agreement import describe_rank_changes, match_verdicts, rank_changes
from paribus.pairwise.audit.findings import Finding, spelled, spoken_of
from paribus.pairwise.ranking.board import build_board
from paribus.pairwise.ranking.method import Method
from paribus.pairwise.style import has_counts, with_counts

# What the readers, and the public data sets, call votes by people.
PEOPLE = ("human", "crowd", "gold")


@dataclass(frozen=True)
class Agreement:
    findings: list[Finding]
    reading: list[str]
    changes: pl.DataFrame | None = None
    remarks: list[str] = field(default_factory=list)


def measure_agreement(
    judged: pl.DataFrame, judge: str, reference: pl.DataFrame, against: str, method: Method
) -> Agreement | None:
    """None if the two have no pair in common."""
    judged, reference = (with_counts(rows, ["length"]) for rows in (judged, reference))
    matched = match_verdicts(judged, reference)
    if matched is None:
        return None
    verdicts = matched.judge()
    figures = {
        "agreement": verdicts.agreement(),
        "agreement-no-ties": verdicts.agreement_without_ties(),
        "kappa": verdicts.kappa(),
    }
    sentence = (
        f"The verdicts of {spoken_of(judge)} match {against} on "
        f"{spelled(verdicts.agreement(), 'rate')} of votes, over "
        f"{counted(matched.pairs, 'pair')} (kappa {verdicts.kappa().value:.2f})."
    )
    if by_length := matched.length_only():
        figures["length-only-agreement"] = by_length.agreement()
        figures["length-only-agreement-no-ties"] = by_length.agreement_without_ties()
        figures["length-only-kappa"] = by_length.kappa()
        sentence += f" Always picking the longer answer scores {by_length.agreement().value:.1%}."
    if against in PEOPLE and (people := matched.reference_with_itself()):
        figures["human-agreement"] = people.agreement()
        figures["human-agreement-no-ties"] = people.agreement_without_ties()
        figures["human-kappa"] = people.kappa()
        sentence += f" The people agree with each other on {people.agreement().value:.1%}."
    findings = [
        Finding(
            n, f, matched.pairs, "agreement", "number" if "kappa" in n else "rate", judge, against
        )
        for n, f in figures.items()
        if f is not None
    ]
    try:
        changes = _rank_changes(judged, reference, method)
    except InputError as error:
        return Agreement(findings, [sentence], remarks=[f"Ranks are not compared. {error}"])
    ranks = f"Going from {spoken_of(judge)} to {against}, {describe_rank_changes(changes)}."
    changes = changes.with_columns(judge=pl.lit(judge), against=pl.lit(against))
    return Agreement(findings, [sentence, ranks], changes)


def _rank_changes(judged: pl.DataFrame, reference: pl.DataFrame, method: Method) -> pl.DataFrame:
    # Boards compare like with like only if both are controlled, or neither.
    if not (has_counts(judged, "length") and has_counts(reference, "length")):
        method = Method(baseline=method.baseline, control="none")
    first, second = (build_board(method.score(rows)) for rows in (judged, reference))
    return rank_changes(first, second)
