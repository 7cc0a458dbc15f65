"""The form that starts a rerun, with a preview of what would run and what would be reused."""

from collections import Counter
from typing import Any, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import RadioButton, RadioSet, Static

from rerail.core.errors import RerailError
from rerail.core.factory import Factory, RunRequest
from rerail.core.requests import SecretsNeededError
from rerail.store.reports import planned
from rerail.tui import words
from rerail.tui.patience import in_thread
from rerail.tui.screens.dialogs import buttons, listing
from rerail.tui.screens.run_form import Field, Form, profile_warning
from rerail.tui.state.outline import Fixed, Row
from rerail.tui.state.spans import Line
from rerail.tui.themes import literal

Steps = Counter[tuple[str, str, str]]
"""How often each pipeline's activity would run for each reason. With no reason, it would be reused."""


class Modes(RadioSet):
    """Moving to a mode chooses it, so that the preview is always of what Enter would start."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,right,j", "turn(1)", "Next"),
        Binding("up,left,k", "turn(-1)", "Previous"),
    ]

    def action_turn(self, by: int) -> None:
        modes = list(self.query(RadioButton))
        modes[(self.pressed_index + by) % len(modes)].value = True


class RerunForm(Form):
    AUTO_FOCUS = "Modes"
    keys = "↑↓ Choose · enter Rerun · esc Close"

    def __init__(self, factory: Factory, request: RunRequest, activity: str | None) -> None:
        self._earlier = factory.log.history.find(request.rerun_of or "")
        super().__init__(f"Rerun {self._earlier.pipeline}")
        self._factory, self._request = factory, request
        self._modes: dict[str, dict[str, Any]] = {"What failed or changed": {}, "All": {"everything": True}}
        if activity:
            self._modes[f"From here: {words.one_line(activity, 50)}"] = {"start_at": activity}
        self._plan = listing([], is_flat=True, id="plan")

    def contents(self) -> ComposeResult:
        if self._factory.profile:
            yield profile_warning(self._factory.profile)
        modes = (RadioButton(literal(name), not change) for name, change in self._modes.items())
        yield Modes(*modes, compact=True)
        yield Vertical(id="secrets")
        yield Static(id="outlook", classes="note")
        yield self._plan
        yield from buttons("Rerun")

    def on_mount(self) -> None:
        self._preview()

    def on_radio_set_changed(self) -> None:
        self._preview()

    def action_accept(self) -> None:
        if empty := [field for field in self.query(Field) if not field.input.value]:
            empty[0].input.focus()
            self.complain(f"{empty[0].declared.name} is secure and was not stored. Give it again.")
        elif (parameters := self.parameters()) is not None:
            self.answer(self._chosen(parameters))

    def _chosen(self, parameters: dict[str, Any]) -> RunRequest:
        change = list(self._modes.values())[max(self.query_one(Modes).pressed_index, 0)]
        return self._request.model_copy(update={**change, "parameters": parameters})

    @work(exclusive=True)
    async def _preview(self) -> None:
        self._show("Working out what would run…", Counter())
        request = self._chosen({})
        try:
            steps = await in_thread(lambda: _steps(self._factory, request))
        except SecretsNeededError as error:
            self._show("There is no preview, because it depends on the secure parameters.", Counter())
            await self._ask_for(error.names)
        except RerailError as error:
            self._show("", Counter())
            self.complain(error)
        else:
            running = sum(times for (_, _, reason), times in steps.items() if reason)
            self._show(f"{running:,} would run, and {steps.total() - running:,} would be reused.", steps)
            self.complain("")

    async def _ask_for(self, names: list[str]) -> None:
        if not self.query(Field):
            declared = self._factory.definitions.pipeline(self._earlier.pipeline).parameters
            fields = [Field(declared[name]) for name in names]
            await self.query_one("#secrets").mount_all(fields)
            fields[0].input.focus()

    def _show(self, outlook: str, steps: Steps) -> None:
        self.query_one("#outlook", Static).update(outlook)
        ordered = sorted(steps.items(), key=lambda each: not each[0][2])
        self._plan.outline.show(
            Fixed(None, [], [self._row(*step, times) for step, times in ordered]), afresh=True
        )
        self._plan.sync()

    def _row(self, pipeline: str, activity: str, reason: str, times: int) -> Row:
        line: Line = [
            ("▶ run    ", "warn") if reason else ("↻ reuse  ", "busy"),
            ("" if pipeline == self._earlier.pipeline else f"{pipeline} ▸ ", "dim"),
            (activity, "plain"),
            (f" ({times:,} times)" if times > 1 else "", "number"),
            (f"  {reason}", "dim"),
        ]
        return Fixed((pipeline, activity, reason), line)


def _steps(factory: Factory, request: RunRequest) -> Steps:
    return Counter(
        (step.run.pipeline, step.node.name, step.reason) for step in planned(factory.plan(request))
    )
