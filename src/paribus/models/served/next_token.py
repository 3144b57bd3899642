"""Scores read from a server's list of the likeliest next tokens."""

import math
import re
from operator import itemgetter

# What the listed probabilities may have lost to rounding.
_ROUNDING = 1e-6
_WORD = re.compile(r" [A-Za-z]+")


class NextTokens:
    """The candidates for the next token, each with its log-probability.

    Attributes:
        chat: Whether the token opens a chat turn, where white space around it means nothing.
    """

    def __init__(self, listed: list[tuple[str, float]], *, chat: bool) -> None:
        self.chat = chat
        self._ranked = sorted(listed, key=itemgetter(1), reverse=True)
        self._spellings = [self._spelling(token) for token, _ in self._ranked]

    def likeliest(self) -> str:
        return self._ranked[0][0]

    def runner_up(self) -> str:
        """A listed word, if possible not the likeliest, whose value is too often near zero."""
        words = (token for token, _ in self._ranked[1:] if _WORD.fullmatch(token))
        return next(words, self.likeliest())

    def logprob(self, text: str) -> float | None:
        """The log-probability of `text` as one token; None if it is not listed."""
        wanted = self._spelling(text)
        values = [self._ranked[at][1] for at, one in enumerate(self._spellings) if one == wanted]
        if not values:
            return None
        return values[0] + math.log(sum(math.exp(value - values[0]) for value in values))

    def bound(self) -> float:
        """The most that a token can have without being listed."""
        rest = max(1 - sum(math.exp(min(value, 0)) for _, value in self._ranked), 0) + _ROUNDING
        return min(math.log(rest), self._ranked[-1][1])

    def begins(self, text: str) -> bool:
        """Whether the likeliest token is the start of `text`, and so shows it to be longer."""
        start, whole = self._spellings[0], self._spelling(text)
        return len(start.strip()) > 1 and whole != start and whole.startswith(start)

    def _spelling(self, text: str) -> str:
        return (text.strip() or text) if self.chat else text
