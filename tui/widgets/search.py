"""The line at the foot of the screen in which a search is typed."""

from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Static


class SearchLine(Horizontal):
    """Its input is made on first use, since most sessions begin without a search."""

    target: Widget | None = None
    """The pane that is being searched, while the line is open."""

    @property
    def is_open(self) -> bool:
        return self.target is not None

    async def open(self, target: Widget, text: str, placeholder: str) -> None:
        from textual.widgets import Input

        self.target, self.display = target, True
        await self.remove_children()
        field = Input(text, placeholder, compact=True, max_length=200)
        await self.mount(Static("/"), field)
        self.screen.set_focus(field)

    def close(self) -> None:
        target, self.target, self.display = self.target, None, False
        if target:
            self.screen.set_focus(target)
