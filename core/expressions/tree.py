"""The syntax tree. Each node knows its place in the text that it was parsed from."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

Span: TypeAlias = tuple[int, int]
Node: TypeAlias = "Literal | Call | Access | Interpolation"


class Literal(NamedTuple):
    """A string, number, boolean or null, or the plain text around an interpolation."""

    value: str | int | float | bool | None
    span: Span


class Call(NamedTuple):
    """`name(arguments)`, with the name as it was written."""

    name: str
    arguments: tuple[Node, ...]
    span: Span


class Step(NamedTuple):
    """One `.name` or `[key]` of an access. It is null-safe when a `?` comes before it."""

    key: Node
    null_safe: bool
    span: Span


class Access(NamedTuple):
    """A call and the whole chain of steps after it, since `?.` on null skips all the rest."""

    target: Call
    steps: tuple[Step, ...]
    span: Span


class Interpolation(NamedTuple):
    """Text with `@{...}` in it."""

    parts: tuple[Node, ...]
    span: Span


def children(node: Node) -> tuple[Node, ...]:
    """The nodes directly under `node`, in the order of the text."""
    if isinstance(node, Call):
        return node.arguments
    if isinstance(node, Access):
        return (node.target, *(step.key for step in node.steps))
    return node.parts if isinstance(node, Interpolation) else ()


def walk(node: Node) -> Iterator[Node]:
    """`node` and all that is under it, parents first."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending.extend(reversed(children(current)))
