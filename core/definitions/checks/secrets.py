"""Secrets that would show in Azure's monitor."""

from collections.abc import Iterator

from rerail.core.definitions.activity_types import CALLS, REQUIRED_SETTINGS
from rerail.core.definitions.checks.survey import SETTINGS, Outline, Step, Use
from rerail.core.definitions.problems import Problem

_CODE = "secret-exposed"


def exposure(outline: Outline) -> Iterator[Problem]:
    secrets = _secrets(outline)
    for step in outline.steps if secrets else ():
        policy = step.activity.policy
        if _fetches_secret(step) and not policy.secure_output:
            message = (
                f"'{step.name}' fetches a secret from Key Vault, and Azure logs it. Turn on secureOutput."
            )
            yield step.problem("warning", _CODE, message)
        has_policy = step.type in (*CALLS, "SetVariable") or step.type not in REQUIRED_SETTINGS
        use = next((use for use in step.uses if _key(use) in secrets and not _is_masked(step, use)), None)
        needed = ["secureInput"] * (not policy.secure_input)
        needed += ["secureOutput"] * (step.type == "SetVariable" and not policy.secure_output)
        if use and has_policy and needed:
            message = (
                f"'{step.name}' passes on the secret from {use.read.kind} '{use.read.name}', and Azure logs it. "
                f"Turn on {' and '.join(needed)}."
            )
            yield step.problem("warning", _CODE, message, *use.keys)


def _secrets(outline: Outline) -> set[tuple[str, str]]:
    """The kind and name of everything that holds a secret, followed through variables."""
    parameters = outline.pipeline.parameters.values()
    pending = [("parameter", each.name.lower()) for each in parameters if each.type == "SecureString"]
    pending += (
        ("activity", step.name.lower())
        for step in outline.steps
        if _fetches_secret(step) or (step.activity.policy.secure_output and step.type != "Copy")
    )
    flows: dict[tuple[str, str] | None, list[tuple[str, str]]] = {}
    for step in outline.steps if pending else ():
        for use in step.uses if step.variable else ():
            flows.setdefault(_key(use), []).append(("variable", str(step.variable).lower()))
    found = set()
    while pending:
        found.add(source := pending.pop())
        pending += flows.pop(source, ())
    return found


def _key(use: Use) -> tuple[str, str] | None:
    kind, name, path = use.read
    if name is None or (kind == "activity" and path and str(path[0]).lower() != "output"):
        return None
    return kind, name.lower()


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
