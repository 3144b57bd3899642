"""The errors that paribus raises. Each message names the cause and the next step."""

from collections.abc import Iterator
from contextlib import contextmanager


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
