"""Every execution of a run and its children, in an order that parallel work does not change."""

from collections.abc import Iterator
from typing import NamedTuple

from rerail.store.events import Status
from rerail.store.node import Node
from rerail.store.run_tree import RunTree


class Execution(NamedTuple):
    """One activity in one iteration of one run."""

    run: RunTree
    attempts: list[Node]
    around: tuple[Node, ...]
    """The iterations that it is in and the activities that called its pipeline, outermost first."""

    @property
    def node(self) -> Node:
        return self.attempts[-1]

    @property
    def status(self) -> Status:
        return self.node.status

    @property
    def has_run(self) -> bool:
        return self.status not in {"Skipped", "Inactive"}

    @property
    def iterations(self) -> list[Node]:
        return [node for node in self.around if node.kind == "iteration"]

    @property
    def callers(self) -> list[Node]:
        return [node for node in self.around if node.kind == "activity"]

    @property
    def indexes(self) -> list[int]:
        return [node.start["index"] for node in self.iterations]

    def __str__(self) -> str:
        called = f" in {self.run.pipeline}" if self.callers else ""
        return f"'{self.node.name}'{called}" + (f", iteration {self.indexes}" if self.iterations else "")


Executions = dict[tuple[str, str], list[Execution]]
"""By pipeline and activity."""


def executions_of(run: RunTree) -> Executions:
    found: Executions = {}
    for execution in _inside(run, run.root, ()):
        found.setdefault((execution.run.pipeline, execution.node.name), []).append(execution)
    return found


def _inside(run: RunTree, parent: Node, around: tuple[Node, ...]) -> Iterator[Execution]:
    children = parent.children
    if children and children[0].kind == "iteration":
        for iteration in sorted(children, key=lambda node: node.start["index"]):
            yield from _inside(run, iteration, (*around, iteration))
        return
    attempts: dict[str, list[Node]] = {}
    for node in children:
        attempts.setdefault(node.name, []).append(node)
    for nodes in attempts.values():
        yield Execution(run, nodes, around)
        for node in nodes:
            if node.all_children:
                yield from _inside(run, node, around)
            elif child := run.child(node):
                yield from _inside(child, child.root, (*around, node))
