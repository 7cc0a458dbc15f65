"""Follows a run's failure down to its root causes, through loops, handlers and child runs."""

from collections.abc import Iterator
from typing import NamedTuple

from rerail.store.events import Error
from rerail.store.log import NODE, SEQ
from rerail.store.node import Node
from rerail.store.run_tree import RunTree


class Step(NamedTuple):
    """One level of a failure's stack."""

    run: RunTree
    node: Node

    @property
    def location(self) -> str:
        """Where the activity stood when it ran, as `file:line`."""
        definition = self.run.definition
        line = definition["lines"].get(self.node.name) if self.node.kind == "activity" else None
        return f"{definition['file']}:{line}" if line else str(definition["file"])


class Failure(NamedTuple):
    """A failed activity that no other failure explains."""

    stack: tuple[Step, ...]
    """From the run that was asked about down to the activity."""

    @property
    def step(self) -> Step:
        return self.stack[-1]

    @property
    def error(self) -> Error:
        return self.step.node.error or {}


def root_causes(run: RunTree) -> Iterator[Failure]:
    """Why the run failed or was cancelled, earliest first. While it goes on: what has failed so far."""
    return _root_causes(run, ())


def _traced(run: RunTree, causes: list[int]) -> set[int]:
    """The failed nodes named, and all those in this run that led to them."""
    found: set[int] = set()
    pending = list(causes)
    while pending:
        number = pending.pop()
        if number not in found:
            found.add(number)
            pending += run.nodes[number].finish.get("causes", ())
    return found


def _root_causes(run: RunTree, above: tuple[Step, ...]) -> Iterator[Failure]:
    if run.root.ended is None:
        numbers = {row[NODE] for row in run.failed_rows if row[SEQ] <= run.cursor}
    else:
        numbers = _traced(run, run.root.finish.get("causes", []))
    for node in sorted((run.nodes[number] for number in numbers), key=lambda node: node.rows[-1][SEQ]):
        if node.kind != "activity":
            continue
        stack = (*above, *(Step(run, outer) for outer in node.path()))
        child = run.child(node)
        deeper = _root_causes(child, stack) if child else iter(())
        if first := next(deeper, None):
            yield first
            yield from deeper
        elif node.status == "TimedOut" or (node.status == "Failed" and not node.finish.get("causes")):
            yield Failure(stack)
