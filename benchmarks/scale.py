"""Large inputs through the command line, at a usual size and at ten times that. Growth should be linear."""

import json
from collections.abc import Iterator
from pathlib import Path

from harness import command, print_table, scratch, timed
from harness import support as build

from rerail.core.factory import Factory

Figures = Iterator[tuple[str, float | str]]


def seconds(folder: Path, *arguments: object, status: int = 0) -> float:
    return timed(lambda: command(folder, *arguments, status=status))


def megabytes(folder: Path) -> str:
    return f"{sum(file.stat().st_size for file in folder.glob('.rerail/runs.db*')) / 1e6:.1f} MB"


def appends(folder: Path, factor: int) -> Figures:
    body = (
        build.set_variable("Count", "n", "@length(variables('all'))"),
        build.append_variable("Add", "all", "@item()", after="Count"),
    )
    loop = build.for_each("Each", f"@range(0, {10_000 * factor})", *body, isSequential=True)
    build.write_factory(folder, build.pipeline("P", loop, variables={"all": [], "n": 0}))
    yield "10,000 appends, each after reading the array", seconds(folder, "run", "P")
    yield "their store", megabytes(folder)


def large_output(folder: Path, factor: int) -> Figures:
    rows = [{"id": number, "text": "x" * 780} for number in range(5000)]
    passing = build.call(
        "Call", "Child", parameters={"rows": "@activity('Read').output.value", "n": "@item()"}
    )
    reading = build.outside("Use", id="@pipeline().parameters.rows[pipeline().parameters.n].id")
    build.write_factory(
        folder,
        build.pipeline(
            "P",
            build.outside("Read"),
            build.for_each("Each", f"@range(0, {500 * factor})", passing, after="Read"),
        ),
        build.pipeline("Child", reading, parameters={"rows": [], "n": 0}),
        config='[[mock]]\nactivity = "Read"\noutput_file = "rows.json"',
        files={"rows.json": json.dumps({"count": len(rows), "value": rows})},
    )
    yield "a 4 MB output passed to 500 child runs", seconds(folder, "run", "P")
    yield "its store", megabytes(folder)


def past_runs(folder: Path, factor: int) -> Figures:
    with Factory(build.write_factory(folder, build.pipeline("P", build.outside("A")))) as factory:
        for _ in range(10_000 * factor):
            factory.run("P")
    yield "10,000 past runs: `runs`", seconds(folder, "runs")
    yield "`runs --json`, all of them", seconds(folder, "runs", "--json")
    yield "`run` of one more", seconds(folder, "run", "P")
    yield "`prune --keep 100`", seconds(folder, "prune", "--keep", 100, "--yes")


def many_pipelines(folder: Path, factor: int) -> Figures:
    steps = [
        build.outside(f"Step {n}", after=f"Step {n - 1}" if n else (), path="@pipeline().parameters.p")
        for n in range(6)
    ]
    build.write_factory(
        folder, *(build.pipeline(f"P{n}", *steps, parameters={"p": ""}) for n in range(500 * factor))
    )
    command(folder, "run", "P1")
    yield "500 pipelines: `run` of one", seconds(folder, "run", "P7")
    yield "`check`", seconds(folder, "check")


def large_loop(folder: Path, factor: int) -> Figures:
    body = [
        build.outside(f"Step {n}", after=f"Step {n - 1}" if n else (), path="@string(item())")
        for n in range(4)
    ]
    config = '[[mock]]\nactivity = "Step 3"\nwhen = "@equals(item(), 777)"\nerror = {}'
    build.write_factory(
        folder,
        build.pipeline("P", build.for_each("Each", f"@range(0, {10_000 * factor})", *body)),
        config=config,
    )
    yield "a loop of 100,000 events, of which one item fails: `run`", seconds(folder, "run", "P", status=1)
    yield "`show`", seconds(folder, "show")
    yield "`show --json`", seconds(folder, "show", "--json")
    yield "`events`", seconds(folder, "events")
    build.write_factory(folder, config="")
    yield "`rerun`", seconds(folder, "rerun")
    with Factory(folder) as factory:
        runs = [run.run_id for run in factory.runs()]
    yield "`diff` of the two", seconds(folder, "diff", *runs)


def rows() -> Iterator[list[str]]:
    for scenario in appends, large_output, many_pipelines, large_loop, past_runs:
        with scratch() as usual, scratch() as large:
            for (name, small), (_, big) in zip(scenario(usual, 1), scenario(large, 10), strict=True):
                yield [name, *(each if isinstance(each, str) else f"{each:.2f} s" for each in (small, big))]


def main() -> None:
    print_table(["Work", "As named", "Ten times that"], rows())


if __name__ == "__main__":
    main()
