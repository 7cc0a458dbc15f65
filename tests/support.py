"""Builders for the JSON of small factories, and ways to call the command line."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
CORPUS = CHECKOUT.parent / "shared" / "corpus"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus of public pipelines is absent")

RERAIL = [sys.executable, "-P", "-m", "rerail.tui.cli.main"]

_TYPES = {str: "String", int: "Int", float: "Float", bool: "Bool", list: "Array", dict: "Object"}


def activity(name, kind, *, after=(), policy=None, extra=None, **settings):
    """`after` is a name, a list of names, or a dict of name to conditions such as "Failed Skipped"."""
    if not isinstance(after, dict):
        after = dict.fromkeys([after] if isinstance(after, str) else after, "Succeeded")
    edges = [{"activity": key, "dependencyConditions": value.split()} for key, value in after.items()]
    policies = {"policy": policy} if policy else {}
    return {
        "name": name,
        "type": kind,
        "dependsOn": edges,
        "typeProperties": settings,
        **policies,
        **(extra or {}),
    }


def outside(name, **options):
    """An activity that reaches outside, so that only a mock or a stand-in answers for it."""
    return activity(name, "DatabricksNotebook", **{"notebookPath": "/notebook", **options})


def set_variable(name, variable, value, **options):
    return activity(name, "SetVariable", variableName=variable, value=value, **options)


def append_variable(name, variable, value, **options):
    return activity(name, "AppendVariable", variableName=variable, value=value, **options)


def set_return(name, values, **options):
    entries = [{"key": key, "value": {"type": "Expression", "content": text}} for key, text in values.items()]
    return set_variable(name, "pipelineReturnValue", entries, setSystemVariable=True, **options)


def wait(name, seconds, **options):
    return activity(name, "Wait", waitTimeInSeconds=seconds, **options)


def fail(name, message="it broke", **options):
    return activity(name, "Fail", message=message, errorCode="42", **options)


def for_each(name, items, *body, **options):
    return activity(name, "ForEach", items=items, activities=list(body), **options)


def until(name, expression, *body, **options):
    return activity(name, "Until", expression=expression, activities=list(body), **options)


def if_true(name, expression, *body, **options):
    return activity(name, "IfCondition", expression=expression, ifTrueActivities=list(body), **options)


def call(name, child, *, waits=True, **options):
    reference = {"referenceName": child, "type": "PipelineReference"}
    return activity(name, "ExecutePipeline", pipeline=reference, waitOnCompletion=waits, **options)


def pipeline(name, *activities, parameters=None, variables=None, **properties):
    """Parameters and variables are given by their defaults, or in full as a dict that has a `type`."""

    def declare(values):
        return {
            key: value
            if isinstance(value, dict) and "type" in value
            else {"type": _TYPES[type(value)], "defaultValue": value}
            for key, value in (values or {}).items()
        }

    declared = {"parameters": declare(parameters), "variables": declare(variables)}
    return {"name": name, "properties": {"activities": list(activities), **declared, **properties}}


def write_factory(folder, *pipelines, config=None, datasets=(), linked_services=(), triggers=(), files=None):
    """Writes a factory in ADF's Git layout. `files` maps other relative paths to their text."""
    kinds = {
        "pipeline": pipelines,
        "dataset": datasets,
        "linkedService": linked_services,
        "trigger": triggers,
    }
    texts = {
        f"{kind}/{each['name']}.json": json.dumps(each, indent=2)
        for kind, group in kinds.items()
        for each in group
    }
    texts |= (files or {}) | ({} if config is None else {"rerail.toml": config})
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def statuses(run, name):
    return [node.status for node in run.executions(name)]


def executed(run):
    """The names of the activities that really ran, in a run and its children, containers aside."""
    own = (tree for tree in run.family() if tree.summary.root_id == run.summary.root_id)
    nodes = (node for tree in own for node in tree.activities)
    containers = {"ForEach", "Until", "IfCondition", "Switch", "ExecutePipeline"}
    return sorted(
        node.name
        for node in nodes
        if not node.reused and node.status not in {"Skipped", "Inactive"} and node.type not in containers
    )


def eventually(condition, seconds=60):
    """Waits for a condition to give something true, and gives that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.01)
    return result


def rerail(*arguments, cwd=None, stdin=None):
    """Calls the command line in a process of its own."""
    command = [*RERAIL, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, input=stdin or "", capture_output=True, encoding="utf-8", check=False
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done
