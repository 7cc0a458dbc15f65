"""Secrets are planted wherever one can stand, and the state folder is then searched for them."""

import base64
import json

import pytest
from support import (
    activity,
    append_variable,
    call,
    executed,
    fail,
    for_each,
    outside,
    pipeline,
    rerail,
    set_return,
    set_variable,
)

from rerail.core.factory import RunRequest
from rerail.core.requests import SecretsNeededError
from rerail.store.events import MASK
from rerail.store.reports import planned

SECRET = "hunter2-Zx9-tiger"
DISGUISES = [SECRET, SECRET.upper(), base64.b64encode(SECRET.encode()).decode()[:12], SECRET[3:14]]
SECURE = {"type": "securestring"}
TOKEN = "pipeline().parameters.token"
VAULT = f'[[mock]]\nactivity = "Vault"\noutput = {{ value = "{SECRET}" }}\n'


def vault(**options):
    return outside("Vault", policy={"secureOutput": True}, **options)


def assert_no_leak(factory):
    stored = b"".join(file.read_bytes() for file in factory.state.rglob("*") if file.is_file())
    assert b"ActivityFinished" in stored
    assert [text for text in DISGUISES if text.encode() in stored] == []


def uses(value):
    """Everything that can be done with a secret, given as the inside of an expression."""
    return [
        outside("Disguise", after="Start", a=f"@toUpper({value})", b=f"@base64({value})", open="plain"),
        set_variable("Set", "text", f"@substring({value}, 3, 11)", after="Start"),
        append_variable("Append", "list", "@toUpper(variables('text'))", after="Set"),
        for_each("Each", f"@createArray(toUpper({value}))", outside("Item", a="@item()"), after="Start"),
        activity(
            "Filter", "Filter", items=f"@createArray(base64({value}))", condition="@true", after="Start"
        ),
        outside("Filtered", a="@activity('Filter').output.value[0]", after="Filter"),
        call("Call", "Child", parameters={"p": f"@toUpper({value})"}, after="Start"),
        outside("Returned", a="@activity('Call').output.pipelineReturnValue.secret", after="Call"),
        set_variable("Count", "n", "@activity('Call').output.pipelineReturnValue.count", after="Call"),
        fail("Throw", f"@toUpper({value})", after="Start"),
        outside("Caught", a="@toLower(activity('Throw').error.message)", after={"Throw": "Failed"}),
        outside("Broken", a=f"@int(toUpper({value}))", after="Start"),
        outside("Missing", a=f"@json('{{}}')[toUpper({value})]", after="Start"),
        wait_on(f"@toUpper({value})"),
        set_variable("Real", "is_real", f"@equals(length({value}), {len(SECRET)})", after="Start"),
        activity(
            "Check",
            "IfCondition",
            expression="@variables('is_real')",
            ifTrueActivities=[outside("Was real")],
            after="Real",
        ),
    ]


def wait_on(value):
    return activity("Wait", "Wait", waitTimeInSeconds=value, after="Start")


CHILD = pipeline(
    "Child",
    outside("Inside", a="@toLower(pipeline().parameters.p)"),
    set_return("Return", {"secret": "@base64(toLower(pipeline().parameters.p))", "count": "@7"}),
    parameters={"p": ""},
)
VARIABLES = {"text": "", "list": [], "n": 0, "is_real": False, "held": ""}
SOURCES = {
    "a given parameter": (outside("Start"), TOKEN, SECURE, {"token": SECRET}),
    "its value property": (outside("Start"), f"{TOKEN}.value", SECURE, {"token": SECRET}),
    "a default": (outside("Start"), TOKEN, {**SECURE, "defaultValue": SECRET}, {}),
    "a secure output": (outside("Start", after="Vault"), "activity('Vault').output.value", SECURE, {}),
    "a secure input": (
        set_variable("Start", "held", SECRET, policy={"secureInput": True}),
        "variables('held')",
        SECURE,
        {},
    ),
}


@pytest.mark.parametrize(("start", "value", "declared", "given"), SOURCES.values(), ids=SOURCES)
def test_neither_a_secret_nor_what_is_made_of_it_is_stored(make, start, value, declared, given):
    steps = vault(), start, *uses(value)
    factory = make(
        pipeline("P", *steps, parameters={"token": declared}, variables=VARIABLES), CHILD, config=VAULT
    )
    for run in factory.run("P", given), factory.rerun("last", given, start_at="Real"):
        assert [node.status for node in run.executions("Was real")] == ["Succeeded"]
        assert run.variables["n"] == 7
        assert run.executions("Disguise")[0].input == {
            "notebookPath": "/notebook",
            "a": MASK,
            "b": MASK,
            "open": "plain",
        }
    assert_no_leak(factory)


CREDENTIALS = [
    {"password": {"type": "SecureString", "value": SECRET}},
    {"connectionString": f"Server=s;User ID=u;Password={SECRET};"},
    {"connectionString": f"DefaultEndpointsProtocol=https;AccountName=a;AccountKey={SECRET}"},
    {"sasUri": f"https://a.example.com/?sv=1&sig={SECRET}"},
    {"url": f"https://user:{SECRET}@a.example.com/"},
    {"url": f"https://a.example.com/api/f?code={SECRET}"},
    {"headers": {"Authorization": f"Bearer {SECRET}"}},
    {"headers": {"x-api-key": SECRET}},
    {"body": f"grant_type=client_credentials&client_secret={SECRET}"},
    {"body": json.dumps({"password": SECRET})},
    {"authHeaders": {"X-Custom": SECRET}},
    {"encryptedCredential": SECRET},
    {"servicePrincipalKey": SECRET},
]


