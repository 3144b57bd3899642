"""Options that take one value or several."""

from collections.abc import Iterable, Mapping
from typing import Any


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
