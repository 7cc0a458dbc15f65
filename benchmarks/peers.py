"""The three workloads on other orchestrators, and on bare asyncio and SQLite.

`python peers.py PEER WORKLOAD COUNT` prints the seconds that the work took, start-up aside. It keeps
its store in the working folder, with telemetry off and servers on loopback.
"""

import asyncio
import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

WIDTH = 20


def label(number):
    return f"table_{number}".upper()


def measure(run, count):
    """A small run first, so that no peer pays for its start-up. Three is the whole-process workload."""
    if count > 3:
        run(WIDTH)
    start = time.perf_counter()
    run(count)
    return time.perf_counter() - start


async def in_lanes(count, work):
    async def lane(first):
        for number in range(first, count, WIDTH):
            await work(number)

    await asyncio.gather(*map(lane, range(WIDTH)))


def bare(workload, count):
    """No orchestrator at all: two rows for each step, the first committed before the step acts."""
    database = sqlite3.connect("bare.db")
    database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; CREATE TABLE events (data)")

    async def step(number):
        database.execute("INSERT INTO events VALUES (?)", (json.dumps({"started": number}),))
        await asyncio.sleep(0)
        database.commit()
        database.execute("INSERT INTO events VALUES (?)", (json.dumps({"output": label(number)}),))

    async def run(count):
        if workload == "fan-out":
            await in_lanes(count, step)
        for number in range(count * {"sequential": 1, "children": 2, "fan-out": 0}[workload]):
            await step(number)
        database.commit()

    return measure(lambda count: asyncio.run(run(count)), count)


def dbos(workload, count, *, wal=False):
    from dbos import DBOS

    if wal:
        with closing(sqlite3.connect("peer.sqlite")) as database:
            database.execute("PRAGMA journal_mode=WAL")
        from sqlalchemy import Engine, event

        event.listen(Engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=NORMAL"))
    DBOS(config={"name": "peer", "run_admin_server": False, "enable_otlp": False, "log_level": "ERROR"})
    step = DBOS.step(name="step")(label)

    @DBOS.step()
    async def async_step(number):
        return label(number)

    @DBOS.workflow()
    def child(number):
        return step(number)

    @DBOS.workflow()
    def loop(count):
        for number in range(count):
            (child if workload == "children" else step)(number)

    @DBOS.workflow()
    async def fan_out(count):
        # DBOS needs steps to start in a fixed order, so they go in batches and not in free-running lanes.
        for first in range(0, count, WIDTH):
            await asyncio.gather(*map(async_step, range(first, min(first + WIDTH, count))))

    DBOS.launch()
    with asyncio.Runner() as runner:
        seconds = measure(
            (lambda count: runner.run(fan_out(count))) if workload == "fan-out" else loop, count
        )
        DBOS.destroy()
    return seconds


def prefect(workload, count):
    os.environ |= {
        "PREFECT_HOME": str(Path.cwd()),
        "PREFECT_LOGGING_LEVEL": "ERROR",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
        "DO_NOT_TRACK": "1",
    }
    from prefect import flow, task
    from prefect.task_runners import ThreadPoolTaskRunner

    step = task(label)

    @flow
    def child(number):
        return step(number)

    @flow(task_runner=ThreadPoolTaskRunner(max_workers=WIDTH))
    def loop(count):
        if workload == "fan-out":
            step.map(range(count)).wait()
        for number in range(0 if workload == "fan-out" else count):
            (child if workload == "children" else step)(number)

    return measure(loop, count)


def temporal(workload, count):
    from temporalio import activity, workflow
    from temporalio.client import Client
    from temporalio.worker import UnsandboxedWorkflowRunner, Worker

    @activity.defn(name="step")
    async def step(number: int) -> str:
        return label(number)

    async def run_step(number):
        return await workflow.execute_activity(step, number, start_to_close_timeout=timedelta(minutes=1))

    async def child(self, number: int) -> str:
        return await run_step(number)

    async def loop(self, count: int) -> None:
        if workload == "fan-out":
            await in_lanes(count, run_step)
        for number in range(0 if workload == "fan-out" else count):
            await (
                workflow.execute_child_workflow("child", number)
                if workload == "children"
                else run_step(number)
            )

    def as_workflow(run):
        name = run.__name__
        run.__qualname__ = f"{name}.{name}"  # Temporal refuses a class that is local to a function.
        return workflow.defn(type(name, (), {name: workflow.run(run)}))

    async def serve(port):
        client = await Client.connect(f"127.0.0.1:{port}")
        workflows, runner = [as_workflow(child), as_workflow(loop)], UnsandboxedWorkflowRunner()
        async with Worker(
            client, task_queue="q", workflows=workflows, activities=[step], workflow_runner=runner
        ):
            for size in WIDTH, count:
                start = time.perf_counter()
                await client.execute_workflow("loop", size, id=f"run-{time.time()}", task_queue="q")
        return time.perf_counter() - start

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            next(line for line in server.stdout if b"Server:" in line)
            return asyncio.run(serve(port))
        finally:
            server.terminate()


PEERS = {
    "DBOS": dbos,
    "DBOS on WAL": lambda workload, count: dbos(workload, count, wal=True),
    "Prefect": prefect,
    "Temporal": temporal,
    "bare": bare,
}

if __name__ == "__main__":
    print(PEERS[sys.argv[1]](sys.argv[2], int(sys.argv[3])))
