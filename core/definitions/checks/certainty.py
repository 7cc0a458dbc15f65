"""Whether a faulty part of an expression is sure to be evaluated."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from rerail.core.definitions.problems import Severity
from rerail.core.expressions import Expression, Read, compile_expression
from rerail.core.expressions.reads import reads_of
from rerail.core.expressions.tree import Access, Call, Literal, Node, children

_SHORT_CIRCUITS = ("if", "and", "or", "coalesce")


def parts(expression: Expression) -> Iterator[tuple[Node, bool]]:
    """Each node, and whether it lies in an argument that may never be evaluated."""
    pending = [(expression.tree, False)]
    while pending:
        node, conditional = pending.pop()
        yield node, conditional
        lazy = isinstance(node, Call) and node.name.lower() in _SHORT_CIRCUITS
        pending += (
            (child, conditional or (lazy and index > 0)) for index, child in enumerate(children(node))
        )


def severity_if_absent(expression: Expression, read: Read, keys_after: int) -> Severity | None:
    """How sure a failure is if one key of the read is absent. With `?.` before that key there is none."""
    found: Severity | None = None
    for access, conditional in _accesses(expression.text).get(read, ()):
        fixed = list(takewhile(lambda step: isinstance(step.key, Literal), access.steps))
        if keys_after < len(fixed) and fixed[-1 - keys_after].null_safe:
            continue
        if not conditional:
            return "error"
        found = "warning"
    return found


@lru_cache(maxsize=16)
def _accesses(text: str) -> dict[Read, list[tuple[Access, bool]]]:
    found = defaultdict(list)
    for node, conditional in parts(compile_expression(text)):
        if isinstance(node, Access):
            for read in reads_of(node):
                found[read].append((node, conditional))
    return found
