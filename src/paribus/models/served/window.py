"""Noticing a server that drops part of a long prompt without saying so, as Ollama does."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Sequence

from paribus.models.served.failures import HTTPError

Count = Callable[[str], Awaitable[int]]

_PIECES = re.compile(r"\w+|[^\w\s]+")
_SMALLEST_WINDOW = 2000


class Window:
    """A low count of input tokens may only be a rough or made-up one, so it is put to the test."""

    def __init__(self) -> None:
        self._truncates: bool | None = None

    async def cut(self, texts: Sequence[str], read: int, count: Count, lock: asyncio.Lock) -> bool:
        """Whether a server that reports `read` tokens has left out part of these texts.

        `count` has the server count another text. It is used only at the first suspicion.
        """
        if read < _SMALLEST_WINDOW or self._truncates is False:
            return False
        prompt = " ".join(texts)
        if not _too_few(read, prompt):
            return False
        async with lock:
            if self._truncates is None:
                self._truncates = await _is_capped(read, prompt, count)
            return self._truncates


def _too_few(read: int, prompt: str) -> bool:
    # No prompt has fewer tokens than pieces, but a near miss counts only at a usual window's size.
    if abs(read - 2 ** round(math.log2(read))) <= 2:
        return len(_PIECES.findall(prompt)) > read
    return len(prompt.split()) > 2 * read


async def _is_capped(read: int, prompt: str, count: Count) -> bool:
    """Whether the server's count falls with a short text, yet does not rise with a longer one."""
    try:
        return 0 < await count("Hi") < read / 2 and await count(f"{prompt} {prompt}") < 1.5 * read
    except HTTPError:
        # A server that refuses a long prompt does not shorten it.
        return False
