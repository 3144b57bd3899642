"""Scores read from a server's list of the likeliest next tokens."""

import math
import re
from dataclasses import dataclass

# What the listed probabilities may have lost to rounding.
_ROUNDING = 1e-6
_WORD = re.compile(r" [A-Za-z]+")


@dataclass(frozen=True)
class NextTokens:
    """The candidates for the next token.

    Attributes:
        chat: Whether the token opens a chat turn, where white space around it means nothing.
    """

    listed: list[tuple[str, float]]
    chat: bool

    def likeliest(self) -> str:
        return max(self.listed, key=lambda pair: pair[1])[0]

    def runner_up(self) -> str:
        """A listed word, if possible not the likeliest, whose value is too often near zero."""
        ranked = [token for token, _ in sorted(self.listed, key=lambda pair: -pair[1])]
        return next((token for token in ranked[1:] if _WORD.fullmatch(token)), ranked[0])

    def logprob(self, text: str) -> float | None:
        """The log-probability of `text` as one token; None if it is not listed."""
        wanted = self._spelling(text)
        values = [value for token, value in self.listed if self._spelling(token) == wanted]
        if not values:
            return None
        top = max(values)
        return top + math.log(sum(math.exp(value - top) for value in values))

    def bound(self) -> float:
        """The most that a token can have without being listed."""
        rest = max(1 - sum(math.exp(min(value, 0)) for _, value in self.listed), 0) + _ROUNDING
        return min(math.log(rest), *(value for _, value in self.listed))

    def begins(self, text: str) -> bool:
        """Whether the likeliest token is the start of `text`, and so shows it to be longer."""
        start, whole = self._spelling(self.likeliest()), self._spelling(text)
        return len(start.strip()) > 1 and whole != start and whole.startswith(start)

    def _spelling(self, text: str) -> str:
        return (text.strip() or text) if self.chat else text
