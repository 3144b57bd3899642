"""Lists and numbers, as messages, notes and reports spell them."""

from collections.abc import Iterable


def listing(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, cutting a long list short."""
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(number: int, noun: str) -> str:
    """`1 prompt`, `2,000 prompts`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(rate: float) -> str:
    return f"{rate:.1%}"


def points(change: float) -> str:
    """A change in a rate, in percentage points."""
    return f"{100 * change:+z.1f}"


def money(amount: float) -> str:
    """Small amounts keep four decimals, since a short run costs less than a cent."""
    return f"{amount:.4f}" if 0 < amount < 1 else f"{amount:,.2f}"


def flag(keyword: str) -> str:
    """`--max-calls` for `max_calls`."""
    return f"--{keyword.replace('_', '-')}"
