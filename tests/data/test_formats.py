"""JSON, Parquet, Excel, compression and the older dataset types."""

import bz2
import gzip
import io
import json
import tarfile
import zipfile
import zlib
from datetime import datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
import xlwt
from data.builders import binary, copy, dataset, file, lookup, parquet_bytes, store, text
from pyarrow import parquet

from rerail.core.connectors.formats import compression
from rerail.core.connectors.formats import json as json_format

ROWS = [{"a": 1, "b": {"c": [1, "é"]}}, {"a": 2}]


def zipped(entries):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return stream.getvalue()


@pytest.mark.parametrize("block", [3, 2**20])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2).encode("utf-16"),
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)) + "\r\n",
        "".join(json.dumps(row, indent=1) for row in ROWS),
    ],
)
def test_json_is_read_in_every_layout(lab, monkeypatch, content, block):
    monkeypatch.setattr(json_format, "BLOCK", block)
    lab.given({"in/a.json": content})
    assert lab.rows(file("Json", "in/a.json")) == ROWS


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"a": 1}\n{"a": }', "'a.json', line 2: expecting value"),
        ('[{"a": 1}', "expecting ',' or ']'"),
        ("[1, 2]", "each row must be an object"),
        pytest.param('{"a":' * 100_000, "too deep", id="deep"),
        pytest.param('{"a":' * 101 + "1" + "}" * 101, "over 100 levels", id="past the limit"),
    ],
)
def test_bad_json_is_named(lab, content, expected):
    lab.given({"in/a.json": content})
    assert expected in lab.error(lookup(file("Json", "in/a.json")))


@pytest.mark.parametrize("rows", [ROWS, []])
def test_json_is_written_as_lines_or_as_an_array(lab, rows):
    lab.given({"in/a.json": json.dumps(rows)})
    origin, array = file("Json", "in/a.json"), {"formatSettings": {"filePattern": "arrayOfObjects"}}
    lab.output(copy(origin, file("Json", "out/lines.json", encodingName="UTF-8 without BOM")))
    lab.output(copy(origin, file("Json", "out/array.json"), sink=array))
    assert [json.loads(line) for line in lab.files()["lines.json"].decode().splitlines()] == rows
    assert json.loads(lab.files()["array.json"]) == rows


def test_a_long_decimal_keeps_its_digits_in_json(lab):
    lab.given({"in/a.parquet": parquet_bytes(pa.table({"n": [Decimal("12345678901234567890.12")]}))})
    lab.output(copy(file("Parquet", "in/a.parquet"), file("Json", "out/a.json")))
    assert lab.files()["a.json"] == b'\xef\xbb\xbf{"n":12345678901234567890.12}\r\n'


def test_the_last_document_can_widen_a_column_or_add_one(lab):
    lab.given({"in/a.json": '{"n": 1, "o": null}' * 6000 + '{"n": 1.5, "o": {"p": true}, "l": [1]}'})
    lab.output(copy(file("Json", "in/a.json"), file("Parquet", "out/a.parquet")))
    rows = lab.parquet("out/a.parquet").to_pylist()
    assert rows[-2:] == [{"n": 1, "o.p": None, "l": None}, {"n": 1.5, "o.p": True, "l": "[1]"}]


def test_parquet_keeps_text_as_text_and_takes_a_codec(lab):
    lab.given({"in/a.csv": "id\n007\n"})
    lab.output(copy(text("in/a.csv"), file("Parquet", "out/a.parquet", compressionCodec="gzip")))
    assert lab.rows(file("Parquet", "out/a.parquet")) == [{"id": "007"}]
    assert parquet.read_metadata(lab.path("out/a.parquet")).row_group(0).column(0).compression == "GZIP"


def test_parquets_limits(lab):
    nested = parquet_bytes(pa.table({"l": [[1]]}))
    lab.given({"in/a.csv": "a b\n1\n", "in/nested.parquet": nested})
    assert "ParquetInvalidColumnName" in lab.error(copy(text("in/a.csv"), file("Parquet", "out/a")))
    assert "UnsupportedParquetComplexType" in lab.error(lookup(file("Parquet", "in/nested.parquet")))
    assert "'a.csv' is not a valid Parquet file" in lab.error(lookup(file("Parquet", "in/a.csv")))


CELLS = {
    (2, 1): "id",
    (2, 2): "seen",
    (3, 1): 7,
    (3, 2): datetime(2024, 1, 31),
    (5, 1): 0.1 + 0.2,
    (5, 2): True,
}


def xlsx():
    book, stream = openpyxl.Workbook(), io.BytesIO()
    sheet = book.create_sheet("Data")
    for (row, column), value in CELLS.items():
        sheet.cell(row + 1, column + 1, value)
    book.save(stream)
    return stream.getvalue()


def xls():
    book, stream = xlwt.Workbook(), io.BytesIO()
    book.add_sheet("Sheet")
    sheet = book.add_sheet("Data")
    for place, value in CELLS.items():
        sheet.write(
            *place, value, xlwt.easyxf(num_format_str="yyyy-mm-dd" if type(value) is datetime else "General")
        )
    book.save(stream)
    return stream.getvalue()


@pytest.mark.parametrize("workbook", [xlsx, xls])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"sheetName": "Data", "firstRowAsHeader": True},
            [{"id": "7", "seen": "2024-01-31"}, {"id": "0.3", "seen": "TRUE"}],
        ),
        ({"sheetIndex": 1, "range": "C4"}, [{"Prop_0": "2024-01-31"}, {"Prop_0": "TRUE"}]),
        ({"sheetIndex": "1", "range": "A4:B4"}, [{"Prop_0": None, "Prop_1": "7"}]),
        ({"sheetIndex": 0, "firstRowAsHeader": True}, []),
    ],
)
def test_excel(lab, workbook, options, expected):
    lab.given({"in/book": workbook()})
    assert lab.rows(file("Excel", "in/book", **options)) == expected


