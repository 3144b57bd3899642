"""Output files are replaced only by a run that repeats or extends the one that wrote them."""

from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from paribus.errors import InputError
from paribus.formats.table import PathLike, Table, read_table
from paribus.pairwise.judging.keys import text_key


def earlier_output(path: PathLike, keys: Sequence[str], columns: Collection[str]) -> Table | None:
    """The table at `path`, if any. It must have all of `keys` and nothing beyond `columns`."""
    file = Path(path).expanduser()
    if not file.exists() or file.stat().st_size == 0:
        return None
    try:
        table = read_table(path, expect=keys)
    except InputError as error:
        raise other_content(path, "something else") from error
    if not set(keys) <= set(table.columns) <= set(columns):
        raise other_content(path, "a table with other columns")
    return table


def check_replaceable(
    path: PathLike, planned: pl.DataFrame, keys: Sequence[str], columns: Collection[str]
) -> None:
    """Refuse to replace a file that has a row which, going by `keys`, is not among `planned`."""
    if (table := earlier_output(path, keys, columns)) is None:
        return
    comparable = [text_key(key).fill_null("") for key in keys]
    earlier = pl.DataFrame([table.text(key) for key in keys]).select(comparable)
    if earlier.join(planned.select(comparable), on=keys, how="anti").height:
        raise other_content(path, "verdicts on other answers, or of another judge or set-up")


def other_content(path: PathLike, content: str) -> InputError:
    return InputError(
        f"{path} exists and holds {content}. Write elsewhere, or add --overwrite to replace it."
    )
