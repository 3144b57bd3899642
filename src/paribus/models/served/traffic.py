"""The calls in flight to one server."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

from paribus.models.served.pace import Pace

T = TypeVar("T")

_SECONDS_BETWEEN_CHECKS = 0.1


class Traffic:
    """Admits as many calls as the window allows, and cuts off those that hang.

    A semaphore and a time-out would do, except that both limits move while calls are waiting.
    """

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._admitted = 0
        self._queue: deque[asyncio.Future[None]] = deque()
        self._flights: dict[asyncio.Timeout, tuple[float, Callable[[], float]]] = {}
        self._watching = False

    async def run(self, call: Callable[[], Awaitable[T]], patience: Callable[[], float]) -> T:
        """Await `call` in its turn. Raises TimeoutError once it has taken `patience` seconds."""
        turn = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        self._admit()
        await turn
        if not self._watching:
            self._watching = True
            self._cut_off_hung()
        timeout = asyncio.timeout(None)
        self._flights[timeout] = time.monotonic(), patience
        try:
            async with timeout:
                return await call()
        finally:
            del self._flights[timeout]
            self._admitted -= 1
            self._admit()

    def _admit(self) -> None:
        while self._queue and self._admitted + 1 <= self._pace.window:
            turn = self._queue.popleft()
            if not turn.cancelled():
                self._admitted += 1
                turn.set_result(None)

    def _cut_off_hung(self) -> None:
        now = time.monotonic()
        for timeout, (started, patience) in self._flights.items():
            if now - started > patience() and not timeout.expired():
                timeout.reschedule(0)
        asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_CHECKS, self._cut_off_hung)
