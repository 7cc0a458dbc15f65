"""Secrets that would show in Azure's monitor."""

import re
from collections.abc import Iterator

from rerail.core.definitions.activity_types import CALLS, REQUIRED_SETTINGS
from rerail.core.definitions.checks.blocking import SENSITIVE
from rerail.core.definitions.checks.survey import SETTINGS, Outline, Step, Use
from rerail.core.definitions.problems import Problem

_DATA_READERS = ("Lookup", "Script", "Copy", "GetMetadata")


def exposure(outline: Outline) -> Iterator[Problem]:
    variables = _secret_variables(outline)
    for step in outline.steps:
        policy = step.activity.policy
        if _fetches_secret(step) and not policy.secure_output:
            message = f"'{step.name}' fetches a Key Vault secret, and Azure logs it. Turn on secureOutput."
            yield step.problem("warning", "secret-exposed", message)
        needed = ["secureInput"] * (not policy.secure_input)
        needed += ["secureOutput"] * (step.type == "SetVariable" and not policy.secure_output)
        has_policy = step.type in (*CALLS, "SetVariable") or step.type not in REQUIRED_SETTINGS
        secrets = (use for use in step.uses if _is_source(use, outline) or _variable(use) in variables)
        if has_policy and needed and (use := next((u for u in secrets if not _is_masked(step, u)), None)):
            message = (
                f"'{step.name}' passes on the secret from {use.read.kind} '{use.read.name}', and Azure "
                f"logs it. Turn on {' and '.join(needed)}."
            )
            yield step.problem("warning", "secret-exposed", message, *use.keys)


def _secret_variables(outline: Outline) -> set[str | None]:
    pending: list[str] = []
    flows: dict[str | None, list[str]] = {}
    for step in outline.steps:
        for use in step.uses if (target := step.variable) else ():
            receivers = pending if _is_source(use, outline) else flows.setdefault(_variable(use), [])
            receivers.append(str(target).lower())
    found: set[str | None] = set()
    while pending:
        found.add(variable := pending.pop())
        pending += flows.pop(variable, ())
    return found


def _variable(use: Use) -> str | None:
    return use.read.name.lower() if use.read.kind == "variable" and use.read.name else None


def _is_source(use: Use, outline: Outline) -> bool:
    kind, name, path = use.read
    if kind == "parameter":
        parameter = outline.pipeline.parameters.get(name or "")
        return parameter is not None and parameter.type == "SecureString"
    source = outline.named.get(name or "") if kind == "activity" else None
    if source is None or (path and str(path[0]).lower() != "output"):
        return False
    if not source.activity.policy.secure_output:
        return _fetches_secret(source)
    # Many teams hide the output of every query, so there the names must speak of a credential too.
    return source.type not in _DATA_READERS or bool(re.search(SENSITIVE, f"{name} {path}"))


def _fetches_secret(step: Step) -> bool:
    if step.type != "WebActivity" or str(step.settings.get("method")).upper() != "GET":
        return False
    url, authentication = step.settings.get("url"), step.settings.get("authentication")
    return "vault.azure.net" in f"{url} {authentication}".lower()


def _is_masked(step: Step, use: Use) -> bool:
    """Azure hides what goes into `authentication`, and into a child's SecureString parameter."""
    if use.keys[:2] == (SETTINGS, "authentication"):
        return True
    child = step.outline.survey.outline(step.activity.child)
    if not child or use.keys[:2] != (SETTINGS, "parameters") or len(use.keys) < 3:
        return False
    parameter = child.pipeline.parameters.get(str(use.keys[2]))
    return parameter is not None and parameter.type == "SecureString"
