"""One line of text whose parts can be clicked."""

from collections.abc import Sequence
from typing import NamedTuple

from textual import events
from textual.strip import Strip
from textual.widget import Widget

from rerail.tui.state.spans import Line, fit, length
from rerail.tui.widgets.strips import strip


class Piece(NamedTuple):
    line: Line
    action: str | None = None
    """The Textual action that a click runs."""


class Bar(Widget):
    """Pieces on the left that do not fit are dropped, last first. Those on the right always stay."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._sides: tuple[Sequence[Piece], Sequence[Piece]] = (), ()

    @property
    def text(self) -> str:
        return "".join(text for piece in self._laid_out() for text, _ in piece.line)

    def show(self, left: Sequence[Piece], right: Sequence[Piece] = ()) -> None:
        if (left, right) != self._sides:
            self._sides = left, right
            self.refresh()

    def render_line(self, y: int) -> Strip:
        return strip(self, [span for piece in self._laid_out() for span in piece.line], self.size.width)

    async def on_click(self, event: events.Click) -> None:
        x = event.x
        for piece in self._laid_out():
            x -= length(piece.line)
            if x < 0:
                if piece.action:
                    await self.run_action(piece.action)
                return

    def _laid_out(self) -> list[Piece]:
        left, right = self._sides
        room, kept = self.size.width - sum(length(piece.line) for piece in right), list(left)
        while len(kept) > 1 and sum(length(piece.line) for piece in kept) > room:
            kept.pop()
        spare = room - sum(length(piece.line) for piece in kept)
        if spare < 0:
            return [*(piece._replace(line=fit(piece.line, room)) for piece in kept), *right]
        return [*kept, Piece([(" " * spare, "plain")]), *right]
