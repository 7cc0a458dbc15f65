"""What a run says when an expression reads something that an activity's result lacks."""

import pytest
from support import activity, outside, pipeline


def error_of(make, source, path, **options):
    read = outside("Read", notebookPath=f"@activity('A').{path}", after="A")
    run = make(pipeline("P", source, read, parameters={"first": False})).run("P", **options)
    return run.executions("Read")[0].error


def lookup(**settings):
    return activity("A", "Lookup", source={}, **settings)


@pytest.mark.parametrize(
    ("source", "path", "cause"),
    [
        (lookup(), "output.value", "'A' has firstRowOnly on"),
        (lookup(firstRowOnly=False), "output.firstRow.x", "'A' has firstRowOnly off"),
        (lookup(firstRowOnly="@pipeline().parameters.first"), "output.firstRow", "'A' has firstRowOnly off"),
        (activity("A", "GetMetadata", fieldList=["exists"]), "output.size", "what its fieldList asks for"),
        (outside("A"), "error.message", "'A' succeeded"),
    ],
)
def test_no_mock_is_offered_for_what_azure_would_not_give(make, source, path, cause):
    error = error_of(make, source, path, dry_run=True)
    assert cause in error["message"]
    assert "mock" not in str(error)


def test_a_mock_is_offered_for_what_azure_might_give_and_the_reason_is_said_once(make):
    error = error_of(make, outside("A"), "output.runOutput")
    assert "property 'runOutput' doesn't exist: the object is empty." in error["message"]
    assert error["message"].endswith('output = { runOutput = "..." }')
    assert error["details"].splitlines() == [
        "@activity('A').output.runOutput",
        "                     ^^^^^^^^^^",
        "  activity('A').output = {}",
    ]
