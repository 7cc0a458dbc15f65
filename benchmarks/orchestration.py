"""Rerail, with every event stored, beside other orchestrators on their default stores.

The peers are in requirements.txt. PEERS_PYTHON names another Python that has them, and Temporal also
needs its `temporal` command. A peer that is missing is shown as such.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from harness import RERAIL, command, median_seconds, print_table, scratch, timed
from harness import support as build

from rerail.core.expressions import StaticScope, compile_expression
from rerail.core.factory import Factory

COUNTS = {"sequential": 50_000, "fan-out": 50_000, "children": 15_000}
PEER_COUNTS = {"DBOS": 2000, "DBOS on WAL": 2000, "Prefect": 200, "Temporal": 300, "bare": 50_000}
LABEL = "@toUpper(concat('table_', string(item())))"
EXPRESSIONS = [
    "@pipeline().parameters.table",
    "@concat(pipeline().parameters.schema, '.', item().name)",
    "SELECT * FROM @{item().name} WHERE at > '@{activity('Mark').output.firstRow.at}'",
    "@if(equals(item().kind, 'full'), 0, add(variables('n'), 1))",
    "@formatDateTime(utcNow(), 'yyyy/MM/dd')",
    "@and(not(empty(item().name)), contains(toLower(item().name), 'ord'))",
]


def write_workloads(folder: Path) -> Path:
    def loop(name: str, step: dict, **settings: object) -> dict:
        each = build.for_each("Each", f"@range(0, {COUNTS.get(name, 20)})", step, **settings)
        return build.pipeline(name, each, variables={"text": "", "texts": []})

    child = build.set_return("Return", {"label": LABEL.replace("item()", "pipeline().parameters.n")})
    three = [
        build.set_variable(name, "text", "@guid()", after=after)
        for name, after in [("A", ()), ("B", "A"), ("C", "B")]
    ]
    return build.write_factory(
        folder,
        loop("sequential", build.set_variable("Step", "text", LABEL), isSequential=True),
        loop("fan-out", build.append_variable("Step", "texts", LABEL), batchCount=20),
        loop("children", build.call("Call", "child", parameters={"n": "@item()"}), isSequential=True),
        loop("waits", build.wait("Wait", 3600)),
        build.pipeline("child", child, parameters={"n": 0}),
        build.pipeline("three", *three, variables={"text": ""}),
    )


def peer(name: str, workload: str, count: int, folder: Path) -> float | None:
    """The seconds that it reports."""
    python, script = os.environ.get("PEERS_PYTHON", sys.executable), Path(__file__).with_name("peers.py")
    done = subprocess.run(
        [python, script, name, workload, str(count)], cwd=folder, capture_output=True, check=False
    )
    return float(done.stdout.split()[-1]) if done.returncode == 0 else None


def peer_rate(name: str, workload: str) -> float | None:
    count = PEER_COUNTS[name] // (4 if workload == "children" else 1)
    seconds = []
    for _ in range(1 if name in {"Prefect", "Temporal"} else 3):
        with scratch() as folder:
            seconds.append(peer(name, workload, count, folder))
    return None if None in seconds else count / statistics.median(seconds)


@contextmanager
def server(folder: Path) -> Iterator[httpx.Client]:
    environment = os.environ | {"RERAIL_TOKEN": "benchmark"}
    arguments = [*RERAIL, "serve", "--port", "0", "--json"]
    with subprocess.Popen(
        arguments, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        address = httpx.Response(200, content=process.stdout.readline()).json()["url"]
        try:
            with httpx.Client(
                base_url=address, headers={"Authorization": "Bearer benchmark"}, trust_env=False
            ) as client:
                yield client
        finally:
            process.terminate()


def run_by_rest(client: httpx.Client, pipeline: str) -> None:
    run_id = client.post(f"/pipelines/{pipeline}/createRun").json()["runId"]
    while (status := client.get(f"/pipelineruns/{run_id}").json()["status"]) == "InProgress":
        time.sleep(0.02)
    assert status == "Succeeded"


def throughput(workload: str) -> list[str]:
    with scratch() as folder, Factory(write_workloads(folder)) as factory:
        assert factory.run("three").status == "Succeeded"
        seconds = [
            median_seconds(lambda: command(folder, "run", workload)),
            median_seconds(lambda: factory.run(workload)),
        ]
        with server(folder) as client:
            seconds.append(median_seconds(lambda: run_by_rest(client, workload)))
        assert {run.status for run in factory.runs()} == {"Succeeded"}
    peers = {name: peer_rate(name, workload) for name in PEER_COUNTS}
    rates = [COUNTS[workload] / each for each in seconds]
    ours = [f"{rate:,.0f}" + (f" ({rate / peers['DBOS']:.0f}x)" if peers["DBOS"] else "") for rate in rates]
    return [workload, *ours, *(f"{rate:,.0f}" if rate else "not installed" for rate in peers.values())]


def whole_process() -> Iterator[list[str]]:
    """Both on a store that exists already, and on a new one."""
    for state, times in ("an existing store", 9), ("a new store", 1):
        ours, theirs = [], []
        for _ in range(9 // times):
            with scratch() as folder:
                write_workloads(folder)
                for _ in range(times):
                    ours.append(timed(lambda: command(folder, "run", "three")))
                    start = time.perf_counter()
                    if peer("DBOS", "sequential", 3, folder):
                        theirs.append(time.perf_counter() - start)
        seconds = statistics.median(ours)
        beside = (
            f"DBOS {statistics.median(theirs):.2f} s; ratio {seconds / statistics.median(theirs):.2f}"
            if theirs
            else ""
        )
        yield [f"Whole process, three activities, on {state}", f"{seconds:.2f} s", beside]


def cancel_milliseconds(factory: Factory) -> float:
    """From the request's commit until another process can read that the run is Cancelled."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*RERAIL, "run", "waits"], cwd=factory.path, stdout=quiet, stderr=quiet):
        build.eventually(
            lambda: factory.log.history.running() and len(factory.get().executions("Wait")) == 20
        )
        run_id, start = factory.cancel("last").run_id, time.perf_counter()
        while factory.log.history.find(run_id).status != "Cancelled":
            time.sleep(0.0005)
        return (time.perf_counter() - start) * 1000


