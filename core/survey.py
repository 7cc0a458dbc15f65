"""Says what a run would do about each thing that a factory reaches for."""

from typing import Literal, NamedTuple

from rerail.core.activities.table import HANDLERS
from rerail.core.config import Config
from rerail.core.connectors.targets import kind_of
from rerail.core.definitions.catalog import Definitions


class ServiceUse(NamedTuple):
    name: str
    type: str
    mode: Literal["sandboxed", "mocked", "real"]


def survey(definitions: Definitions, config: Config) -> list[ServiceUse]:
    """Each linked service, then each type of activity that only a mock can answer for."""
    dataset_types = {
        str(dataset.linked_service.get("referenceName")).lower(): dataset.type
        for dataset in definitions.datasets.values()
        if dataset.linked_service
    }
    services = [
        ServiceUse(
            name,
            each.type,
            "sandboxed" if kind_of(each.type, dataset_types.get(name.lower(), "")) else "mocked",
        )
        for name, each in definitions.linked_services.items()
    ]
    types = {activity.type for pipeline in definitions.pipelines.values() for activity in pipeline.walk()}
    unanswered = sorted(kind for kind in types if kind not in HANDLERS or kind == "WebActivity")
    return [*services, *(ServiceUse(kind, "activity", "mocked") for kind in unanswered)]
