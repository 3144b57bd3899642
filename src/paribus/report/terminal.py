"""A result as a terminal table."""

import sys

from paribus.report.text import printable
from paribus.result import Result


def show(result: Result) -> None:
    """Print the table and its reading to stdout, and the remarks to stderr."""
    for remark in result.remarks:
        print(printable(remark), file=sys.stderr)
    print(printable(repr(result.table)))
    for sentence in result.reading:
        print(printable(sentence))