@pytest.mark.parametrize("settings", CREDENTIALS, ids=str)
def test_credentials_in_definitions_are_not_stored_even_when_echoed(make, settings):
    service = {"name": "S", "properties": {"type": "Salesforce", "typeProperties": settings}}
    steps = outside("Own", **settings), outside("Linked", extra={"linkedServiceName": {"referenceName": "S"}})
    config = f'[[mock]]\nactivity = "Linked"\nerror = {{ message = "Login {SECRET} was refused" }}'
    factory = make(pipeline("P", *steps), linked_services=[service], config=config)
    assert f"Login {MASK} was refused" in factory.run("P").message
    assert_no_leak(factory)


def test_literals_of_a_secure_input_or_for_a_secure_parameter_are_not_stored(make):
    steps = (
        outside("A", a=SECRET, policy={"secureInput": True}),
        call("Call", "Child", parameters={"p": SECRET.upper()}),
    )
    factory = make(pipeline("P", *steps), pipeline("Child", outside("B"), parameters={"p": SECURE}))
    assert factory.run("P").status == "Succeeded"
    assert_no_leak(factory)


def test_a_secret_inside_an_expression_or_repeated_in_a_plain_parameter_is_not_stored(make):
    step = outside("A", headers={"Authorization": f"@concat('Bearer ', '{SECRET.upper()}')"})
    factory = make(pipeline("P", step, parameters={"plain": "", "token": SECURE}))
    assert factory.run("P", {"plain": f"is {SECRET}", "token": SECRET}).parameters["plain"] == f"is {MASK}"
    assert_no_leak(factory)


def test_secrecy_stops_at_an_outside_activitys_output(make):
    steps = outside("A", a=f"@{TOKEN}"), set_variable("Use", "v", "@activity('A').output.rows", after="A")
    config = f'[[mock]]\nactivity = "A"\noutput = {{ rows = 3, echo = "got {SECRET}" }}'
    factory = make(pipeline("P", *steps, parameters={"token": SECURE}, variables={"v": 0}), config=config)
    run = factory.run("P", {"token": SECRET})
    assert (run.variables, run.executions("A")[0].output["echo"]) == ({"v": 3}, f"got {MASK}")


def test_a_rerun_asks_for_secure_parameters_and_notices_a_new_value(make):
    factory = make(pipeline("P", outside("A", a=f"@{TOKEN}"), outside("B"), parameters={"token": SECURE}))
    factory.run("P", {"token": SECRET})
    with pytest.raises(SecretsNeededError, match="-p token="):
        factory.rerun()
    assert executed(factory.rerun("last", {"token": SECRET})) == []
    assert executed(factory.rerun("last", {"token": "another"})) == ["A"]


@pytest.mark.parametrize("through_child", [False, True])
def test_a_rerun_fetches_a_secret_only_for_a_step_that_must_run(make, through_child):
    getter = pipeline(
        "Getter", vault(), set_return("Return", {"value": "@activity('Vault').output.value"}, after="Vault")
    )
    source = call("Source", "Getter") if through_child else vault()
    value = "activity('Source').output.pipelineReturnValue" if through_child else "activity('Vault').output"
    steps = (
        source,
        set_variable("Keep", "key", f"@{value}.value", after=source["name"]),
        outside("Done", a="@variables('key')", after="Keep"),
        outside("Needs", a="@variables('key')", after="Done"),
        outside("Plain", after="Done"),
    )
    check = (
        f"[[mock]]\nactivity = 'Needs'\nwhen = \"@not(equals(variables('key'), '{SECRET}'))\"\nerror = {{}}\n"
    )
    factory = make(pipeline("P", *steps, variables={"key": ""}), getter, config=VAULT)
    factory.run("P")
    assert executed(factory.rerun(start_at="Plain")) == ["Plain"]
    plan = factory.plan(RunRequest(rerun_of="last", start_at="Needs"))
    assert sorted(step.node.name for step in planned(plan) if step.reason) == ["Needs", "Vault"]
    again = make(config=VAULT + check).rerun(start_at="Needs")
    assert (again.status, executed(again)) == ("Succeeded", ["Needs", "Vault"])
    assert executed(make(config=VAULT).rerun()) == []
    assert_no_leak(factory)


def test_no_command_prints_a_secret(make):
    steps = outside("Start"), *uses(TOKEN)
    factory = make(pipeline("P", *steps, parameters={"token": SECURE}, variables=VARIABLES), CHILD)
    commands = (
        ["run", "P", "-p", f"token={SECRET}", "--json"],
        ["show", "last"],
        ["events", "last"],
        ["eval", f"@toUpper({TOKEN})", "--run", "last"],
    )
    printed = "".join(
        (done := rerail(*command, cwd=factory.path)).stdout + done.stderr for command in commands
    )
    assert "secrets are not stored" in printed
    assert [text for text in DISGUISES if text in printed] == []
