"""What a server's behaviour says about how hard to push it and how long to wait."""

import random
from collections import defaultdict, deque
from statistics import median

from paribus.models.budget import Limits

_WIDENING_PER_REPLY = 0.2
_FIRST_BACKOFF = 0.2
_LONGEST_BACKOFF = 2.0
_LONGEST_THROTTLED_BACKOFF = 15.0
_LEAST_PATIENCE = 10.0
# Counted as a first reply, so that one quick reply does not set the pace.
_ASSUMED_SECONDS = 1.5
_RECENT_REPLIES = 51
# How many times the usual a call may take: its token limit, within these bounds.
_LEAST_STRETCH, _MOST_STRETCH = 60, 600
_LONGEST_STRETCHED = 900.0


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
        self._slowest = 0.0
        # By token limit, since a one-token score says nothing of how long an answer takes.
        self._recent: defaultdict[int, deque[float]] = defaultdict(
            lambda: deque([_ASSUMED_SECONDS], _RECENT_REPLIES)
        )

    def replied(self, max_tokens: int, seconds: float) -> None:
        self._recent[max_tokens].append(seconds)
        self._slowest = max(self._slowest, seconds)
        self.window = min(self.window + _WIDENING_PER_REPLY, self._limits.concurrency)

    def throttled(self) -> None:
        self.window = max(self.window - 1, 1.0)

    def patience(self, max_tokens: int, timeouts: int) -> float:
        """Seconds after which a call counts as hung, given how often it has timed out before.

        Giving up on a slow reply means paying for it twice, so this allows for hundreds of times
        the usual. It goes by the clock alone, since servers misreport or hide reasoning tokens.
        """
        if self._limits.timeout is not None:
            return self._limits.timeout
        stretch = min(max(max_tokens, _LEAST_STRETCH), _MOST_STRETCH)
        stretched = min(stretch * median(self._recent[max_tokens]), _LONGEST_STRETCHED)
        return (_LEAST_PATIENCE + 4 * self._slowest + stretched) * (1 + timeouts)


def backoff(failures: int, *, throttled: bool) -> float:
    """Seconds before the next try: doubling, and scattered so that retries do not bunch up."""
    longest = _LONGEST_THROTTLED_BACKOFF if throttled else _LONGEST_BACKOFF
    return min(_FIRST_BACKOFF * 2.0 ** (failures - 1), longest) * random.uniform(0.5, 1)
