"""The output flags that commands share, and the exit status of a result."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from paribus.errors import CallsStoppedError

if TYPE_CHECKING:
    from paribus.result import Result

GATE_NOT_MET = 1


@Parameter(name="*", group="Output")
@dataclass(frozen=True)
class Output:
    """Where the result goes.

    Args:
        json: Print the rows, settings and notes as JSON.
        out: Save the table as .csv, .tsv, .json, .jsonl, .parquet or .xlsx.
        report: Write a self-contained HTML page.
        report_text: Embed prompts and answers in that page.
    """

    json: bool = False
    out: Path | None = None
    report: Path | None = None
    report_text: Annotated[bool, Parameter(negative="--no-report-text")] = True

    def files(self) -> dict[str, Any]:
        """The keywords that the library's functions take."""
        return {"out": self.out, "report": self.report, "report_text": self.report_text}


def finish(result: Result, *, json: bool) -> int:
    """Print a result and return the command's exit status."""
    if json:
        print(result.to_json())
    else:
        from paribus.report.terminal import show

        show(result)
    if not result.complete:
        return CallsStoppedError.exit_status
    return GATE_NOT_MET if result.passed is False else 0
