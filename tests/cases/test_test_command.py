import json
from xml.etree import ElementTree

import pytest
from support import fail, outside, pipeline, rerail, wait

CASES = r"""
pipeline = "P"
[[case]]
name = "green"
[[case]]
name = "red <&\u001b[2J\u0000]]>"
expect.message = "\u0001\uffff"
"""


@pytest.fixture
def root(make):
    main = pipeline("P", outside("Work"), outside("Alert", after={"Work": "Failed"}))
    return make(main, pipeline("Other", wait("Idle", 1), fail("Stop")), files={"tests/a.toml": CASES}).path


def test_the_report_lists_differences_and_gaps(root):
    done = rerail("test", "--junit", "out/junit.xml", cwd=root)
    assert done.returncode == 1
    for line in (
        "P: 'Alert' after 'Work' fails",
        "Other: all of it",
        "1 of 4 activities",
        "1 passed, 1 failed",
    ):
        assert line in done.stdout
    assert "\x1b" not in done.stdout
    junit = ElementTree.parse(root / "out/junit.xml").getroot()
    assert (junit.get("tests"), junit.get("failures"), junit.get("errors")) == ("2", "1", "0")
    assert [case.find("failure") is None for case in junit.iter("testcase")] == [True, False]


def test_a_broken_file_does_not_hide_the_others(root):
    (root / "tests/b.toml").write_text('pipelin = "P"', encoding="utf-8")
    done = rerail("test", "--json", "-f", root)
    report = json.loads(done.stdout)
    assert (done.returncode, report["passed"], report["failed"], report["errors"]) == (2, 1, 1, 1)
    assert report["coverage"]["unreachedFailurePaths"] == [
        {"pipelineName": "P", "activityName": "Alert", "after": "Work", "condition": "Failed"}
    ]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["green"], 0),
        (["tests/a.toml", "-k", "RED"], 1),
        (["gren"], 2),
        (["pipeline"], 2),
        (["tests/b.toml"], 2),
    ],
)
def test_cases_are_chosen_by_path_and_name_and_none_is_no_pass(root, arguments, status):
    assert rerail("test", *arguments, "-f", root).returncode == status


def test_a_run_is_saved_from_the_command_line(root):
    rerail("run", "Other", "--fast", cwd=root)
    saved = json.loads(rerail("test", "--save", "last", "--json", cwd=root).stdout)["file"]
    assert rerail("test", saved, cwd=root).returncode == 0
