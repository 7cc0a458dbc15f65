"""The full-screen app. It only reads and asks: its runs execute in other processes, and outlive it."""

import sys

from textual.screen import Screen

from rerail.core.factory import Factory
from rerail.tui import themes, words
from rerail.tui.keyboard import OrderlyApp
from rerail.tui.screens.main import MainScreen
from rerail.tui.state.desk import Desk


class RerailApp(OrderlyApp):
    TITLE = "Rerail"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False  # Ours is made from the registry of actions.

    def __init__(self, factory: Factory, replay: str | None = None) -> None:
        super().__init__()
        self.desk = desk = Desk(factory)
        desk.list_runs()
        if first := factory.log.history.find(replay) if replay else next(iter(desk.runs), None):
            desk.open_run(first)
        self.main = MainScreen(desk, replays=replay is not None)
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self.theme = (themes.DARK if desk.preferences.is_dark else themes.LIGHT).name
        self.animation_level = "none"

    def get_default_screen(self) -> Screen[None]:
        return self.main


def open_app(factory: Factory, replay: str | None = None) -> None:
    """Runs the app until the user quits. With `replay`, it opens on that run's first event."""
    sys.setswitchinterval(0.001)  # A thread that checks the files must not keep a key waiting.
    app = RerailApp(factory, replay)
    app.run()
    history = factory.log.history
    for run in [each for each in history.running() if each.parent_run_id is None]:
        state = "stays paused" if run.status == "Paused" else "goes on in the background"
        sys.stderr.write(
            f"Run {run.run_id[:8]} of {words.one_line(run.pipeline)} {state}.\n"
            f"Open the app again to see it, or stop it with `rerail cancel {run.run_id[:8]}`.\n"
        )
    if app.return_code:
        sys.exit(app.return_code)
