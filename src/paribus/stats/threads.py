"""Where the numerics use a second core, and where they must not."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

First = TypeVar("First")
Second = TypeVar("Second")

_ROWS_WORTH_A_THREAD = 100_000


def both(
    first: Callable[[], First], second: Callable[[], Second], rows: int
) -> tuple[First, Second]:
    """Do two jobs, side by side if they have enough `rows`: numpy mostly releases the GIL."""
    if rows < _ROWS_WORTH_A_THREAD:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are small. On a busy machine, BLAS threads spend 100 times longer waiting."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> Any:
    return ThreadpoolController()
