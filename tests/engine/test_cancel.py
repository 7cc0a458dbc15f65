from itertools import pairwise

import pytest
from support import (
    activity,
    call,
    eventually,
    executed,
    for_each,
    if_true,
    outside,
    pipeline,
    set_variable,
    statuses,
    wait,
)

from rerail.core.errors import UsageError
from rerail.core.factory import RunRequest
from rerail.store.failures import root_causes

ADF = (
    "https://management.azure.com/subscriptions/s/resourceGroups/g/providers/Microsoft.DataFactory"
    "/factories/@{pipeline().DataFactory}/pipelineruns/RUN/cancel?api-version=2018-06-01"
)
SYNAPSE = "https://work.dev.azuresynapse.net/pipelineruns/RUN/cancel?api-version=2020-12-01"
ITEM_2_FAILS = """
[[mock]]
activity = "Load"
when = "@equals(item(), 2)"
error = { code = "50000", message = "deadlock" }
seconds = 1
[[mock]]
activity = "Load"
seconds = 60
"""


def cancel(url, run_id="@{pipeline().RunId}", **options):
    return activity(
        "Cancel", "WebActivity", url=url.replace("RUN", run_id), method="POST", body="{}", **options
    )


@pytest.mark.parametrize("url", [ADF, SYNAPSE])
def test_a_loop_cancels_its_own_run_and_the_cause_is_named(make, url):
    loop = for_each(
        "Each", "@range(0, 10)", outside("Load"), cancel(url, after={"Load": "Failed"}), batchCount=4
    )
    factory = make(pipeline("P", loop, outside("After", after={"Each": "Completed"})), config=ITEM_2_FAILS)
    run = factory.run("P", fast=True)
    assert run.status == "Cancelled"
    assert statuses(run, "Load") == ["Cancelled", "Cancelled", "Failed", "Cancelled"]
    assert statuses(run, "After") == []
    assert "'Load' failed: deadlock" in run.message
    assert [failure.step.node.iteration for failure in root_causes(run)] == [[2]]
    assert executed(make(config="").rerun()) == ["After"] + ["Load"] * 10


def test_a_rerun_cancels_itself_though_a_reused_step_holds_the_earlier_id(make):
    steps = (
        set_variable("Keep", "id", "@pipeline().RunId"),
        outside("Load", after="Keep"),
        cancel(ADF, "@{variables('id')}", after={"Load": "Failed"}),
    )
    factory = make(
        pipeline("P", *steps, variables={"id": ""}), config='[[mock]]\nactivity = "Load"\nerror = {}'
    )
    assert [factory.run("P").status, factory.rerun().status] == ["Cancelled", "Cancelled"]


@pytest.mark.parametrize(("query", "child_status"), [("", "Succeeded"), ("&isRecursive=true", "Cancelled")])
def test_the_route_reaches_children_only_when_recursive(make, query, child_status):
    parent = pipeline("P", call("Call", "Child"), wait("Soon", 1), cancel(ADF + query, after="Soon"))
    run = make(parent, pipeline("Child", wait("Long", 60))).run("P", fast=True)
    assert [each.status for each in run.family()] == ["Cancelled", child_status]


def test_a_rerun_does_not_get_past_a_cancel_by_reusing_it(make):
    factory = make(pipeline("P", if_true("If", "@true", cancel(ADF)), outside("After", after="If")))
    assert [factory.run("P").status, factory.rerun().status] == ["Cancelled", "Cancelled"]
    assert statuses(factory.get(), "After") == []


@pytest.mark.parametrize("query", ["", "&isRecursive=true"])
def test_a_child_that_cancels_its_parent_is_traced(make, query):
    stop = cancel(ADF + query, "@{pipeline().TriggeredByPipelineRunId}", after={"Load": "Failed"})
    parent, child = pipeline("P", call("Call", "Child")), pipeline("Child", outside("Load"), stop)
    run = make(parent, child, config='[[mock]]\nactivity = "Load"\nerror = { message = "boom" }').run("P")
    assert run.status == "Cancelled"
    assert [failure.error["message"] for failure in root_causes(run)] == ["boom"]
    assert executed(make(config="").rerun()) == ["Load"]


