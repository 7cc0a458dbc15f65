"""What an expression can read from its scope, found without evaluating it."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from rerail.core.expressions.tree import Access, Call, Literal, Node, children

Path: TypeAlias = tuple[str | int, ...]


class Read(NamedTuple):
    """A reference such as `activity('A').output.value[0]`: `Read("activity", "A", ("output", "value", 0))`.

    `kind` is parameter, global, system, variable, activity, item, dataset, linkedService or trigger.
    `name` is None when it is computed or the whole collection is read. `path` ends at the first computed key.
    """

    kind: str
    name: str | None
    path: Path = ()


_PIPELINE_COLLECTIONS = {
    "parameters": "parameter",
    "globalparameters": "global",
    "libraryvariables": "global",
}
# Each function's kind of read, and the keys that it implies.
_NAMED_BY_ARGUMENT: dict[str, tuple[str, Path]] = {
    "variables": ("variable", ()),
    "activity": ("activity", ()),
    "actions": ("activity", ()),
    "body": ("activity", ("output",)),
    "outputs": ("activity", ("output",)),
}
_NAMED_BY_KEY: dict[str, tuple[str, Path]] = {
    "dataset": ("dataset", ()),
    "linkedservice": ("linkedService", ()),
    "trigger": ("trigger", ()),
    "triggeroutputs": ("trigger", ("outputs",)),
    "triggerbody": ("trigger", ("outputs", "body")),
}


def reads_in(node: Node) -> Iterator[Read]:
    """Every read in the tree, those in branches that may not be taken included."""
    inner = children(node)
    if isinstance(node, Access):
        inner = (*node.target.arguments, *inner[1:])
    if isinstance(node, Access | Call):
        yield from reads_of(node)
    for child in inner:
        yield from reads_in(child)


def reads_of(node: Access | Call) -> tuple[Read, ...]:
    """What this one call reads, leaving aside its arguments."""
    call, path = (node.target, tuple(_constant_keys(node))) if isinstance(node, Access) else (node, ())
    function = call.name.lower()
    if function == "pipeline":
        return _pipeline_reads(path)
    if function == "item":
        return (Read("item", None, path),)
    if function in _NAMED_BY_KEY:
        kind, implied = _NAMED_BY_KEY[function]
        return (_named_by_key(kind, implied + path),)
    if function in _NAMED_BY_ARGUMENT:
        kind, implied = _NAMED_BY_ARGUMENT[function]
        argument = call.arguments[0]
        name = argument.value if isinstance(argument, Literal) and isinstance(argument.value, str) else None
        return (Read(kind, name, implied + path),)
    return ()


def _constant_keys(access: Access) -> Iterator[str | int]:
    for step in access.steps:
        key = step.key.value if isinstance(step.key, Literal) else None
        if not isinstance(key, str | int):
            return
        yield key


def _pipeline_reads(path: Path) -> tuple[Read, ...]:
    if not path:
        return Read("parameter", None), Read("global", None), Read("system", None)
    if kind := _PIPELINE_COLLECTIONS.get(str(path[0]).lower()):
        return (_named_by_key(kind, path[1:]),)
    return (_named_by_key("system", path),)


def _named_by_key(kind: str, path: Path) -> Read:
    return Read(kind, str(path[0]), path[1:]) if path else Read(kind, None)
