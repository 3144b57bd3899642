"""Options that take one value or several."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from paribus.errors import InputError

Number = TypeVar("Number", int, float)


def repeated(value: Any) -> list[Any]:
    """The values of an option that may be given once, as a list, or not at all."""
    if value is None:
        return []
    single = isinstance(value, str | Mapping) or not isinstance(value, Iterable)
    return [value] if single else list(value)


def comma_list(value: Any) -> list[str]:
    """The names in `a,b`, in `["a", "b"]` or in a mix of the two."""
    names = (name.strip() for one in repeated(value) for name in str(one).split(","))
    return [name for name in names if name]


def number_list(value: Any, kind: Callable[[str], Number], flag: str) -> list[Number]:
    """The numbers in `4,16`, in `[4, 16]` or in `4`. `kind` is `int` or `float`."""
    try:
        return [kind(text) for text in comma_list(value)]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise InputError(f"Cannot read {flag} {value!r}. Give {wanted}, with commas.") from None
