import re
import shutil

import pytest
from support import (
    CHECKOUT,
    activity,
    call,
    fail,
    for_each,
    if_true,
    outside,
    pipeline,
    set_return,
    set_variable,
    until,
    wait,
)

from rerail.core.definitions.problems import DefinitionError
from rerail.core.errors import UsageError
from rerail.core.testing import Case, Expect, Suite

CHILD = pipeline(
    "Child",
    outside("Work", notebookPath="/@{pipeline().parameters.table}", policy={"retry": 1}),
    set_return("Return", {"table": "@pipeline().parameters.table"}, after="Work"),
    parameters={"table": ""},
)
PARENT = pipeline(
    "P",
    for_each(
        "Each", "@pipeline().parameters.tables", call("Call", "Child", parameters={"table": "@item().name"})
    ),
    set_variable("Count", "n", "@length(pipeline().parameters.tables)", after="Each"),
    set_return("Return", {"none": "@null", "flag": "@true", "when": "@utcNow()"}, after="Count"),
    outside("Alert", after={"Each": "Failed"}),
    if_true("Never", "@false", wait("Unreached", 1)),
    parameters={"tables": [{"name": "Orders"}, {"name": "Stock"}]},
    variables={"n": {"type": "Integer"}},
)
BREAK_STOCK = """[[mock]]
activity = "Work"
when = "@equals(pipeline().parameters.table, 'Stock')"
error = { code = 7, message = "no stock" }
"""


@pytest.fixture
def outcome_of(make):
    def run(text, *pipelines, **options):
        files = {"tests/case.toml": f'pipeline = "P"\n{text}', **options.pop("files", {})}
        suite = Suite(make(*(pipelines or (PARENT, CHILD)), files=files, **options))
        return suite.run(suite.cases()[0])

    return run


def on(name, keys):
    return f'expect.activity = [{{ name = "{name}", {keys} }}]\n'


@pytest.mark.parametrize(
    "text",
    [
        "",
        "expect.variables.N = 2",
        'expect.return_value = { none = "@null", flag = true, when = "2025-01-01T00:00:00.0000000Z" }',
        'now = 2030-05-06T07:00:00+02:00\nexpect.return_value.when."$matches" = "^2030-05-06T05"',
        'expect.return_value.other."$exists" = false',
        'expect.statuses = { alert = "skipped", Work = ["Succeeded", "Succeeded"] }',
        on("Unreached", "count = 0"),
        on("Alert", "count = 0"),
        on("Work", 'item.name = "Stock", input.notebookPath = "/Stock"'),
        on("Work", 'iteration = 0, called_by = "Call", input.notebookPath = "/Orders"'),
        on("Work", 'inputs = [{ notebookPath = "/Orders" }, { notebookPath = "/Stock" }]'),
        on("Return", 'pipeline = "Child", count = 2'),
        on("Return", "count = 1"),
        on("Each", 'input.items."$unordered" = [{ name = "Stock" }, { name = "Orders" }]'),
        on("Call", 'iteration = [1], output.pipelineReturnValue."$exactly" = { table = "Stock" }'),
        'expect.status = "Failed"\n'
        + on("Work", 'iteration = 1, retries = 1, error.code = "7"')
        + BREAK_STOCK,
        'expect.status = "Failed"\n' + on("Work", "counts = { Succeeded = 1, Failed = 1 }") + BREAK_STOCK,
        on("Work", 'status = "Succeeded"') + BREAK_STOCK + "fail_first = 1",
        on("Work", 'attempt = 0, statuses = ["Succeeded", "Failed"]') + BREAK_STOCK + "fail_first = 1",
        on("Work", 'outputs = [{ a = "@null" }, "@@null"]')
        + 'mock = [{ activity = "Work", times = 1, output.a = "@null" }, { type = "D*", output = "@@null" }]',
    ],
)
def test_cases_that_pass(outcome_of, text):
    outcome = outcome_of(text)
    assert outcome.passed, outcome.explain()