def test_excels_faults(lab):
    lab.given({"in/book": xlsx(), "in/a.csv": "a\n"})
    assert "Did you mean 'Data'?" in lab.error(lookup(file("Excel", "in/book", sheetName="Dat")))
    assert "not a readable .xls" in lab.error(lookup(file("Excel", "in/a.csv", sheetIndex=0)))
    assert "not as a sink" in lab.error(copy(text("in/a.csv"), file("Excel", "out/a.xlsx", sheetIndex=0)))


def from_tar(content):
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        return archive.extractfile("a.csv").read()


@pytest.mark.parametrize(
    ("codec", "suffix", "expand"),
    [
        ("gzip", ".gz", gzip.decompress),
        ("bzip2", ".bz2", bz2.decompress),
        ("deflate", ".deflate", lambda content: zlib.decompress(content, -15)),
        ("ZipDeflate", ".zip", lambda content: zipfile.ZipFile(io.BytesIO(content)).read("a.csv")),
        ("Tar", ".tar", from_tar),
        ("TarGzip", ".tar.gz", from_tar),
    ],
)
def test_compression_both_ways(lab, codec, suffix, expand):
    lab.given({"in/a.csv": "a\n1\n"})
    lab.output(copy(text("in/a.csv"), text("out/", compressionCodec=codec)))
    assert expand(lab.files()[f"a.csv{suffix}"]) == b'a\r\n"1"\r\n'
    assert lab.rows(text(f"out/a.csv{suffix}", compressionCodec=codec)) == [{"a": "1"}]
    assert "is not a valid" in lab.error(lookup(text("in/a.csv", compressionCodec=codec)))


ZIP = {"compression": {"type": "ZipDeflate"}}


@pytest.mark.parametrize(("as_folder", "prefix"), [(None, "a.zip/"), (False, "")])
def test_unzipping(lab, as_folder, prefix):
    lab.given({"in/a.zip": zipped({"x": "1", "sub/": "", "sub/y": "2"})})
    source = {"formatSettings": {"compressionProperties": {"preserveZipFileNameAsFolder": as_folder}}}
    output = lab.output(copy(binary("in/a.zip", **ZIP), binary("out/"), source=source))
    assert lab.files() == {f"{prefix}x": b"1", f"{prefix}sub/y": b"2"}
    assert (output["filesRead"], output["filesWritten"]) == (1, 2)


def test_a_folder_is_zipped_into_one_named_file(lab):
    lab.given({"in/x": "1", "in/sub/y": "2"})
    lab.output(copy(binary("in/"), binary("out/all.zip", **ZIP)))
    with zipfile.ZipFile(lab.path("out/all.zip")) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {"x": b"1", "sub/y": b"2"}


@pytest.mark.parametrize("entry", ["../../../x", "..\\..\\x", "C:\\x"])
def test_an_archive_entry_cannot_lead_out(lab, entry):
    lab.given({"in/a.zip": zipped({"fine": "1", entry: "2"})})
    assert "InvalidPath" in lab.error(copy(binary("in/a.zip", **ZIP), binary("out/")))
    assert lab.files() == {}


@pytest.mark.parametrize(
    ("codec", "pack"), [("ZipDeflate", lambda content: zipped({"x": content})), ("gzip", gzip.compress)]
)
def test_an_archive_that_expands_too_far_is_refused(lab, monkeypatch, codec, pack):
    monkeypatch.setattr(compression, "FREE_EXPANSION", 2**20)
    lab.given({"in/a": pack(bytes(2**22))})
    step = copy(binary("in/a", compression={"type": codec}), binary("out/"), source=store())
    assert "ArchiveTooLarge" in lab.error(step)
    assert lab.files() == {}


def test_an_older_datasets_structure_names_columns_without_a_header(lab):
    lab.given({"in/a.txt": "1,2\n"}, on="Blobs")
    origin = dataset("AzureBlob", "Blobs", folderPath="in", format={"type": "TextFormat"})
    origin["definition"]["structure"] = [{"name": "a"}]
    assert lab.rows(origin) == [{"a": "1", "Prop_1": "2"}]


def test_numbers_that_are_not_finite(lab):
    lab.given({"in/a": parquet_bytes(pa.table({"n": [float("nan"), -float("inf")]}))})
    for target in file("Json", "out/a"), text("out/a"):
        lab.output(copy(file("Parquet", "in/a"), target))
        assert lab.rows(target) == [{"n": "NaN"}, {"n": "-Infinity"}]


def test_older_datasets(lab):
    lab.given({"in/a.txt": "a|b\n1|\\N\n", "in/b.csv": ""}, on="Blobs")
    as_text = {"type": "TextFormat", "columnDelimiter": "|", "firstRowAsHeader": True}
    origin = dataset("AzureBlob", "Blobs", folderPath="in", fileName="*.txt", format=as_text)
    as_json = {"type": "JsonFormat", "filePattern": "arrayOfObjects"}
    lab.output(
        copy(origin, dataset("AzureBlobFSFile", "Lake", folderPath="out/", fileName="a", format=as_json))
    )
    assert json.loads(lab.files()["a"]) == [{"a": "1", "b": None}]
    untyped = (
        dataset("AzureBlob", "Blobs", folderPath="in"),
        dataset("AzureBlobFSFile", "Lake", folderPath="raw"),
    )
    assert "rowsCopied" not in lab.output(copy(*untyped))
    assert lab.files("raw") == {"a.txt": b"a|b\n1|\\N\n", "b.csv": b""}
