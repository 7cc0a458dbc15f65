"""Finds where a definition names another resource."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from rerail.core.definitions.catalog import Kind
from rerail.core.definitions.models import Json
from rerail.core.definitions.parsing import static_name
from rerail.core.definitions.source import Keys

_BY_TYPE: dict[str, Kind] = {
    "pipelinereference": "pipeline",
    "datasetreference": "dataset",
    "linkedservicereference": "linked service",
}
# Hand-written references often leave their type out.
_BY_KEY: dict[str | int, Kind] = {
    "pipeline": "pipeline",
    "pipelineReference": "pipeline",
    "dataset": "dataset",
    "inputs": "dataset",
    "outputs": "dataset",
    "linkedServiceName": "linked service",
}
_CONTAINERS = (dict, list)
_DATA_KEYS = frozenset({"body", "mappings", "schema", "structure"})


class Reference(NamedTuple):
    kind: Kind
    name: str
    raw: Json
    keys: Keys


def references_in(value: Any, keys: Keys = ()) -> Iterator[Reference]:
    """The pipelines, datasets and linked services that the JSON names outright, at any depth."""
    if isinstance(value, dict) and (name := static_name(value.get("referenceName"))):
        holder = next((key for key in reversed(keys) if isinstance(key, str)), "")
        kind = _BY_TYPE.get(str(value["type"]).lower()) if "type" in value else _BY_KEY.get(holder)
        if kind:
            yield Reference(kind, name, value, keys)
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if item and isinstance(item, _CONTAINERS) and key not in _DATA_KEYS:
            yield from references_in(item, (*keys, key))