@pytest.mark.parametrize(
    ("text", "explanation"),
    [
        (
            BREAK_STOCK,
            r"actual    \"Failed\"\n  'Work' \(pipeline/Child.json:\d+\): no",
        ),
        ('expect.variables.n = "2"', 'variables.n\n  expected  "2"\n  actual    2'),
        ("expect.return_value.flag = 1", "expected  1\n  actual    true"),
        ('expect.return_value.none = ""', "actual    null"),
        ('expect.return_value.missing = "@null"', "There is no such key"),
        ('expect.return_value = "@null"', "expected  null"),
        ("expect.return_value = {}", "expected  {}"),
        ('expect.return_value."$exactly" = { flag = true }', "return_value.none"),
        ('expect.return_value.when."$contain" = "x"', "expected"),
        ("expect.variables.nn = 2", "Did you mean 'n'"),
        ('expect.statuses.Alrt = "Skipped"', "Did you mean 'Alert'"),
        ('expect.statuses.Unreached = "Skipped"', "never reached"),
        (on("Unreachd", "count = 0"), "Did you mean 'Unreached'"),
        (on("Work", 'item.name = "Stok", count = 0'), "Did you mean .*Stock"),
        (on("Work", 'pipeline = "Chld", count = 2'), "Did you mean 'Child'"),
        (on("Work", 'iteration = 2, status = "Succeeded"'), r"The run has: \[0\]; \[1\]"),
        (on("Work", 'attempt = 1, status = "Succeeded"'), "no attempt 1"),
        (
            on("Work", 'input.notebookPath = "/Orders"'),
            r"'Work' in Child, iteration \[1\]: input.notebookPath",
        ),
        (on("Work", 'inputs = [{ notebookPath = "/Orders" }]'), "Its length is 2, not 1"),
        (on("Work", "counts.Succeeded = 1"), "counts"),
        (on("Work", 'error.code = "7"'), "actual    null"),
        (on("Alert", 'input.notebookPath = "/notebook"'), "It did not run"),
        ('mock = [{ activity = "Wrok" }]', "Did you mean 'Work'"),
        ('mock = [{ type = "DatabricksNotebok" }]', "Did you mean 'DatabricksNotebook'"),
        ('mock = [{ activity = "Alert" }]', "No activity that it selects ran"),
        ('mock = [{ activity = "Work", when = "@false" }]', "`when` never held"),
        ('mock = [{ activity = "Work" }, { activity = "W*" }]', "an earlier mock answered"),
        ('mock = [{ activity = "Wrok" }]\n[[case]]', "Did you mean 'Work'"),
    ],
)
def test_cases_that_fail_say_why(outcome_of, text, explanation):
    outcome = outcome_of(text)
    assert outcome.verdict == "failed"
    assert re.search(explanation, outcome.explain()), outcome.explain()


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[expect]\nvariabels.n = 1", ":3: There is no setting 'variabels'. Did you mean 'variables'"),
        (
            '[[case]]\n[[case]]\n[[case.expect.activity]]\nname = "x"\nstatos = 1',
            ":6: .*Did you mean 'status'",
        ),
        ('expect.status = "Succeded"', ":2: .*Did you mean 'Succeeded'"),
        (on("Work", "iteration = 0"), ":2: .*it expects nothing"),
        (on("Work", "count = true"), ":2: .*integer"),
        ('expect.message."$matches" = "("', ":2: .*regular expression"),
        ("now = 2025", ":2: .*must be a time"),
        ('fixtures = "nowhere"', ":2: .*no folder"),
        ('setup = [{ service = "Lake" }]', ":2: .*either `sql`"),
        ('expect.status = "Failed"\n[[case]]', r"under \[case.expect\]"),
        ('[[case]]\nname = "a"\n[[case]]\nname = "a"', ":4: Another case"),
        ("seed = = 1", ":2: This is not valid TOML"),
    ],
)
def test_mistakes_in_a_file_are_located(outcome_of, text, problem):
    with pytest.raises(DefinitionError, match=problem) as raised:
        outcome_of(text)
    assert str(raised.value).startswith("tests/case.toml:")


def test_a_case_that_cannot_run_is_an_error(outcome_of):
    outcome = outcome_of("parameters.tabels = []")
    assert outcome.verdict == "error"
    assert "Did you mean 'tables'" in outcome.explain()


def test_a_case_that_never_ends_is_stopped(outcome_of):
    endless = pipeline("P", until("Spin", "@false", wait("Idle", 0)))
    outcome = outcome_of("timeout_seconds = 0.05", endless, config="limits.until_passes = 1000000000")
    assert "was stopped after 0.05 s" in outcome.explain()


def test_a_cases_mock_wins_over_its_files_and_that_over_rerail_toml(make):
    def mock(value):
        return f'mock = [{{ activity = "Work", output.by = "{value}" }}]\n'

    def case(value):
        return "[[case]]\n" + on("Work", f'output.by = "{value}"')

    files = {
        "tests/a.toml": 'pipeline = "Child"\n' + mock("file") + case("case") + mock("case") + case("file"),
        "tests/deep/b.toml": "\ufeff" + (case("config") + 'pipeline = "Child"\n').replace("\n", "\r\n"),
    }
    suite = Suite(make(CHILD, config=mock("config"), files=files))
    assert [(case.file, case.line) for case in suite.cases()] == [
        ("tests/a.toml", 3),
        ("tests/a.toml", 6),
        ("tests/deep/b.toml", 1),
    ]
    for each in suite.cases():
        suite.check(each)
    assert not suite.factory.state.exists()


