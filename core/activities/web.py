"""The Web activity, where it calls Azure's run API. That is how a pipeline cancels itself."""

from typing import Any

from rerail.core.activities.context import Context
from rerail.core.errors import ActivityError
from rerail.core.expressions import to_text


def calls_run_api(context: Context) -> bool:
    return context.run_api.serves(*_request_line(context))


async def web(context: Context) -> Any:
    status, body = context.call_run_api(*_request_line(context), context.input.get("body"))
    output = {
        **(body if isinstance(body, dict) else {"Response": to_text(body)}),
        "ADFWebActivityResponseHeaders": {},
        "ADFHttpStatusCodeInResponse": str(status),
    }
    if status >= 400:
        raise ActivityError("2108", to_text(body), output=output)
    return output


def _request_line(context: Context) -> tuple[str, str]:
    return str(context.input.get("method")).upper(), str(context.input.get("url")).strip()