def expressions_per_second() -> float:
    scope = StaticScope(
        {
            "parameters": {"schema": "dbo", "table": "Orders"},
            "variables": {"n": 3},
            "item": {"name": "Orders", "kind": "delta"},
            "activities": {"Mark": {"output": {"firstRow": {"at": "2024-01-31"}}}},
        }
    )
    compiled = [compile_expression(text).evaluate for text in EXPRESSIONS] * 20_000
    return len(compiled) / median_seconds(lambda: [evaluate(scope) for evaluate in compiled])


def bytes_per_activity() -> float:
    with scratch() as folder:
        with Factory(write_workloads(folder)) as factory:
            factory.run("sequential")
        return (factory.state / "runs.db").stat().st_size / COUNTS["sequential"]


def other_figures() -> Iterator[list[str]]:
    yield from whole_process()
    with scratch() as folder, Factory(write_workloads(folder)) as factory:
        cancels = [cancel_milliseconds(factory) for _ in range(15)]
    yield [
        "Cancel from another process, 20 running",
        f"{statistics.median(cancels):.0f} ms",
        f"worst of 15: {max(cancels):.0f} ms",
    ]
    yield ["Compiled expressions, six typical ones in turn", f"{expressions_per_second():,.0f} a second", ""]
    yield ["Store per activity, its iteration and index included", f"{bytes_per_activity():.0f} bytes", ""]


def main() -> None:
    print_table(["A second", "Command line", "Python", "REST", *PEER_COUNTS], map(throughput, COUNTS))
    print_table(["Work", "Rerail", "Beside"], other_figures())


if __name__ == "__main__":
    main()
