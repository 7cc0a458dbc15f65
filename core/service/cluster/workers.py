"""Runs data activities, in this process or on the workers of a Dask cluster."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rerail.core.activities.job import Job
from rerail.core.connectors.real.bindings import RealBindings
from rerail.core.connectors.real.settings import ProfileSettings


class Workers:
    def __init__(self, settings: ProfileSettings) -> None:
        self._settings = settings

    def run(self, handler: Callable[[Job], Any], job: Job, services: RealBindings, *, portable: bool) -> Any:
        return handler(replace(job, services=services))

    def close(self) -> None:
        pass
