"""Breakpoints, pausing and stepping, for one top-level run and its children."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from rerail.core.engine.clock import Clock
from rerail.core.expressions import ExpressionError, Scope, compile_expression
from rerail.store.events import Breakpoint


class Supplied(NamedTuple):
    """An output given in the debugger, in place of running the activity."""

    output: Any


class Debugger:
    """While it is paused, every activity that is about to start is held, and the clock stands still."""

    def __init__(self, clock: Clock) -> None:
        self.is_armed = False
        """False is the usual case, in which an activity need not ask anything else."""
        self.on_failure = False
        self.holds: dict[tuple[str, int], asyncio.Future[Supplied | None]] = {}
        """The activities that wait for the user, by run id and node."""
        self.announce: Callable[[bool], None] = lambda is_standing: None
        self._clock = clock
        self._breakpoints: dict[tuple[str, str], str | None] = {}
        self._is_paused = False
        self._is_standing = False

    def set_breakpoints(self, breakpoints: Iterable[Breakpoint], on_failure: bool) -> None:
        self._breakpoints = {
            (each.pipeline.lower(), each.activity.lower()): each.condition for each in breakpoints
        }
        self.on_failure = on_failure
        self.is_armed = self._is_paused or bool(self._breakpoints)

    def reason_to_hold(self, pipeline: str, activity: str, scope: Scope) -> str | None:
        key = pipeline.lower(), activity.lower()
        if key in self._breakpoints:
            condition = self._breakpoints[key]
            try:
                if condition is None or compile_expression(condition).evaluate(scope) is not False:
                    return "breakpoint"
            except ExpressionError:
                return "breakpoint, whose condition cannot be evaluated here"
        return "paused" if self._is_paused else None

    async def hold(self, run_id: str, node: int) -> Supplied | None:
        self.holds[run_id, node] = asyncio.get_running_loop().create_future()
        self.pause()
        try:
            return await self.holds[run_id, node]
        finally:
            self.holds.pop((run_id, node), None)

    def pause(self) -> None:
        self._is_paused = self.is_armed = True
        self._stand(True)

    def resume(self) -> None:
        self._is_paused = False
        self.is_armed = bool(self._breakpoints)
        self._stand(False)
        for key in list(self.holds):
            self._release(key, None)

    def step(self, run_id: str, node: int, supplied: Supplied | None = None) -> None:
        """Lets one held activity go: that one, or else the first. What follows it is held again."""
        key = (run_id, node) if (run_id, node) in self.holds else next(iter(self.holds), None)
        if self._is_paused:
            self._stand(False)
        if key:
            self._release(key, supplied)

    def note_finish(self) -> None:
        """A stepped activity may have been the last of its lane, while others are still held."""
        if self.holds:
            self._stand(True)

    def _release(self, key: tuple[str, int], supplied: Supplied | None) -> None:
        release = self.holds.pop(key)
        if not release.done():
            release.set_result(supplied)

    def _stand(self, is_standing: bool) -> None:
        if is_standing != self._is_standing:
            self._is_standing = is_standing
            if is_standing:
                self._clock.pause()
            else:
                self._clock.resume()
            self.announce(is_standing)
