"""Excel workbooks: the one sheet that has the expected columns."""

import io
import zipfile
from collections.abc import Collection

import fastexcel
import polars as pl

from paribus.errors import listing
from paribus.formats.containers.sheet import (
    HEADER_SEARCH_ROWS,
    Sheet,
    UnreadableError,
    check_size,
    find_header,
    sheet_below,
)


def read_workbook(content: bytes, expect: Collection[str]) -> Sheet:
    try:
        if content.startswith(b"PK"):
            check_size(
                sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).filelist)
            )
        book = fastexcel.read_excel(content)
        grids = {name: _grid(book, name) for name in book.sheet_names}
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        cause = str(error).splitlines()[0]
        raise UnreadableError(f"it is not a readable workbook ({cause}). Save it again") from error
    headers = {
        name: find_header(grid.head(HEADER_SEARCH_ROWS).rows(), expect)
        for name, grid in grids.items()
        if not grid.is_empty()
    }
    if not headers:
        raise UnreadableError("it is empty")
    most = max(found for _, found in headers.values())
    best = [name for name, (_, found) in headers.items() if found == most]
    if len(best) > 1 and most:
        raise UnreadableError(
            f"more than one sheet could be the table ({listing(best)}). "
            "Save each as a file of its own"
        )
    grid, (position, _) = grids[best[0]], headers[best[0]]
    return sheet_below(grid.row(position), grid.slice(position + 1), position + 2)


def _grid(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    # skip_rows=0 keeps leading empty rows, so that row numbers are Excel's.
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
