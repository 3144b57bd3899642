"""The `out` and `report` options that the analyses share."""

from dataclasses import dataclass

from paribus.formats.table import PathLike
from paribus.formats.write import check_table_path, write_table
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

    def save(self, result: Result) -> Result:
        if self.out is not None:
            write_table(result.table, self.out)
        return result
