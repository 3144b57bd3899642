"""The errors that paribus raises. Each message names the cause and the next step."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class ParibusError(Exception):
    """Base class. `exit_status` is what the command exits with."""

    exit_status = 2


class InputError(ParibusError, ValueError):
    """A file, table or option cannot be used as given."""


class MissingExtraError(ParibusError, ImportError):
    """A feature needs an optional dependency."""


class CallsStoppedError(ParibusError):
    """Model calls stopped or failed. Finished calls are stored, so a rerun resumes."""

    exit_status = 3


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{feature} needs the '{extra}' extra ({error.name} is not installed). "
            f"Install it with: pip install 'paribus[{extra}]' "
            f"(in a clone: pip install '.[{extra}]')"
        ) from error


def listing(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, cutting a long list short."""
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(number: int, noun: str) -> str:
    """`1 prompt`, `2,000 prompts`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def require_choice(value: str, choices: Collection[str], what: str) -> None:
    """Refuse a `value` that is not among `choices`, suggesting the nearest."""
    if value not in choices:
        if str(value) in choices:
            raise InputError(f"Give the {what} {value!r} as text: {str(value)!r}.")
        near = get_close_matches(str(value), list(choices), n=1)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise InputError(f"Unknown {what} {value!r}.{hint} Choose from: {listing(choices, 12)}.")
