"""Task tables, MetaICL's among them, and corpora of unrelated text."""

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from paribus.errors import InputError
from paribus.formats.cells import as_labels
from paribus.formats.files import is_path, read_text
from paribus.formats.table import Table, TableSource, read_table
from paribus.phrases import listing

MAX_CORPUS_BYTES = 250_000_000
_INPUT_COLUMNS = ("input", "text", "sentence")
_LABEL_COLUMNS = ("output", "label")
_OPTION_COLUMNS = ("options", "choices")


class Example(NamedTuple):
    """A row of a task. `fields` pairs each name in the template with its text."""

    fields: tuple[tuple[str, str], ...]
    label: str
    options: tuple[str, ...] = ()


def read_task(source: TableSource, fields: Sequence[str] = ("input",)) -> list[Example]:
    """Read the columns that the templates name, the labels and any options."""
    table = read_table(source, (*fields, *_INPUT_COLUMNS, *_LABEL_COLUMNS, *_OPTION_COLUMNS))
    inputs = pl.DataFrame({name: table.text(_input_column(table, name)) for name in fields})
    inputs = inputs.fill_null("")
    blank = inputs.select(pl.all_horizontal(pl.all().str.strip_chars() == "")).to_series()
    table.refuse(blank, "the input is empty. Fill it in, or remove the row.")
    labels = table.labels(_label_column(table, fields))
    table.refuse(labels.is_null(), "the label is empty. Fill it in, or remove the row.")
    examples = [
        Example(tuple(zip(fields, texts, strict=True)), label, options)
        for texts, label, options in zip(inputs.iter_rows(), labels, _options(table), strict=True)
    ]
    for position, (_, label, options) in enumerate(examples):
        if options and label not in options:
            raise table.error(
                position,
                f"the label {label!r} is not among its options ({listing(options)}). "
                "Give the right option's text.",
            )
    return examples


def read_corpus(source: TableSource) -> tuple[str, ...]:
    """Read the lines of a `.txt` file, or the `input` or `text` column of a table."""
    if is_path(source) and Path(source).suffix.lower() == ".txt":
        lines = read_text(source, "corpus", MAX_CORPUS_BYTES).splitlines()
    else:
        table = read_table(source, _INPUT_COLUMNS)
        lines = table.text(_input_column(table, "input")).drop_nulls().to_list()
    if not (texts := tuple(dict.fromkeys(filter(None, map(str.strip, lines))))):
        raise InputError("The corpus holds no text.")
    return texts


def _input_column(table: Table, field: str) -> str:
    column = table.first_of(field, *(_INPUT_COLUMNS if field in _INPUT_COLUMNS else ()))
    if column is None:
        raise table.lacks(
            f"column for {{{field}}}",
            "Name the input columns in --template, and double any brace that is only text.",
        )
    return column


def _label_column(table: Table, fields: Sequence[str]) -> str:
    column = table.first_of(*(name for name in _LABEL_COLUMNS if name not in fields))
    if column is None:
        raise InputError(
            f"{table.name} needs a column `output` or `label` with the right answers. "
            f"It has: {listing(table.columns, 20)}."
        )
    return column


def _options(table: Table) -> list[tuple[str, ...]]:
    column = table.first_of(*_OPTION_COLUMNS)
    if column is None:
        return [()] * table.height
    cells = table.values(column)
    rows: list[tuple[str, ...]] = []
    for position, cell in enumerate(cells):
        # Most tasks repeat one list on every row.
        repeated = position and cell == cells[position - 1]
        options = rows[-1] if repeated else _as_options(cell)
        if options is None:
            raise table.error(
                position,
                f"{column} is {str(cell)[:60]!r}. It must list two or more different options, "
                'as in ["yes", "no"].',
            )
        rows.append(options)
    return rows


def _as_options(cell: Any) -> tuple[str, ...] | None:
    if cell is None or cell == "":
        return ()
    if isinstance(cell, str):
        cell = _python_list(cell)
    if not isinstance(cell, list | tuple) or any(isinstance(one, list | dict) for one in cell):
        return None
    options = tuple(dict.fromkeys(as_labels(list(cell)).drop_nulls()))
    return options if len(options) > 1 or not cell else None


def _python_list(text: str) -> list[Any] | None:
    """A list as pandas writes it to CSV. An array has no commas, and is refused."""
    try:
        value = ast.literal_eval(text.strip())
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None
    return value if isinstance(value, list) else None
