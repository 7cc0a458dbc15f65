"""Datasets and data activities, and a factory in which to run them."""

import io

from pyarrow import parquet
from support import activity, pipeline

SERVICES = {
    "Lake": ("AzureBlobFS", {"url": "https://lake.dfs.core.windows.net"}),
    "Blobs": ("AzureBlobStorage", {"connectionString": "AccountName=blobs;EndpointSuffix=core.windows.net"}),
    "Db": ("AzureSqlDatabase", {"connectionString": "Data Source=one.example;Initial Catalog=db"}),
    "Erp": ("Oracle", {}),
}


def service(name, kind, settings, parameters=()):
    declared = {parameter: {"type": "String"} for parameter in parameters}
    return {"name": name, "properties": {"type": kind, "typeProperties": settings, "parameters": declared}}


def link(name, **parameters):
    return {"referenceName": name, "type": "LinkedServiceReference", "parameters": parameters}


def dataset(kind, on, **settings):
    """Stands where a reference to it would. `Lab.run` gives it a file of its own."""
    reference = link(on) if isinstance(on, str) else on
    return {"definition": {"type": kind, "linkedServiceName": reference, "typeProperties": settings}}


def file(kind, path, on="Lake", **settings):
    """A path that ends in a slash is a folder. Its first part is the container."""
    container, _, rest = path.partition("/")
    folder, _, name = rest.rpartition("/")
    location = {"fileSystem": container, "folderPath": folder, "fileName": name}
    return dataset(kind, on, location=location, **settings)


def text(path, **settings):
    return file("DelimitedText", path, **{"firstRowAsHeader": True, **settings})


def binary(path, **settings):
    return file("Binary", path, **settings)


def table(name="t", on="Db"):
    return dataset("AzureSqlTable", on, schema="dbo", table=name)


def copy(origin, target, name="Copy", **settings):
    return activity(name, "Copy", extra={"inputs": [origin], "outputs": [target]}, **settings)


def lookup(origin, name="Lookup", **settings):
    return activity(name, "Lookup", dataset=origin, **{"firstRowOnly": False, **settings})


def on_database(kind, name="Sql", on="Db", **settings):
    return activity(name, kind, extra={"linkedServiceName": link(on)}, **settings)


def store(**settings):
    return {"storeSettings": settings}


def mapping(*pairs, conversion=None, **settings):
    """Each side is a name, a name and a type as "a:Int32", or the side's settings in full."""

    def side(given):
        return (
            dict(zip(("name", "type"), given.split(":"), strict=False)) if isinstance(given, str) else given
        )

    mappings = [{"source": side(source), "sink": side(sink)} for source, sink in pairs]
    converting = {"typeConversion": True, "typeConversionSettings": conversion or {}}
    return {"type": "TabularTranslator", "mappings": mappings, **converting, **settings}


def parquet_bytes(rows):
    stream = io.BytesIO()
    parquet.write_table(rows, stream)
    return stream.getvalue()


class Lab:
    """A factory with the services above, and shortcuts into its sandbox."""

    def __init__(self, make):
        self._make = make
        self.services = [service(name, *definition) for name, definition in SERVICES.items()]
        self.factory = make(pipeline("Main"), linked_services=self.services)

    def given(self, files, on="Lake"):
        self._make(files={f"fixtures/{on}/{path}": content for path, content in files.items()})

    def given_sql(self, script):
        self.given({"schema.sql": script}, on="Db")

    def define(self, *activities, config=None):
        datasets = []

        def referring(value):
            if isinstance(value, list):
                return [referring(item) for item in value]
            if not isinstance(value, dict):
                return value
            if "definition" not in value:
                return {key: referring(item) for key, item in value.items()}
            datasets.append({"name": f"D{len(datasets)}", "properties": value["definition"]})
            return {"referenceName": datasets[-1]["name"], "type": "DatasetReference"}

        main = pipeline("Main", *referring(list(activities)))
        return self._make(main, datasets=datasets, linked_services=self.services, config=config)

    def run(self, *activities, config=None):
        self.last = self.define(*activities, config=config).run("Main", fast=True)
        return self.last

    def output(self, step, **options):
        run = self.run(step, **options)
        assert run.status == "Succeeded", run.message
        assert not run.activities[-1].mocked or options
        return run.activities[-1].output

    def error(self, step):
        run = self.run(step)
        assert run.status == "Failed"
        return run.activities[-1].error["message"]

    def rows(self, origin, **settings):
        return self.output(lookup(origin, **settings))["value"]

    def sql(self, query):
        return self.factory.sql("Db", query).result_sets[0].rows

    def path(self, path="", account="lake"):
        return self.factory.state / "sandbox" / "storage" / account / path

    def files(self, folder="out", account="lake"):
        root = self.path(folder, account)
        return {f.relative_to(root).as_posix(): f.read_bytes() for f in root.rglob("*") if f.is_file()}

    def parquet(self, path):
        return parquet.read_table(self.path(path))

    @property
    def notices(self):
        return [notice.code for notice in self.last.notices]
