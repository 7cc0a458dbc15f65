"""Makes the parallel lanes of a rerun touch variables in the order in which the earlier run did.

Reuse takes no time, so lanes would otherwise overtake each other. A list that they append to would come
out in another order, and what reads it would count as changed and be repeated.
"""

import asyncio
from heapq import heappop, heappush
from itertools import count


class Turnstile:
    def __init__(self) -> None:
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = count()

    async def wait(self, seq: int) -> None:
        """Waits until no lane can move, and none waits for an earlier event than `seq`."""
        turn = asyncio.get_running_loop().create_future()
        heappush(self._waiting, (seq, next(self._arrivals), turn))
        await turn

    def let_one_through(self) -> bool:
        while self._waiting:
            if not (turn := heappop(self._waiting)[2]).done():
                turn.set_result(None)
                return True
        return False
