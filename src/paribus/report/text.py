"""Users' text, and the numbers in a table's cells, made fit to show."""

import re

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BREAKS = re.compile(r"[\t\n\u2028\u2029]")

MISSING = "-"


def printable(text: str) -> str:
    """Spell out control characters, so that a model's name cannot drive the terminal."""
    return _CONTROLS.sub(_spelled_out, text)


def one_line(text: str) -> str:
    """`printable`, with tabs and line breaks spelled out too."""
    return _BREAKS.sub(_spelled_out, printable(text))


def _spelled_out(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def whole(number: float) -> str:
    return f"{number:,.0f}"


def decimal(number: float) -> str:
    return f"{number:z.2f}"
