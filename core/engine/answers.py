"""Who answers for an activity: the user's mock, its own handler, or else a stand-in."""

from typing import Any

from rerail.core.activities.context import Context
from rerail.core.activities.mocks import Mock, empty_output
from rerail.core.engine.frame import Frame
from rerail.core.engine.steps import Step


def can_execute(step: Step, frame: Frame, context: Context) -> bool:
    """Whether the activity has a handler, and what it reaches for is here."""
    handler = step.handler
    if handler is None or (handler.uses_sandbox and frame.run.session.request.dry_run):
        return False
    return handler.reaches is None or handler.reaches(context)


async def made_up(
    step: Step, frame: Frame, context: Context, mock: Mock | None, *, is_executable: bool
) -> Any:
    """The answer of a mock or a stand-in."""
    turn = frame.turns.get(step.name, 0)
    frame.turns[step.name] = turn + 1
    if mock is None:
        return empty_output(step.type, context.input)
    frame.run.session.mocks_used.add(id(mock))
    if mock.rows_file and is_executable and step.handler:
        await mock.take_turn(turn)
        return await step.handler.run(context)
    return await mock.answer(turn, empty_output(step.type, context.input))
