import json
from pathlib import Path

import pytest
from support import executed

SCENARIOS = sorted((Path(__file__).parent / "scenarios").glob("*.json"))


def same_json(a, b):
    """Python holds 1, 1.0 and True to be equal. JSON text does not."""
    return json.dumps(a, sort_keys=True) == json.dumps(b, sort_keys=True)


def check(run, expect):
    assert run.status == expect["status"], run.message
    for name, value in expect.get("variables", {}).items():
        assert same_json(run.variables[name], value)
    if "returnValue" in expect:
        assert same_json(run.return_value, expect["returnValue"])
    for name, wanted in expect["activities"].items():
        nodes = run.executions(name)
        loops = [outer for node in nodes[:1] for outer in node.path() if outer.type == "ForEach"]
        is_parallel = any(str(loop.input.get("isSequential")).lower() != "true" for loop in loops)
        statuses = [node.status for node in nodes]
        assert (sorted(statuses) if is_parallel else statuses) == wanted, name


@pytest.mark.parametrize("file", SCENARIOS, ids=lambda file: file.stem)
def test_a_scenario_and_its_rerun_end_as_azure_would(make, file):
    scenario = json.loads(file.read_bytes())
    factory = make(*scenario["pipelines"])
    run = factory.run(scenario["run"]["pipeline"], scenario["run"].get("parameters"), fast=True)
    check(run, scenario["expect"])

    rerun = factory.rerun(fast=True)
    check(rerun, scenario["expect"])
    if all(each.status == "Succeeded" for each in run.family()):
        assert executed(rerun) == []
