"""Expressions that read something which will not be there."""

from collections.abc import Iterator

from rerail.core.definitions.activity_types import BRANCHES, CALLS
from rerail.core.definitions.checks.blocking import enclosing_boundary
from rerail.core.definitions.checks.survey import SETTINGS, Outline, Step, Use
from rerail.core.definitions.problems import Problem
from rerail.core.definitions.values import is_true
from rerail.core.names import Names

_SYSTEM_VARIABLES = Names(
    (name, None)
    for name in (
        *("DataFactory", "Pipeline", "PipelineName", "RunId", "GroupId", "Workspace"),
        *("TriggerType", "TriggerId", "TriggerName", "TriggerTime", "TriggerEvent"),
        *("TriggeredByPipelineName", "TriggeredByPipelineRunId"),
    )
)
_BOOKKEEPING = ("effectiveintegrationruntime", "executionduration", "durationinqueue", "billingreference")
_FILTER_FIELDS = ("Value", "ItemsCount", "FilteredItemsCount")


def global_parameters(outline: Outline) -> Iterator[Problem]:
    """Only a warning, since the deployed factory may have values that its files lack."""
    definitions = outline.survey.definitions
    known = Names({**definitions.global_parameters, **definitions.library_variables_of(outline.pipeline)})
    what = "library variable" if definitions.kind == "fabric" else "global parameter"
    for step in outline.steps:
        for use in step.uses:
            name = use.read.name if use.read.kind == "global" else None
            if name and name not in known and use.severity(len(use.read.path)):
                message = (
                    f"The {what} '{name}' has no value in these files.{outline.survey.hint(name, known)}"
                )
                yield step.problem("warning", "unknown-global-parameter", message, *use.keys)


def context_reads(step: Step) -> Iterator[Problem]:
    for use in step.uses:
        kind, name, path = use.read
        if kind == "system" and name and name not in _SYSTEM_VARIABLES and use.severity(len(path)):
            parameter = step.outline.pipeline.parameters.spelling(name)
            hint = f" Did you mean pipeline().parameters.{parameter}?" if parameter else ""
            message = (
                f"pipeline() has no '{name}'.{hint or step.outline.survey.hint(name, _SYSTEM_VARIABLES)}"
            )
            yield step.problem("warning", "unknown-system-variable", message, *use.keys)
        elif kind == "item" and not _has_item(step, use):
            message = f"'{step.name}' reads item(), but is not inside a ForEach."
            yield step.problem("error", "item-outside-loop", message, *use.keys)


def _has_item(step: Step, use: Use) -> bool:
    in_filter = step.type == "Filter" and use.keys[:2] == (SETTINGS, "condition")
    return in_filter or any(container.type == "ForEach" for container in step.around)


def activity_reads(step: Step) -> Iterator[Problem]:
    for use in step.uses:
        source = step.outline.named.get(use.read.name or "") if use.read.kind == "activity" else None
        if source is None:
            continue
        if branch := next((each for each in enclosing_boundary(step, source) if each.type in BRANCHES), None):
            message = (
                f"'{step.name}' reads '{source.name}', which has no result when {branch.type} "
                f"'{branch.name}' takes another branch. Pass the result through a variable."
            )
            yield step.problem("warning", "reads-inner-activity", message, *use.keys)
        path = [str(key) for key in use.read.path]
        if path and path[0].lower() == "output" and (finding := _absent_output(source, path[1:])):
            code, message, depth = finding
            if severity := use.severity(len(path) - 1 - depth):
                yield step.problem(severity, code, message, *use.keys)


def _absent_output(source: Step, path: list[str]) -> tuple[str, str, int] | None:
    """The code, the message and how many keys below `output` the missing one is."""
    if source.activity.inactive:
        return "unknown-output", f"'{source.name}' is inactive, so it has no output.", 0
    if not path or path[0].lower() in _BOOKKEEPING:
        return None
    if source.type in CALLS:
        return _absent_return_value(source, path)
    cause = _why_absent(source, path[0])
    return (
        ("unknown-output", f"The output of '{source.name}' has no '{path[0]}'{cause}", 1) if cause else None
    )


def _why_absent(source: Step, field: str) -> str | None:
    folded = field.lower()
    if source.type == "Lookup":
        first_only = source.settings.get("firstRowOnly")
        is_fixed = (SETTINGS, "firstRowOnly") not in source.expressions and not isinstance(first_only, dict)
        first_only = first_only is None or is_true(first_only)
        if is_fixed and first_only and folded in ("value", "count"):
            return ": it has firstRowOnly on, which is the default. Read firstRow, or turn that off."
        if is_fixed and not first_only and folded == "firstrow":
            return ": it has firstRowOnly off. Read value[0], or turn that on."
        if folded not in ("value", "count", "firstrow"):
            return f": its rows are under {'firstRow' if first_only else 'value'}."
    if source.type == "Filter" and folded not in map(str.lower, _FILTER_FIELDS):
        return f", only {', '.join(_FILTER_FIELDS)}."
    asked = source.settings.get("fieldList") if source.type == "GetMetadata" else None
    if isinstance(asked, list) and all(isinstance(name, str) and "@" not in name for name in asked):
        return (
            None
            if folded in map(str.lower, asked)
            else f", as its fieldList lacks it.{source.outline.survey.hint(field, asked)}"
        )
    return None


def _absent_return_value(call: Step, path: list[str]) -> tuple[str, str, int] | None:
    depth = 2 if [key.lower() for key in path[:2]] == ["properties", "returnvalue"] else 1
    child = call.outline.survey.outline(call.activity.child)
    if child is None or (depth == 1 and path[0].lower() != "pipelinereturnvalue"):
        return None
    code, name = "unknown-return-key", child.pipeline.name
    waits = call.settings.get("waitOnCompletion")
    if not (is_true(waits) or isinstance(waits, dict) or (SETTINGS, "waitOnCompletion") in call.expressions):
        return code, f"'{call.name}' does not wait for '{name}', so it gets no return value.", depth
    values = [step.settings.get("value") for step in child.steps if step.sets_return_value]
    if not values:
        return code, f"'{name}' never sets a return value.", depth
    keys = [
        entry.get("key")
        for value in values
        if isinstance(value, list)
        for entry in value
        if type(entry) is dict
    ]
    if len(path) == depth or not all(isinstance(value, list) for value in values):
        return None
    known = Names((str(key), None) for key in keys)
    if path[depth] in known or any("@" in key for key in known):
        return None
    return (
        code,
        f"'{name}' never returns the key '{path[depth]}'.{child.survey.hint(path[depth], known)}",
        depth + 1,
    )
