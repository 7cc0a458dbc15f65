"""WebHook."""

import asyncio
from datetime import timedelta
from typing import Any

from rerail.core.activities.context import Context, TimedOutError
from rerail.core.activities.settings import timespan
from rerail.core.activities.web import exchange
from rerail.core.connectors.http.callback import Callback
from rerail.core.connectors.settings import Settings
from rerail.core.errors import ActivityError
from rerail.core.expressions import member, to_text

_ANSWER_SECONDS = 60


async def webhook(context: Context) -> Any:
    seconds = timespan("timeout", context.input.get("timeout"), default=600)
    body = exchange.object_in(to_text(context.input.get("body")).strip() or "{}")
    if body is None:
        raise ActivityError("2105", "The body of a WebHook must be a JSON object, to take the callBackUri.")
    with exchange.failing_as(exchange.WEB_CODES):
        reports_status = Settings(context.input).flag("reportStatusOnCallBack")
        callback = Callback(exchange.MOST_BYTES)
        async with callback.listening():
            call = exchange.call_of(context, "POST", body | {"callBackUri": callback.uri})
            answer = await exchange.send(context, call, _ANSWER_SECONDS)
            if not answer.head.is_success:
                raise ActivityError("2108", exchange.failure_of(answer))
            text = await _called_back(callback, seconds)
    return _reported(text) if reports_status else exchange.as_output(text)


async def _called_back(callback: Callback, seconds: float) -> str:
    try:
        async with asyncio.timeout(seconds):
            return (await callback.body()).decode("utf-8-sig", "replace") or "{}"
    except TimeoutError:
        raise TimedOutError(
            f"No callback came within {timedelta(seconds=seconds)}. "
            "The callBackUri is on 127.0.0.1, so only a caller on this machine can reach it."
        ) from None


def _reported(text: str) -> Any:
    report = exchange.object_in(text)
    status = to_text(member(report or {}, "StatusCode", None)).strip() or "200"
    if report is None or not (status.isdecimal() and len(status) == 3):
        raise ActivityError("2108", "The callback must be a JSON object whose StatusCode is an HTTP status.")
    output = member(report, "Output", None)
    output = output if isinstance(output, dict) else {} if output is None else {"Response": to_text(output)}
    if int(status) < 400:
        return output
    error = member(report, "Error", None)
    error = error if isinstance(error, dict) else {"Message": error}
    code, message = (to_text(member(error, key, None)) for key in ("ErrorCode", "Message"))
    raise ActivityError(code or status, message or f"The callback gave the status {status}.", output=output)
