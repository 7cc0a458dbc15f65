"""Small factories under the profile `dev`, and the servers that they reach."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
from support import activity, eventually, pipeline, write_factory

from rerail.core.factory import Factory

_SERVICES = {
    "Lake": "AzureBlobFS",
    "Blobs": "AzureBlobStorage",
    "Sql": "AzureSqlDatabase",
    "Native": "PostgreSql",
}


def needs(variable, *modules):
    """The address of a server that .ci/servers has started."""
    for module in modules:
        pytest.importorskip(module)
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set: source .ci/servers to start the server")
    return os.environ[variable]


def service(name):
    return {"referenceName": name, "type": "LinkedServiceReference"}


def file(path, kind="DelimitedText", on="Lake"):
    """A path that ends in a slash is a folder."""
    container, _, rest = path.partition("/")
    folder, _, name = rest.rpartition("/")
    location = {
        "type": f"{_SERVICES[on]}Location",
        "container": container,
        "folderPath": folder,
        "fileName": name,
    }
    header = {"firstRowAsHeader": True} if kind == "DelimitedText" else {}
    return {
        "type": kind,
        "linkedServiceName": service(on),
        "typeProperties": {"location": location, **header},
    }


def table(name="unused", on="Sql"):
    kind = "AzureSqlTable" if on == "Sql" else "PostgreSqlTable"
    return {"type": kind, "linkedServiceName": service(on), "typeProperties": {"tableName": name}}


def copy(name, origin, target, source=None, sink=None, **options):
    ends = {"inputs": [origin], "outputs": [target]}
    return activity(name, "Copy", extra=ends, source=source or {}, sink=sink or {}, **options)


def lookup(name, dataset, query=None, *, source=None, **options):
    source = source or ({"sqlReaderQuery": query} if query else {})
    return activity(name, "Lookup", dataset=dataset, source=source, **{"firstRowOnly": False, **options})


def delete(name, dataset, **options):
    return activity(name, "Delete", dataset=dataset, storeSettings={"recursive": True}, **options)


def script(name, text, *, on="Sql", kind="Query", parameters=(), **options):
    blocks = [{"type": kind, "text": text, "parameters": list(parameters)}]
    return activity(name, "Script", extra={"linkedServiceName": service(on)}, scripts=blocks, **options)


def procedure(name, called, parameters=None, *, on="Sql", **options):
    settings = {"storedProcedureName": called, "storedProcedureParameters": parameters or {}, **options}
    return activity(name, "SqlServerStoredProcedure", extra={"linkedServiceName": service(on)}, **settings)


class Site:
    """A factory whose pipeline Main is made of the activities given, with their datasets written inline."""

    def __init__(self, folder):
        self.folder = folder
        self.factory = Factory(folder / "factory", profile="dev")
        self.services = {}
        self.settings = ""

    def bind(self, name, url, **settings):
        self.services[name] = {"url": url, "write": True, **settings}

    def bind_folder(self, name="Lake", files=None, **settings):
        root = self.folder / name
        root.mkdir(exist_ok=True)
        for path, text in (files or {}).items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text, encoding="utf-8")
        self.bind(name, root.as_uri(), **settings)
        return root

    def write(self, *activities, others=(), config="", files=None, **declared):
        datasets = []
        pipelines = _with_references([pipeline("Main", *activities, **declared), *others], datasets)
        lines = [
            f"services.{name}.{key} = {json.dumps(value)}"
            for name, settings in self.services.items()
            for key, value in settings.items()
        ]
        write_factory(
            self.factory.path,
            *pipelines,
            datasets=datasets,
            linked_services=[
                {"name": name, "properties": {"type": kind}} for name, kind in _SERVICES.items()
            ],
            config="\n".join([config, "[profile.dev]", self.settings, *lines]),
            files=files,
        )
        return self.factory

    def run(self, *activities, **options):
        return self.write(*activities, **options).run("Main")

    def output(self, step, **options):
        run = self.run(step, **options)
        assert run.status == "Succeeded", run.activities[-1].error
        return run.activities[-1].output

    def error(self, step, **options):
        run = self.run(step, **options)
        assert run.status == "Failed", run.activities[-1].output
        return run.activities[-1].error["message"]


def _with_references(value, datasets):
    if isinstance(value, list):
        return [_with_references(part, datasets) for part in value]
    if not isinstance(value, dict):
        return value
    if "linkedServiceName" in value and "typeProperties" in value and "name" not in value:
        datasets.append({"name": f"Data{len(datasets)}", "properties": value})
        return {"referenceName": datasets[-1]["name"], "type": "DatasetReference"}
    return {key: _with_references(part, datasets) for key, part in value.items()}


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


class Account:
    def __init__(self, site):
        self.endpoint = needs("RERAIL_TEST_AZURITE", "adlfs")
        from azure.storage.blob import ContainerClient

        self.box, self.key = f"box{os.urandom(6).hex()}", os.environ["RERAIL_TEST_AZURITE_KEY"]
        login = {"account_name": "rerail", "account_key": self.key}
        self._container = ContainerClient(self.endpoint, self.box, login)
        site.bind("Lake", "az://rerail", endpoint=self.endpoint, account_key="${RERAIL_TEST_AZURITE_KEY}")

    def put(self, files):
        if not self._container.exists():
            self._container.create_container()
        for name, text in files.items():
            self._container.upload_blob(name, text, overwrite=True)

    def mark_folder(self, name):
        """As a hierarchical namespace shows a folder."""
        self._container.upload_blob(name, b"", metadata={"hdi_isfolder": "true"})

    def files(self):
        return {
            name: self._container.download_blob(name).readall() for name in self._container.list_blob_names()
        }


class Cluster:
    """A Dask scheduler and its workers, each a process of its own on the loopback address."""

    def __init__(self, folder):
        self._folder = folder
        self.workers = []
        note = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", note)
        eventually(lambda: note.exists() and note.read_text(encoding="utf-8").rstrip().endswith("}"))
        self.address = json.loads(note.read_text(encoding="utf-8"))["address"]

    def have(self, count):
        """Starts or kills workers, of one thread each, until the scheduler has that many."""
        from distributed import Client

        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) > count:
            _end(self.workers.pop())
        while len(self.workers) < count:
            options = ("--no-nanny", "--nthreads", "1", "--local-directory", self._folder)
            self.workers.append(self._start("worker", self.address, *options))
        with Client(self.address, set_as_default=False) as client:
            eventually(lambda: len(client.nthreads()) == count)

    def close(self):
        for process in (*self.workers, self.scheduler):
            _end(process)

    def _start(self, *arguments):
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        with (self._folder / "dask.log").open("ab") as log:
            command = [sys.executable, "-P", "-m", "dask", *map(str, arguments), *local]
            return subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)


def _end(process):
    process.kill()
    process.wait()


@contextmanager
def own_database(url):
    """A new, empty database on that server, as its URL and a function that runs SQL on it."""
    import sqlalchemy as sa

    name, address = f"t{os.urandom(6).hex()}", sa.make_url(url)
    driver = {"postgresql": "postgresql+psycopg", "mariadb": "mysql+pymysql"}[address.drivername]
    options = {
        "poolclass": sa.NullPool,
        "isolation_level": "AUTOCOMMIT",
        "execution_options": {"no_parameters": True},
    }
    with sa.create_engine(address.set(drivername=driver), **options).connect() as server:
        server.exec_driver_sql(f"CREATE DATABASE {name}")
        with sa.create_engine(
            address.set(drivername=driver, database=name), **options
        ).connect() as connection:
            yield Database(address.set(database=name).render_as_string(hide_password=False), connection)
        server.exec_driver_sql(f"DROP DATABASE {name}{' (FORCE)' * (address.drivername == 'postgresql')}")


class Database:
    def __init__(self, url, connection):
        self.url = url
        self.is_postgresql = url.startswith("postgresql")
        self._connection = connection

    def __call__(self, *statements):
        """Runs the server's own SQL, and gives the last statement's rows."""
        for statement in statements:
            result = self._connection.exec_driver_sql(statement)
        return [tuple(row) for row in result] if result.returns_rows else None

    def pick(self, postgresql, mariadb):
        return postgresql if self.is_postgresql else mariadb

    def sleep(self, seconds):
        return f"{self.pick('pg_sleep', 'SLEEP')}({seconds})"

    def sleepers(self):
        """How many statements are asleep on this database."""
        asleep = self.pick(
            "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'",
            "information_schema.PROCESSLIST WHERE db = DATABASE() AND state = 'User sleep'",
        )
        return self(f"SELECT count(*) FROM {asleep}")[0][0]
