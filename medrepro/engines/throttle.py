"""How many calls may be in flight to a server that throttles, and when."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_STAGGER_SECONDS = 0.002
_WARNING_SECONDS = 60  # between two warnings


class Throttle:
    """Halves the calls in flight when the server throttles, pauses them all, and adds one back for each full round."""

    def __init__(self, name: str, most: int) -> None:
        self._name, self._most, self._allowed, self._flying = name, most, float(most), 0
        self._turn, self._room = asyncio.Lock(), asyncio.Event()
        self._resume = self._warned = float("-inf")
        self.answers = self.in_a_row = 0  # of the replies so far, and of the throttles since the last one

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._turn:
            while self._flying >= int(self._allowed):
                self._room.clear()
                await self._room.wait()
            # Calls that start together come back together, and each then waits for the encoding of all the others.
            await asyncio.sleep(_STAGGER_SECONDS)
            while (left := self._resume - now()) > 0:
                await asyncio.sleep(left)
            self._flying += 1
        try:
            yield
        finally:
            self._flying -= 1
            self._room.set()

    def passed(self) -> None:
        self.answers, self.in_a_row = self.answers + 1, 0
        self._allowed = min(self._most, self._allowed + 1 / self._allowed)

    def pause(self, seconds: float) -> None:
        if now() >= self._resume:  # the calls that were in flight together count as one throttle
            self._allowed, self.in_a_row = max(1, self._allowed / 2), self.in_a_row + 1
        self._resume = max(self._resume, now() + seconds)
        if now() - self._warned >= _WARNING_SECONDS:
            self._warned = now()
            print(
                f"models.{self._name}: the server is throttling. Waiting {seconds:.0f} s, then going on with fewer "
                f"calls in flight: {int(self._allowed)}.",
                file=sys.stderr,
            )


def now() -> float:
    return asyncio.get_running_loop().time()
