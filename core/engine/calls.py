"""Gets a child run ready: its arguments, their secrecy, and what it may reuse."""

from typing import Any

from rerail.core.engine.attempt import Attempt
from rerail.core.engine.earlier import Earlier
from rerail.core.engine.queueing import check_child
from rerail.core.engine.run import Argument, Run
from rerail.core.errors import ActivityError
from rerail.store.events import ChildStarted

MOST_DEPTH = 100

_TRACED = "~"
"""Marks the origin of a value that may differ in a rerun and yet be no change: a time, a run id, a secret."""


def start_child(caller: Attempt, pipeline: str, values: dict[str, Any], *, waits: bool) -> Run:
    run, session = caller.run, caller.session
    if run.depth >= MOST_DEPTH:
        raise ActivityError("BadRequest", f"Child pipelines are nested more than {MOST_DEPTH} deep.")
    program = session.workshop.programs.get(pipeline)
    if program.pipeline.concurrency:
        check_child(program.pipeline, run, waits=waits)
    node = caller.verdict.earlier
    tree = run.earlier.tree.child(node) if run.earlier and node else None
    earlier = Earlier(tree) if tree and tree.pipeline == program.name else None

    arguments: dict[str, Argument] = {}
    for key, value in values.items():
        name = program.pipeline.parameters.spelling(key)
        if name is None:
            continue  # Azure ignores what the child does not declare.
        shown = caller.shown("parameters", key) if caller.masking else value
        inputs, template = caller.step.arguments.get(key) or (caller.step.inputs, caller.step.template)
        traced = (run.arguments[each].origin.startswith(_TRACED) for each in inputs.parameters)
        if (
            shown is not value
            or template.volatile
            or any(read.kind == "system" for read in template.reads)
            or any(traced)
        ):
            origin = _TRACED + run.fingerprint(inputs, key.encode())
        else:
            origin = session.keyed_hash(session.keep(value))
        if (
            earlier
            and template.volatile
            and shown is value
            and earlier.tree.started.origins.get(name) == origin
        ):
            # The child's reused steps saw the earlier time or GUID, so its other steps must too.
            value = shown = earlier.tree.parameters[name]
        arguments[name] = Argument(value, shown, origin)

    child = Run(session, program, arguments, earlier, run, caller.node)
    child.begin()
    run.record(ChildStarted(at=session.clock.now(), node=caller.node, name=child.id))
    return child


def replace_part(value: Any, part: Any, replacement: Any) -> Any:
    if value is part:
        return replacement
    if not isinstance(value, dict):
        return value
    return {key: replace_part(inner, part, replacement) for key, inner in value.items()}
