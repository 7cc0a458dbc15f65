"""The run that a rerun repeats: what it did, and which of its failures are to be tried again."""

from collections import deque
from collections.abc import Callable
from typing import Any

from rerail.core.definitions.graph import Graph, blamed, is_met
from rerail.store.events import FAILURES
from rerail.store.failures import traced
from rerail.store.log import NAME, NODE, TYPE
from rerail.store.node import Node
from rerail.store.run_tree import RunTree
from rerail.store.values import dump

_ENDED = {"Succeeded", *FAILURES}


class Earlier:
    def __init__(self, tree: RunTree) -> None:
        self.tree = tree
        self.renumbered: dict[int, int] = {}
        """The new number of each node that has been reused."""
        self._retried: set[int] = set()
        self._reopened: set[int] = set()
        self._retry(tree.root.finish.get("causes", []))
        self._retry(self._with_unfinished_children())

    def executions(self, node: Node, graph: Graph) -> dict[str, Node]:
        """The last attempt at each activity in a body, by name."""
        found = {child.name: child for child in node.children}
        if node.status not in _ENDED:
            # The body never reached its outcome, so judge now which failures would have decided it.
            statuses = _foresee(graph, {name: each.status for name, each in found.items()})
            self._retry([found[name].id for name in blamed(graph, statuses) if name in found])
        return found

    def iterations(self, loop: Node, *, by_index: bool, is_until: bool) -> Callable[[int, Any], Node | None]:
        """Finds the earlier iteration for an index and item. In a changed list, items go by their value."""
        known = {child.start["index"]: child for child in loop.children}
        if loop.status not in _ENDED or (loop.id in self._retried and not is_until):
            # An Until forgets the failures of all passes but the last.
            open_to_retry = list(known.values())[-1:] if is_until else known.values()
            self._retry([each.id for each in open_to_retry if each.status in FAILURES])
        if by_index:
            return lambda index, item: known.get(index)
        by_value: dict[bytes, deque[Node]] = {}
        for index in sorted(known):
            if not (start := known[index].start).get("masked"):
                by_value.setdefault(dump(start.get("item")), deque()).append(known[index])
        return lambda index, item: queue.popleft() if (queue := by_value.get(dump(item))) else None

    def is_settled(self, node: Node) -> bool:
        """Whether it succeeded, or failed in a way that was caught and did not fail the run."""
        return node.status in _ENDED and node.id not in self._reopened

    def _retry(self, causes: list[int]) -> None:
        for number in traced(self.tree, causes) - self._retried:
            self._retried.add(number)
            self._reopened.update(node.id for node in self.tree.nodes[number].path())

    def _with_unfinished_children(self) -> list[int]:
        """Activities that succeeded by not waiting for a child, which then did not succeed."""
        tree = self.tree
        calls = {row[NAME]: row[NODE] for row in tree.rows if row[TYPE] == "ChildStarted"}
        family = tree.log.history.family(tree.summary.root_id) if calls else ()
        numbers = (calls[run.run_id] for run in family if run.run_id in calls and run.status != "Succeeded")
        return [number for number in numbers if tree.nodes[number].status == "Succeeded"]


def _foresee(graph: Graph, known: dict[str, Any]) -> dict[str, str]:
    """How a body would have ended if all that was cut short had succeeded."""
    statuses: dict[str, str] = {}
    for name in graph.order:
        activity = graph.activities[name]
        if known.get(name) in _ENDED:
            statuses[name] = known[name]
        elif all(is_met(each, statuses[each.activity]) for each in activity.depends_on):
            statuses[name] = activity.inactive_mark if activity.inactive else "Succeeded"
        else:
            statuses[name] = "Skipped"
    return statuses
