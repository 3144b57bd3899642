"""What a server's behaviour says about how hard to push it and how long to wait."""

import random

from paribus.models.budget import Limits

_WIDENING_PER_REPLY = 0.2
_FIRST_BACKOFF = 0.2
_LONGEST_BACKOFF = 2.0
_LONGEST_THROTTLED_BACKOFF = 15.0
# Assumed of a server that has yet to reply.
_FIRST_SLOWEST = 5.0
_FIRST_SECONDS_PER_TOKEN = 0.25
_LEAST_PATIENCE = 10.0
_MOST_WRITING_TIME = 600.0


class Pace:
    """Adapts the number of calls in flight, and the time-out, to one server.

    Attributes:
        window: How many calls may be in flight. Each rate-limited call takes one place away, and
            five replies give one back, so it settles at what the server allows.
        reached: Whether the server has ever responded.
    """

    def __init__(self, limits: Limits) -> None:
        self.window = float(limits.concurrency)
        self.reached = False
        self._limits = limits
        self._slowest = self._seconds = 0.0
        self._tokens = 0

    def replied(self, seconds: float) -> None:
        self._slowest = max(self._slowest, seconds)
        self._seconds += seconds
        self.window = min(self.window + _WIDENING_PER_REPLY, self._limits.concurrency)

    def wrote(self, tokens: int) -> None:
        self._tokens += tokens

    def throttled(self) -> None:
        self.window = max(self.window - 1, 1.0)

    def patience(self, max_tokens: int, timeouts: int) -> float:
        """Seconds after which a call counts as hung, given how often it has timed out before.

        Giving up on a slow reply means paying for it twice, so this allows for the longest reply
        that was asked for, and for a queue on the server.
        """
        if self._limits.timeout is not None:
            return self._limits.timeout
        per_token = self._seconds / self._tokens if self._tokens else _FIRST_SECONDS_PER_TOKEN
        writing = min(max_tokens * per_token, _MOST_WRITING_TIME)
        return (_LEAST_PATIENCE + 4 * (self._slowest or _FIRST_SLOWEST) + writing) * (1 + timeouts)


def backoff(failures: int, *, throttled: bool) -> float:
    """Seconds before the next try: doubling, and scattered so that retries do not bunch up."""
    longest = _LONGEST_THROTTLED_BACKOFF if throttled else _LONGEST_BACKOFF
    return min(_FIRST_BACKOFF * 2.0 ** (failures - 1), longest) * random.uniform(0.5, 1)
