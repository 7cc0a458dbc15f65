"""What the command palette offers."""

from collections.abc import Callable, Iterator
from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from rerail.tui.actions import ACTIONS, GROUPS
from rerail.tui.screens.main import MainScreen
from rerail.tui.themes import literal


class Commands(Provider):
    """Every action, with its key or the reason why it is not available, and every pipeline."""

    async def discover(self) -> Hits:
        for name, note, command in self._entries():
            yield DiscoveryHit(_display(name, note), command, name)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for name, note, command in self._entries():
            if score := matcher.match(name) or 0.01 * (query.casefold() in note.casefold()):
                yield Hit(score, _display(name, note), command, name)

    def _entries(self) -> Iterator[tuple[str, str, Callable[[], None]]]:
        screen = self.screen
        assert isinstance(screen, MainScreen)
        for action in sorted(ACTIONS.values(), key=lambda each: GROUPS.index(each.group)):
            note = f"{action.key}  {action.refusal(screen.desk) or action.help}"
            yield action.label, note, partial(screen.action_act, action.name)
        for name in screen.desk.files.names:
            yield name, "Open this pipeline", partial(screen.open_pipeline, name)


def _display(name: str, note: str) -> Content:
    return Content.assemble(literal(f"{name:<24} "), literal(note).stylize("not bold $dim"))
