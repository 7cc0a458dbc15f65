"""Azure's REST routes for pipeline runs."""

import re
from typing import Any, Protocol
from urllib.parse import parse_qsl, urlsplit

from rerail.core.errors import UsageError
from rerail.store.errors import UnknownRunError
from rerail.store.history import RunSummary
from rerail.store.log import Log

_CANCEL = r"(?i)(?:/subscriptions/.*/factories/[^/]*)?/+pipelineruns/([^/]+)/cancel/?"


class Runs(Protocol):
    """What the routes need of a factory."""

    @property
    def log(self) -> Log: ...

    def cancel(self, run: str, *, recursive: bool, by: tuple[str, int] | None) -> RunSummary: ...


class Routes:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    def serves(self, method: str, url: str) -> bool:
        try:
            address = urlsplit(url)
        except ValueError:
            return False
        host = address.netloc.lower()
        is_azure = host == "management.azure.com" or host.endswith(".dev.azuresynapse.net")
        return is_azure and method == "POST" and re.fullmatch(_CANCEL, address.path) is not None

    def answer(self, method: str, url: str, body: Any, caller: tuple[str, int]) -> tuple[int, Any]:
        address = urlsplit(url)
        query = {key.lower(): value.lower() for key, value in parse_qsl(address.query)}
        run_id = re.sub(_CANCEL, r"\1", address.path)
        try:
            run_id = self._current(run_id, caller[0])
            self._runs.cancel(run_id, recursive=query.get("isrecursive") == "true", by=caller)
        except UnknownRunError as error:
            return 404, {"error": {"code": "NotFound", "message": str(error)}}
        except UsageError as error:
            return 400, {"error": {"code": "PipelineRunNotRunning", "message": str(error)}}
        return 200, None

    def _current(self, run_id: str, caller_id: str) -> str:
        """A reused step may hold the id of the run that the caller's run repeats. It means the rerun."""
        history = self._runs.log.history
        named = history.find(run_id)
        if named.ended is None:
            return named.run_id
        family = history.family(history.find(caller_id).root_id)
        return next((run.run_id for run in family if run.group_id == named.group_id), named.run_id)
