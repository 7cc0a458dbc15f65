import pytest
from support import activity, call, for_each, outside, pipeline, set_variable, statuses, until, write_factory

from rerail.core.definitions.problems import DefinitionError
from rerail.core.factory import Factory

ORACLE = {
    "name": "Oracle",
    "properties": {
        "type": "Oracle",
        "typeProperties": {"host": "@{linkedService().host}"},
        "parameters": {"host": {"type": "String"}},
    },
}
TABLE = {
    "name": "Table",
    "properties": {
        "type": "OracleTable",
        "parameters": {"table": {"type": "string"}, "host": {"type": "string", "defaultValue": "dev"}},
        "linkedServiceName": {"referenceName": "Oracle", "parameters": {"host": "@dataset().host"}},
        "typeProperties": {"table": "@toUpper(dataset().table)"},
    },
}


def lookup(name="Read", **settings):
    return activity(
        name, "Lookup", dataset={"referenceName": "table", "parameters": {"Table": "@'a'"}}, **settings
    )


def test_an_outside_activity_has_its_input_resolved_and_an_empty_marked_output(make):
    run = make(pipeline("P", lookup(firstRowOnly=False)), datasets=[TABLE], linked_services=[ORACLE]).run("P")
    (node,) = run.activities
    assert (node.output, node.mocked, run.mocked) == ({"count": 0, "value": []}, True, 1)
    assert node.input["dataset"]["typeProperties"] == {"table": "A"}
    assert node.input["dataset"]["linkedService"]["typeProperties"] == {"host": "dev"}


def test_reading_what_a_mock_lacks_gives_a_mock_that_works(make):
    read = set_variable("Use", "v", "@activity('A').output.rows[0]['first name']", after="A")
    message = make(pipeline("P", outside("A"), read, variables={"v": ""})).run("P").message
    assert make(config=message[message.index("[[mock]]") :]).rerun().variables == {"v": "..."}


def test_the_first_match_wins_and_only_a_star_is_a_wildcard(make):
    config = """
    mock = [
        { activity = "Load [a]", output = 1 },
        { activity = "load *", pipeline = "Other", output = 2 },
        { activity = "LOAD *", type = "databricks*", output = 3 },
        { output = 4 },
    ]"""
    run = make(pipeline("P", outside("Load [a]"), outside("Load a"), outside("Save")), config=config).run("P")
    assert {node.name: node.output for node in run.activities} == {"Load [a]": 1, "Load a": 3, "Save": 4}


def test_outputs_count_per_item_across_passes(make):
    poll = until("Poll", "@equals(activity('Ask').output, 'done')", outside("Ask"))
    config = '[[mock]]\nactivity = "Ask"\noutputs = ["busy", "done"]'
    run = make(pipeline("P", for_each("Each", [1, 2], poll, isSequential=True)), config=config).run("P")
    assert [node.output for node in run.executions("Ask")] == ["busy", "done", "busy", "done"]


@pytest.mark.parametrize("selector", ["dbo.Load", "[DBO].[load]", "load", "*.Lo*"])
def test_a_procedure_is_matched_however_it_is_written_and_called(make, selector):
    steps = (
        activity("Procedure", "SqlServerStoredProcedure", storedProcedureName="[dbo].[Load]"),
        lookup("By name", source={"sqlReaderStoredProcedureName": "Load"}),
        lookup("By query", source={"sqlReaderQuery": "EXEC [dbo].[Load] @a = 1"}),
        lookup("Other", source={"sqlReaderStoredProcedureName": "dbo.Unload"}),
    )
    config = f'[[mock]]\nprocedure = "{selector}"\noutput = 1'
    run = make(pipeline("P", *steps), datasets=[TABLE], linked_services=[ORACLE], config=config).run("P")
    assert [node.name for node in run.activities if node.output == 1] == ["Procedure", "By name", "By query"]


def test_any_activity_can_be_mocked_and_a_childs_mocks_are_counted(make):
    steps = call("Skipped", "Child"), call("Real", "Child"), for_each("Each", [1], outside("Inner"))
    config = 'mock = [{ activity = "Skipped" }, { activity = "Each", error = { code = 7 } }]'
    run = make(pipeline("P", *steps), pipeline("Child", outside("A")), config=config).run("P")
    assert run.executions("Skipped")[0].child_run_id is None
    assert (run.executions("Each")[0].error["errorCode"], statuses(run, "Inner"), run.mocked) == ("7", [], 3)


def test_a_mock_makes_up_for_a_missing_dataset_or_child(make):
    definition = pipeline("P", lookup(), call("Call", "Elsewhere"))
    with pytest.raises(DefinitionError, match="no pipeline 'Elsewhere'"):
        make(definition, config='[[mock]]\nactivity = "Read"').run("P")
    assert make(config="[[mock]]").run("P").mocked == 2


def test_mocks_can_come_from_python_or_a_file_as_windows_saves_it(tmp_path):
    config = (
        '\ufeff[[mock]]\r\nactivity = "A"\r\noutput_file = "a.json"\r\n[[mock]]\r\noutput = 2024-01-31\r\n'
    )
    files = {"a.json": '{"é": null}'.encode("utf-16")}
    write_factory(
        tmp_path, pipeline("P", outside("A"), outside("B"), outside("C")), config=config, files=files
    )
    with Factory(tmp_path, mocks=[{"activity": "B", "output": [1]}]) as factory:
        assert [node.output for node in factory.run("P").activities] == [{"é": None}, [1], "2024-01-31"]


@pytest.mark.parametrize(
    ("mistake", "line", "cause"),
    [
        ("ouput = 1", 5, "Did you mean 'output'"),
        ("output = ", 5, "not valid TOML"),
        ('when = "@equals(1"', 5, "'mock.when' is wrong"),
        ('when = "item() == 1"', 5, "starting with @"),
        ("output = 1\noutputs = [1]", 3, "only one of"),
        ('output_file = "none.json"', 5, "no file"),
        ("seconds = -1", 5, "greater than or equal to 0"),
    ],
)
def test_a_mistake_in_the_configuration_is_located(make, mistake, line, cause):
    factory = make(pipeline("P"), config=f'[[mock]]\noutput = 1\n[[mock]]\nactivity = "A"\n{mistake}\n')
    with pytest.raises(DefinitionError, match=f"rerail.toml:{line}: .*{cause}"):
        factory.run("P")


def test_a_condition_that_cannot_be_evaluated_is_pointed_out(make):
    run = make(
        pipeline("P", outside("A")),
        config='[[mock]]\nactivity = "A"\nwhen = "@equals(item(), 1)"\nerror = {}',
    ).run("P")
    assert (run.status, [notice.code for notice in run.notices]) == ("Succeeded", ["mock-condition"])
