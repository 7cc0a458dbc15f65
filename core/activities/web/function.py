"""Azure Function."""

from typing import Any

from rerail.core.activities.context import Context
from rerail.core.activities.web import exchange
from rerail.core.errors import ActivityError
from rerail.core.expressions import to_text

_ANSWER_SECONDS = 230
_CODES = {"CredentialMissing": "3606", **dict.fromkeys(exchange.WEB_CODES, "3608")}


async def function(context: Context) -> Any:
    settings = context.input
    if settings.get("functionSetId"):
        message = "Rerail does not support Fabric's user data functions. Mock the activity."
        raise ActivityError("NotSupportedByRerail", message)
    method = exchange.method_of(context, "GET POST PUT DELETE OPTIONS HEAD TRACE", "3602")
    name, service = to_text(settings.get("functionName")).strip().lstrip("/"), settings.get("linkedService")
    if not (name and service):
        raise ActivityError(
            "BadRequest", "An Azure Function activity needs a functionName and a linked service."
        )
    body = None if method in {"GET", "HEAD"} else settings.get("body")
    with exchange.failing_as(_CODES):
        caller = exchange.caller_of(context)
        call = caller.through(service, method, f"api/{name}", settings.get("headers"), body)
        answer = await exchange.send(context, call, _ANSWER_SECONDS)
    if not answer.head.is_success:
        raise ActivityError(
            "3608",
            f"Call to provided Azure function '{name}' failed with status-'{answer.head.status_code}' "
            f"and message - '{answer.excerpt()}'.",
        )
    output = exchange.object_in(text) if (text := answer.text()) else {"Response": ""}
    if output is None:
        raise ActivityError("3603", "Response Content is not a valid JObject.")
    return output | {
        "ADFAzureFunctionActivityResponseHeaders": exchange.headers_in(answer),
        "executionDuration": round(context.elapsed()),
    }
