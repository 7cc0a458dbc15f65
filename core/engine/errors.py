"""Turns what an attempt raised into Azure's error object."""

from typing import Any

from rerail.core.activities.context import TimedOutError
from rerail.core.activities.mocks import mock_to_add
from rerail.core.engine.frame import Frame
from rerail.core.errors import ActivityError, RerailError
from rerail.core.expressions import ExpressionError
from rerail.store.events import Error, Status


def status_of(failure: BaseException) -> Status:
    return "TimedOut" if isinstance(failure, TimedOutError) else "Failed"


def error_of(failure: BaseException, activity: str, frame: Frame) -> Error:
    error = {
        "errorCode": "BadRequest",
        "message": str(failure),
        "failureType": "UserError",
        "target": activity,
    }
    if isinstance(failure, ActivityError):
        return error | {"errorCode": failure.code}
    if isinstance(failure, ExpressionError):
        return error | {
            "errorCode": "InvalidTemplate",
            "details": failure.explain(),
            **_advice(failure, frame),
        }
    if isinstance(failure, RerailError):
        return error
    message = f"Rerail met a fault of its own: {type(failure).__name__}: {failure}"
    return error | {"errorCode": "InternalError", "message": message, "failureType": "SystemError"}


def _advice(error: ExpressionError, frame: Frame) -> dict[str, Any]:
    """If what is missing should have come from a made-up output, the mock that would supply it."""
    read = error.missing
    if not (read and read.kind == "activity" and read.name and read.path):
        return {}
    source = frame.result(read.name)
    if not (source and source.mocked and str(read.path[0]).lower() == "output"):
        return {}
    name, path = source.step.name, read.path[1:]
    advice = f"'{name}' is mocked. Give it that output in rerail.toml:\n{mock_to_add(name, path)}"
    return {"message": f"{error} {advice}", "mock": {"activity": name, "path": path}}
