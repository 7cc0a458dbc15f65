"""Two ways to do slow work without holding up the screen."""

import asyncio
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

T = TypeVar("T")

BREATH = 0.002
"""A pause long enough for a key to pass through all of Textual's queues. One turn of the loop is not."""

_SLICE = 0.008


async def in_thread(work: Callable[[], T]) -> T:
    """Unlike asyncio's own threads, one that is left behind does not keep the app from quitting."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    result.set_running_or_notify_cancel()
    Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)


async def gradually(steps: Iterable[object]) -> None:
    """Exhausts an iterator in slices, for work on the trees that the screen is reading."""
    due = time.perf_counter() + _SLICE
    for _ in steps:
        if time.perf_counter() > due:
            await asyncio.sleep(BREATH)
            due = time.perf_counter() + _SLICE
