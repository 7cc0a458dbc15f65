"""Runs blocking work off the engine's thread. A cancel asks the work to stop, and waits until it has."""

import asyncio
from collections.abc import Callable
from threading import Event
from typing import Any

from rerail.core.engine.session import Session


async def run_blocking(session: Session, work: Callable[[], Any], cancelled: Event) -> Any:
    with session.clock.real_work():
        if session.request.seed is not None:
            return work()  # One at a time, so that the order is the same in every run.
        # Work that had to wait for a free thread may no longer be wanted.
        done = asyncio.wrap_future(session.threads.submit(lambda: None if cancelled.is_set() else work()))
        while not done.done():
            try:
                await asyncio.wait([done])
            except asyncio.CancelledError:
                cancelled.set()
    # Work that got done despite a cancel is on record as done, so that a rerun does not repeat it.
    if cancelled.is_set() and (done.exception() or done.result() is None):
        raise asyncio.CancelledError
    return done.result()