def test_fail_fast_stops_the_loop_and_its_children_and_fails_the_run(make):
    loop = for_each("Each", "@range(0, 10)", outside("Load"), call("Call", "Child"), batchCount=4)
    quick = ITEM_2_FAILS.replace("seconds = 60", "seconds = 0")
    parent = pipeline("P", loop, outside("Handler", after={"Each": "Failed"}))
    child = pipeline("Child", outside("Work"))
    slow_children = '[[mock]]\nactivity = "Work"\nwhen = "@true"\nseconds = 0.4\n'
    run = make(parent, child, config=quick + slow_children).run("P", fast=True, fail_fast=True)
    assert (run.status, statuses(run, "Each"), statuses(run, "Handler")) == ("Failed", ["Failed"], [])
    assert "deadlock" in run.message
    assert "Cancelled" in {each.status for each in run.family()}
    assert len(run.executions("Load")) < 10


def test_cancel_reaches_every_child_and_runs_no_handler(make):
    steps = (
        call("Waits", "Child"),
        call("Leaves", "Child", waits=False),
        outside("H", after={"Waits": "Completed"}),
    )
    factory = make(pipeline("P", *steps), pipeline("Child", wait("Long", 3600)))
    runner = factory.start(RunRequest(pipeline="P"))
    eventually(lambda: len(factory.runs(children=True)) == 3)
    factory.cancel(runner.run_id)
    runner.wait()
    assert {run.status for run in factory.runs(children=True)} == {"Cancelled"}
    assert statuses(factory.get(), "H") == []
    with pytest.raises(UsageError, match="not going"):
        factory.cancel("last")


def test_cancel_reaches_a_child_that_outlived_its_parent(make):
    factory = make(pipeline("P", call("Leaves", "Child", waits=False)), pipeline("Child", wait("Long", 3600)))
    runner = factory.start(RunRequest(pipeline="P"))
    eventually(lambda: factory.get().status == "Succeeded")
    factory.cancel(runner.run_id)
    runner.wait()
    assert [run.status for run in factory.runs(children=True)] == ["Cancelled", "Succeeded"]


def test_runs_queue_behind_the_pipelines_concurrency(make):
    factory = make(pipeline("P", wait("Long", 3600), concurrency=1))
    first, second = (factory.start(RunRequest(pipeline="P")) for _ in range(2))
    eventually(lambda: [run.status for run in factory.runs()] == ["Queued", "InProgress"])
    factory.cancel(first.run_id)
    eventually(lambda: [run.status for run in factory.runs()] == ["InProgress", "Cancelled"])
    factory.cancel(second.run_id)
    assert first.wait() and second.wait()


def test_child_runs_queue_too(make):
    parent = pipeline("P", for_each("Each", [1, 2, 3], call("Call", "Child")))
    run = make(parent, pipeline("Child", wait("Minute", 60), concurrency=1)).run("P", fast=True)
    waits = [child.executions("Minute")[0] for child in list(run.family())[1:]]
    assert all(earlier.ended <= later.started for earlier, later in pairwise(waits))


def test_fail_fast_in_a_child_ends_the_parent_too(make):
    parent = pipeline(
        "P", call("Call", "Child"), outside("Handler", after={"Call": "Failed"}), wait("Long", 3600)
    )
    child = pipeline("Child", for_each("Each", [1, 2], outside("Load")))
    run = make(parent, child, config=ITEM_2_FAILS).run("P", fast=True, fail_fast=True)
    assert (run.status, statuses(run, "Handler"), statuses(run, "Long")) == ("Failed", [], ["Cancelled"])


def test_a_full_queue_or_a_wait_for_ones_own_place_is_refused(make):
    many = pipeline(
        "Many", for_each("Each", "@range(0, 103)", call("Call", "One", waits=False), isSequential=True)
    )
    factory = make(
        many,
        pipeline("One", wait("Wait", 60), concurrency=1),
        pipeline("Self", call("Call", "Self"), concurrency=2),
    )
    assert statuses(factory.run("Many", fast=True), "Call").count("Failed") == 2
    assert "would wait for ever" in factory.run("Self").message
