"""Copy through `Factory.run`, beside the bare libraries and dlt.

    python benchmarks/data.py [--rows 2000000] [--large 20000000] [--dlt PYTHON]

`--dlt` is a Python that has `dlt[duckdb,parquet]` and pandas; without it, those rows are left out.
Each measurement has a process of its own, so that its peak memory is its own,
and is timed after a warm-up on ten rows.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

COLUMNS = {
    "id": "int",
    "name": "nvarchar(50)",
    "city": "nvarchar(50)",
    "price": "decimal(9,2)",
    "day": "date",
}
ITEMS = 1_000
COPIES = {"parquet": "CSV to Parquet", "sql": "CSV to SQL"}
LOOPS = {
    "copies": "ten-row copies to Parquet",
    "inserts": "ten-row copies to SQL",
    "calls": "procedure calls",
}
SCHEMA = f"""
CREATE TABLE dbo.t ({", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())})
CREATE TABLE dbo.counter (n int)
INSERT dbo.counter VALUES (0)
GO
CREATE PROCEDURE dbo.add_to @n int AS UPDATE dbo.counter SET n = n + @n
"""


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.write(",".join(COLUMNS) + "\n")
        file.writelines(
            f'{n},customer {n * 7919 % 1000003},"Town {n % 500}, North",{n % 99991}.{n % 100:02},'
            f"2024-{n % 12 + 1:02}-{n % 28 + 1:02}\n"
            for n in range(rows)
        )


def write_factory(folder):
    def resource(kind, name, **properties):
        (folder / kind).mkdir(exist_ok=True)
        text = json.dumps({"name": name, "properties": properties})
        (folder / kind / f"{name}.json").write_text(text, encoding="utf-8")

    def dataset(name, kind, service, **settings):
        link, parameters = {"referenceName": service}, {"file": {"type": "String"}}
        resource(
            "dataset", name, type=kind, linkedServiceName=link, parameters=parameters, typeProperties=settings
        )

    def copy(source, sink, target):
        ends = {"inputs": ("Csv", source), "outputs": (sink, target)}
        linked = {
            key: [{"referenceName": name, "parameters": {"file": file}}] for key, (name, file) in ends.items()
        }
        return {"name": "Copy", "type": "Copy", "typeProperties": {"source": {}, "sink": {}}, **linked}

    resource("linkedService", "Lake", type="AzureBlobFS")
    resource("linkedService", "Db", type="AzureSqlDatabase")
    location = {"fileSystem": "data", "fileName": "@dataset().file"}
    dataset("Csv", "DelimitedText", "Lake", location=location, firstRowAsHeader=True)
    dataset("parquet", "Parquet", "Lake", location=location)
    dataset("sql", "AzureSqlTable", "Db", table="t")
    size = {"size": {"type": "String"}}
    for sink in "parquet", "sql":
        resource(
            "pipeline", sink, parameters=size, activities=[copy("@pipeline().parameters.size", sink, "out")]
        )
    call = {"storedProcedureName": "add_to", "storedProcedureParameters": {"n": {"value": "@item()"}}}
    procedure = {"name": "Call", "type": "SqlServerStoredProcedure", "typeProperties": call}
    bodies = {
        "copies": copy("10", "parquet", "small/@{item()}"),
        "inserts": copy("10", "sql", ""),
        "calls": procedure | {"linkedServiceName": {"referenceName": "Db"}},
    }
    for name, body in bodies.items():
        loop = {"items": "@range(0, int(pipeline().parameters.size))", "activities": [body]}
        resource(
            "pipeline",
            name,
            parameters=size,
            activities=[{"name": "Each", "type": "ForEach", "typeProperties": loop}],
        )
    (folder / "fixtures/Db").mkdir(parents=True)
    (folder / "fixtures/Db/schema.sql").write_text(SCHEMA, encoding="utf-8")


def with_rerail(folder, scratch, task):
    from rerail.core.factory import Factory

    factory = Factory(folder, state=scratch)

    def run(size):
        tree = factory.run(task, {"size": size})
        assert (tree.status, tree.mocked) == ("Succeeded", 0), tree.message

    return run


def read_batches(folder, size):
    import pyarrow as pa
    from pyarrow import csv

    as_text = csv.ConvertOptions(column_types=dict.fromkeys(COLUMNS, pa.string()))
    return csv.open_csv(folder / "fixtures/Lake/data" / size, convert_options=as_text)


def with_library(folder, scratch, task):
    """Arrow's streaming reader, into Arrow's Parquet writer or into DuckDB."""

    def to_parquet(size):
        from pyarrow import parquet

        batches = read_batches(folder, size)
        with parquet.ParquetWriter(scratch / "out", batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)

    def to_sql(size):
        database.register("batches", read_batches(folder, size))
        database.execute("INSERT INTO t FROM batches")

    if task == "parquet":
        return to_parquet
    import duckdb

    database = duckdb.connect(scratch / "bare.duckdb")
    database.execute(f"CREATE TABLE t ({', '.join(map(' '.join, COLUMNS.items()))})")
    return to_sql


def with_dlt(folder, scratch, task, *, arrow=False):
    """With its own CSV source; or handed the bare library's batches, which it then only stores."""
    os.environ |= {
        "RUNTIME__DLTHUB_TELEMETRY": "false",
        "RUNTIME__LOG_LEVEL": "ERROR",
        "DLT_DATA_DIR": str(scratch),
    }
    import dlt
    from dlt.sources.filesystem import filesystem, read_csv

    if task == "parquet":
        destination = dlt.destinations.filesystem((scratch / "out").as_uri())
    else:
        destination = dlt.destinations.duckdb(str(scratch / "loaded.duckdb"))
    pipeline = dlt.pipeline("benchmark", str(scratch), destination=destination)
    types = {"id": "bigint", "price": "decimal", "day": "date"} if task == "sql" else {}
    columns = {name: {"data_type": kind} for name, kind in types.items()}

    def run(size):
        if arrow:
            rows = (batch for batch in read_batches(folder, size))
        else:
            rows = filesystem((folder / "fixtures/Lake/data").as_uri(), file_glob=size) | read_csv()
        pipeline.run(rows, table_name="t", columns=columns, loader_file_format="parquet")

    return run


TOOLS = {
    "Rerail": with_rerail,
    "bare library": with_library,
    "dlt": with_dlt,
    "dlt fed by Arrow": partial(with_dlt, arrow=True),
}


def peak_megabytes():
    try:
        status = Path("/proc/self/status").read_text(encoding="ascii")
    except OSError:
        return None
    return round(int(status.partition("VmHWM:")[2].split()[0]) / 1024)


def measure_here(tool, folder, task, size):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        run = TOOLS[tool](Path(folder), Path(scratch), task)
        run("10")
        started = time.perf_counter()
        run(size)
        print(json.dumps([time.perf_counter() - started, peak_megabytes()]))


def measure(python, *arguments, repeats=3):
    """The best time, and the peak memory of that run."""
    command = [python, __file__, "--measure", *map(str, arguments)]
    return min(json.loads(subprocess.check_output(command)) for _ in range(repeats))


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--large", type=int, default=20_000_000, help="for the memory check; 0 leaves it out")
    parser.add_argument("--dlt")
    parser.add_argument("--measure", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.measure:
        measure_here(*options.measure)
        return
    runs = [("Rerail", options.rows), ("bare library", options.rows)]
    if options.dlt:  # its own reader is too slow for all the rows
        runs += [("dlt", options.rows // 10), ("dlt fed by Arrow", options.rows)]
    if options.large:
        runs.append(("Rerail", options.large))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_factory(folder)
        print("| Task | Tool | Speed | Peak memory |\n|---|---|--:|--:|")
        write_csv(folder / "fixtures/Lake/data/10", 10)
        for task, title in LOOPS.items():
            seconds, peak = measure(sys.executable, "Rerail", folder, task, ITEMS)
            speed = f"{seconds / ITEMS * 1000:.2f} ms each"
            print(f"| ForEach of {ITEMS:,} {title} | Rerail | {speed} | {peak} MB |", flush=True)
        for rows in {rows for _, rows in runs}:
            write_csv(folder / f"fixtures/Lake/data/{rows}", rows)
        for (task, title), (tool, rows) in product(COPIES.items(), runs):
            python = options.dlt if tool.startswith("dlt") else sys.executable
            seconds, peak = measure(
                python, tool, folder, task, rows, repeats=3 if rows == options.rows else 1
            )
            speed = f"{rows / seconds:,.0f} rows/s"
            print(f"| {title}, {rows:,} rows | {tool} | {speed} | {peak} MB |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
