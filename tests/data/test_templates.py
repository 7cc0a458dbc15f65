"""Two of Microsoft's templates, unchanged, on model-written template values and fixtures."""

import json

import pytest
from support import CORPUS, needs_corpus, write_factory

from rerail.core.factory import Factory

pytestmark = needs_corpus


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


@pytest.fixture
def open_template(tmp_path):
    opened = []

    def opening(name, values, files, mocks=""):
        config = "[template]\n" + "".join(f"{key} = {toml(value)}\n" for key, value in values.items()) + mocks
        write_factory(tmp_path, config=config, files=files)
        template = CORPUS / "Azure__Azure-DataFactory__templates" / name / f"{name}.json"
        opened.append(Factory(template, config=tmp_path / "rerail.toml", state=tmp_path / "state"))
        return opened[-1]

    yield opening
    for factory in opened:
        factory.close()


def stored(factory):
    root = factory.state / "sandbox" / "storage"
    return {f.relative_to(root).as_posix(): f.read_bytes() for f in root.rglob("*") if f.is_file()}


def declared(*names):
    return {name: {"type": "String"} for name in names}


def location(*keys):
    return {"type": "AzureBlobFSLocation", **{key: f"@dataset().{key}" for key in keys}}


def test_move_files(open_template):
    def side(name):
        parameters = f"@pipeline().parameters.{name}Store"
        return {"fileSystem": f"{parameters}_Location", "folderPath": f"{parameters}_Directory"}

    folder, file = ("fileSystem", "folderPath"), ("fileSystem", "folderPath", "fileName")
    values = {
        "DataSourceConnection": "From",
        "DataDestinationConnection": "To",
        "ReadSettings_parameter": "AzureBlobFSReadSettings",
        "WriteSettings_parameter": "AzureBlobFSWriteSettings",
        "SourceStore_parameter": side("Source"),
        "Copyactivity_input_parameter": side("Source") | {"fileName": "@item().name"},
        "Copyactivity_output_parameter": side("Destination") | {"fileName": "@item().name"},
        "DataSource_Folder_parameter": declared(*folder),
        "DataSource_File_parameter": declared(*file),
        "DataDestination_parameter": declared(*file),
        "DataSource_Folder_StoreSettings_parameter": location(*folder),
        "DataSource_File_StoreSettings_parameter": location(*file),
        "DataDestination_StoreSettings_parameter": location(*file),
    }
    files = {f"fixtures/From/in/new/{name}": name for name in ("a.csv", "b b.bin", "sub/stays")}
    factory = open_template("Move files", values, files)
    parameters = {"SourceStore_Location": "in", "SourceStore_Directory": "new"}
    run = factory.run(
        "MoveFiles", parameters | {"DestinationStore_Location": "out", "DestinationStore_Directory": "old"}
    )
    assert (run.status, run.mocked) == ("Succeeded", 0), run.message
    assert stored(factory) == {
        "from/in/new/sub/stays": b"sub/stays",
        "to/out/old/a.csv": b"a.csv",
        "to/out/old/b b.bin": b"b b.bin",
    }


def test_delta_copy_from_database(open_template):
    old = "@{activity('LookupLastWaterMark').output.firstRow.WatermarkValue}"
    new = "@{activity('LookupCurrentWaterMark').output.firstRow.NewWatermarkValue}"
    delta = f"select * from orders where changed > '{old}' and changed <= '{new}' order by id"
    newest = "select max(changed) as NewWatermarkValue from orders"
    target = {"type": "AzureBlobFSLocation", "fileSystem": "out", "fileName": "delta.csv"}
    values = {
        "ExternalControlTableConnection": "Control",
        "DataSourceConnection": "Shop",
        "DataDestinationConnection": "Lake",
        "pipeline_parameter": declared("Control_Table_Column_Name", "Control_Table_Table_Name"),
        "LastSource_parameter": "AzureSqlSource",
        "LastSourceDataset_parameter": "AzureSqlTable",
        "CurrentSource_parameter": "AzureSqlSource",
        "SourceDataset_parameter": "AzureSqlTable",
        "SourceDataset_property_parameter": {"table": "orders"},
        "DataDestination_parameter_parameter": {},
        "copyactivity_output_parameter": {},
        "OdbcReaderQuery_parameter": "",
        "OracleReaderQuery_parameter": "",
        "allowPolyBase_parameter": False,
        "polyBaseSettings_parameter": {},
        "writeBatchSize_parameter": 10_000,
        "enableStaging_parameter": False,
        "stagingSettings_parameter": {},
        "LookupCurrentActivity_Source_parameter": {"type": "AzureSqlSource", "sqlReaderQuery": newest},
        "sqlReaderQuery_parameter": {"type": "Expression", "value": delta},
        "DataDestination_type_parameter": "DelimitedText",
        "DataDestination_typeproperties_parameter": {"location": target, "firstRowAsHeader": True},
    }
    files = {
        "fixtures/Control/schema.sql": "CREATE TABLE watermarktable (mark datetime)",
        "fixtures/Control/dbo.watermarktable.csv": "mark\n2024-01-01\n",
        "fixtures/Shop/schema.sql": "CREATE TABLE orders (id int, changed datetime)",
        "fixtures/Shop/dbo.orders.csv": "id,changed\n1,2024-01-01\n2,2024-01-02\n3,2024-01-03 10:30\n",
    }
    # The template leaves the name of its last step's procedure out, for the author to pick in the designer.
    mock = '[[mock]]\nactivity = "UpdateWaterMark"\noutput = {}\n'
    factory = open_template("Delta copy from Database", values, files, mock)
    parameters = {"Control_Table_Column_Name": "mark", "Control_Table_Table_Name": "watermarktable"}
    run = factory.run("DeltaCopyfromDB_using_ControlTable", parameters)
    assert (run.status, run.mocked) == ("Succeeded", 1), run.message
    rows = b"id,changed\r\n2,2024-01-02 00:00:00.0000000\r\n3,2024-01-03 10:30:00.0000000\r\n"
    assert stored(factory) == {"lake/out/delta.csv": rows}
    passed = run.executions("UpdateWaterMark")[0].input["storedProcedureParameters"]
    assert passed["LastModifyDate"]["value"] == "2024-01-03T10:30:00Z"