def test_chance_repeats_under_one_seed(make):
    body = set_variable("Set", "v", "@{guid()} @{rand(0, 1000000)} @{utcNow()}")
    suite = Suite(make(pipeline("P", body, variables={"v": ""})))

    def value(seed):
        with suite.trial(Case(pipeline="P", seed=seed)) as trial:
            return trial.run.variables["v"]

    assert value(1) == value(1) != value(2)


def test_the_python_api_fails_with_a_readable_assertion(make):
    suite = Suite(make(pipeline("P", fail("Stop"))).path)
    suite.check(Case(pipeline="P", expect=Expect(status="Failed", return_value=None)))
    with pytest.raises(AssertionError, match=r"(?s)P\nstatus\n.*it broke"):
        suite.check(Case(pipeline="P"))
    with pytest.raises(UsageError, match="There are no cases"):
        suite.cases()


def test_secrets_stay_out_of_failures(outcome_of):
    definition = pipeline(
        "P",
        set_variable("Set", "v", "@concat('key ', pipeline().parameters.key)"),
        activity("Get", "WebActivity", policy={"secureOutput": True}),
        parameters={"key": {"type": "SecureString"}},
        variables={"v": "", "w": ""},
    )
    text = """parameters.key = "hunter2-hunter2"
        mock = [{ activity = "Get", output.value = "swordfish-1234" }]
        expect.variables = { v = "key other-secret", w = "hunter2-hunter2 swordfish-1234" }
        """
    outcome = outcome_of(
        text + on("Get", 'output.value = "third-secret", input.password = "fourth"'), definition
    )
    assert len(outcome.failures) == 4
    assert not re.search("hunter2|swordfish|other-secret|third-secret|fourth", repr(outcome))


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example") / "factory"
    shutil.copytree(CHECKOUT / "pipelines", folder, ignore=shutil.ignore_patterns(".rerail"))
    return Suite(folder)


def test_the_example_factory_passes_its_cases_and_they_reach_everything(example):
    for case in example.cases():
        example.check(case)
    assert [each.missed for each in example.coverage.report(example.factory.definitions) if each.missed] == []


def test_rows_and_files_that_differ(example):
    def query(sql, **keys):
        return {"service": "Warehouse", "sql": sql, **keys}

    def file(path, **keys):
        return {"service": "Lake", "path": path, **keys}

    ids = "SELECT CustomerId FROM sales.Customers"
    wrong = {
        "rows[0][0]": query(f"{ids} ORDER BY 1 DESC", rows=[[1], [2], [1]]),
        "in any order": query(ids, rows=[{"CustomerId": 3}, {"CustomerId": 1}]),
        "one row of one column": query(ids, value=1),
        "Nothing": query("SELECT * FROM Nothing", count=0),
        "Did you mean 'Warehouse'": {**query(ids, count=3), "service": "Warehous"},
        "Did you mean 'raw/a.csv'": file("raw/b.csv"),
        "exists": file("raw/a.csv", exists=False),
        'actual    "x\\n"': file("raw/a.csv", text="y\n"),
        "reads Parquet": file("raw/a.csv", rows=[]),
        "outside the store": file("../a.csv"),
    }
    expect = {
        "query": [
            query(ids, rows=[[3], [1], [2]], count=3),
            *(each for each in wrong.values() if "sql" in each),
        ],
        "file": [file("raw", files=["a.csv"]), *(each for each in wrong.values() if "path" in each)],
    }
    outcome = example.run(Case(pipeline="UntilCount", setup=[file("raw/a.csv", text="x\r\n")], expect=expect))
    for failure, explanation in zip(outcome.failures, wrong, strict=True):
        assert explanation in "\n".join(failure.lines())


def test_a_case_can_bring_its_own_fixtures(example, tmp_path):
    (tmp_path / "Lake/raw").mkdir(parents=True)
    (tmp_path / "Lake/raw/own.txt").write_text("mine", encoding="utf-8")
    expect = {"file": [{"service": "Lake", "path": "raw/own.txt", "text": "mine"}]}
    example.check(Case(pipeline="UntilCount", fixtures=tmp_path, expect=expect))
    assert not example.run(Case(pipeline="UntilCount", expect=expect)).passed
