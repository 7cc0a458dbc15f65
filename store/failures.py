"""Follows a run's failure down to its root causes, through loops, handlers and child runs."""

from collections.abc import Iterator
from typing import NamedTuple

from rerail.store.events import Error
from rerail.store.log import DATA, NODE, SEQ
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


def _traced(run: RunTree) -> Iterator[Node]:
    """The activities that led to the run's end. There may be 100,000, so they are read a level at a time."""
    found: set[int] = set()
    level = set(run.root.finish.get("causes", ()))
    while level:
        found |= level
        nodes = [run.nodes[number] for number in level]
        yield from (node for node in nodes if node.kind == "activity")
        endings = [row for node in nodes for row in node.rows[1:] if '"causes":' in row[DATA]]
        level = {cause for fields in run.log.fields_of(endings) for cause in fields.get("causes", ())} - found


def _root_causes(run: RunTree, above: tuple[Step, ...]) -> Iterator[Failure]:
    failed = (run.nodes[row[NODE]] for row in run.failed_rows if row[SEQ] <= run.cursor)
    if run.root.ended is not None:
        failed = (node for node in sorted(_traced(run), key=lambda node: node.rows[-1][SEQ]))
    for node in failed:
        stack = (*above, *(Step(run, outer) for outer in node.path()))
        child = run.child(node)
        deeper = _root_causes(child, stack) if child else iter(())
        if first := next(deeper, None):
            yield first
            yield from deeper
        elif node.status == "TimedOut" or (node.status == "Failed" and not node.finish.get("causes")):
            yield Failure(stack)
