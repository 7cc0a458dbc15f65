"""The line at the foot of the screen in which a search is typed."""

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Static


class SearchLine(Horizontal):
    target: Widget | None = None
    """The pane that is being searched, while the line is open."""

    @property
    def is_open(self) -> bool:
        return self.target is not None

    def compose(self) -> ComposeResult:
        yield Static("/")
        yield Input(compact=True, max_length=200, select_on_focus=False)

    def open(self, target: Widget, text: str, placeholder: str) -> None:
        field = self.query_one(Input)
        self.target, self.display = target, True
        with self.prevent(Input.Changed):
            field.value, field.placeholder = text, placeholder
        field.select_all()
        self.screen.set_focus(field)

    def close(self, focus: Widget | None = None) -> None:
        target, self.target, self.display = self.target, None, False
        if target:
            self.screen.set_focus(focus or target)
