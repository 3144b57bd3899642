"""The `out` and `report` options that the analyses share."""

from dataclasses import dataclass
from pathlib import Path

from paribus.errors import InputError
from paribus.formats.table import PathLike
from paribus.formats.write import check_path, check_table_path, replacing, write_table
from paribus.result import Result


@dataclass(frozen=True)
class Destination:
    """Where a result is saved. Create it before the work, so that a bad path fails early."""

    out: PathLike | None = None
    report: PathLike | None = None
    report_text: bool = True

    def __post_init__(self) -> None:
        if self.out is not None:
            check_table_path(self.out)
        if self.report is not None:
            if Path(self.report).suffix.lower() not in (".html", ".htm"):
                raise InputError(f"A report is a web page, so end {self.report} with .html.")
            check_path(self.report)

    def save(self, result: Result) -> Result:
        if self.out is not None:
            write_table(result.table, self.out)
        if self.report is not None:
            from paribus.report.page import render_page

            page = render_page(result, with_text=self.report_text)
            with replacing(self.report) as scratch:
                scratch.write_text(page, encoding="utf-8", newline="\n")
        return result
