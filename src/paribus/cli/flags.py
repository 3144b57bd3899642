"""The base of a group of flags that are passed on to the library as they stand."""

from typing import Any


class Flags:
    def keywords(self) -> dict[str, Any]:
        """The keywords that the library's functions take."""
        return vars(self)
