"""Cells as people type them, turned into text and numbers."""

import json
import re
from typing import Any

import polars as pl

from paribus.formats.containers.sheet import Cells

_NO_VALUE = ["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"]
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_GROUPED = r"^[1-9]\d{0,2}(?:[.,]\d{3})+$"


def as_text(cells: Cells) -> pl.Series:
    """Strings. A whole number has no `.0`, and a list or object becomes JSON."""
    if isinstance(cells, pl.Series):
        if not (cells.dtype.is_nested() or cells.dtype.is_float() or cells.dtype == pl.Object):
            return cells.cast(pl.String)
        cells = cells.to_list()
    try:
        return pl.Series(cells, dtype=pl.String, strict=True)
    except (TypeError, ValueError):
        if set(map(type, cells)) == {int}:
            return pl.Series(list(map(str, cells)))
        return pl.Series([_spelled(cell) for cell in cells], dtype=pl.String)


def _spelled(cell: Any) -> str | None:
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if cell is None or cell != cell:
        return None
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    if isinstance(cell, bool | list | tuple | dict):
        cell = json.dumps(cell, ensure_ascii=False, default=_plain)
    # Half an emoji, as a cut-off reply leaves, has no UTF-8 form.
    return _LONE_SURROGATE.sub("\ufffd", str(cell))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def as_labels(cells: Cells) -> pl.Series:
    """Text for matching: no outer white space, one Unicode form, and null for empty."""
    text = as_text(cells)
    distinct = text.unique()
    # Plain ASCII names, the usual case, need no work.
    if not distinct.str.contains(r"^\s|\s$|^$|[^\x00-\x7f]").any():
        return text
    tidy = distinct.str.normalize("NFC").str.strip_chars().replace("", None)
    return text.replace_strict(distinct, tidy)


def as_numbers(cells: Cells, *, counts: bool) -> tuple[pl.Series, int | None]:
    """Numbers, null where there is no value, and the position of the first unreadable cell.

    With `counts`, `1,200` and `1.200` are twelve hundred; without, one and a fifth.
    """
    if isinstance(cells, list) and set(map(type, cells)) <= {int, float, type(None)}:
        cells = pl.Series(cells, dtype=pl.Float64, strict=False)
    if isinstance(cells, pl.Series) and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        if counts and cells.dtype.is_integer():
            return cells, None  # A copy would double the memory of a large table.
        numbers = cells.cast(pl.Float64)
        return _finite(numbers)
    text = as_text(cells)
    numbers = text.cast(pl.Int64 if counts else pl.Float64, strict=False).cast(pl.Float64)
    if numbers.null_count() == text.null_count():
        return _finite(numbers)
    return _parse_typed(text, counts=counts)


def _finite(numbers: pl.Series) -> tuple[pl.Series, int | None]:
    if numbers.is_finite().all():
        return numbers, None
    return numbers.fill_nan(None), _first(numbers.is_infinite())


def _parse_typed(text: pl.Series, *, counts: bool) -> tuple[pl.Series, int | None]:
    text = text.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    text = text.replace(_NO_VALUE, None).str.replace_all(r"(\d)[\s'’](\d{3})", "${1}${2}")
    if counts and _has_thousands_marks(text):
        text = text.str.replace_all("[.,]", "")
    cell = pl.first().str.strip_suffix("%").str.strip_chars()
    plain = (
        pl.when(cell.str.contains(r"^\d{1,3}(,\d{3})+\.\d+$"))
        .then(cell.str.replace_all(",", ""))
        .when(cell.str.contains(r"^\d{1,3}(\.\d{3})+,\d+$"))
        .then(cell.str.replace_all(".", "", literal=True).str.replace(",", "."))
        .otherwise(cell.str.replace(",", "."))
    )
    scale = pl.when(pl.first().str.ends_with("%")).then(100).otherwise(1)
    numbers = text.to_frame().select(plain.cast(pl.Float64, strict=False) / scale).to_series()
    return numbers, _first(text.is_not_null() & ~numbers.is_finite().fill_null(False))


def _has_thousands_marks(text: pl.Series) -> bool:
    """Whether every mark in a column of counts sets off three digits.

    A column in which every count ends in `.000` was printed with three decimals instead.
    """
    marked = text.filter(text.str.contains("[.,]"))
    return marked.str.contains(_GROUPED).all() and not text.str.contains(r"[.,]000$").all()


def _first(faulty: pl.Series) -> int | None:
    return int(faulty.arg_true()[0]) if faulty.any() else None
