from datetime import date
from decimal import Decimal

import pytest
from data.builders import copy, file, mapping, table, text
from support import for_each

SCHEMA = """
CREATE TABLE dbo.t (id int PRIMARY KEY, name nvarchar(5) DEFAULT 'none', price decimal(5, 2), day date);
INSERT dbo.t VALUES (1, 'old', 1, '2024-01-31');
GO
CREATE TYPE dbo.ids AS TABLE (id int)
GO
CREATE PROCEDURE dbo.tally @rows dbo.ids READONLY, @name nvarchar(5) AS
INSERT dbo.t (id, name, price) SELECT MAX(id), @name, COUNT(*) FROM @rows
"""
CSV = text("in/a.csv")


@pytest.fixture(autouse=True)
def _schema(lab):
    lab.given_sql(SCHEMA)


def test_text_takes_the_tables_types_and_other_columns_their_defaults(lab):
    lab.given({"in/a.csv": "ID,price,day\n2,1.005,2/1/2024\n"})
    output = lab.output(copy(CSV, table()))
    assert (output["rowsRead"], output["rowsCopied"], output["filesRead"]) == (1, 1, 1)
    assert "filesWritten" not in output
    assert lab.sql("select * from t where id = 2") == [(2, "none", Decimal("1.01"), date(2024, 2, 1))]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,nme\n2,a\n", "Did you mean 'name'?"),
        ("id\n2\nx\n", "TypeConversionFailure"),
        ("id\n2\n1\n", "2627"),
        ("id,name\n2,too long\n", "truncated"),
        pytest.param(
            "id\n" + "".join(f"{n}\n" for n in range(2, 900_000)) + "1,2\n", "'Source' side", id="late"
        ),
    ],
)
def test_a_bad_row_fails_the_copy_and_adds_nothing(lab, content, expected):
    lab.given({"in/a.csv": content})
    assert expected in lab.error(copy(CSV, table()))
    assert lab.last.activities[-1].output["rowsCopied"] == 0
    assert lab.sql("select id from t") == [(1,)]


def test_bad_rows_can_be_skipped(lab):
    lab.given({"in/a.csv": "id,name\n1,dup\n2,kept\n2,dup\nx,bad\n3,too long\n4,a,b\n"})
    output = lab.output(copy(CSV, table(), enableSkipIncompatibleRow="true"))
    assert (output["rowsRead"], output["rowsCopied"], output["rowsSkipped"]) == (6, 1, 5)
    assert lab.sql("select name from t order by id") == [("old",), ("kept",)]


def test_the_pre_copy_script_runs_once_and_only_if_the_source_is_there(lab):
    lab.given({"in/a.csv": "id\n2\n", "in/b.csv": "id\n3\n", "none/a.csv": "id\n"})
    emptying = {"preCopyScript": "TRUNCATE TABLE dbo.t"}
    lab.error(copy(text("in/missing.csv"), table(), sink=emptying))
    assert lab.sql("select id from t") == [(1,)]
    lab.output(copy(text("in/"), table(), sink=emptying))
    assert lab.sql("select id from t order by id") == [(2,), (3,)]
    lab.output(copy(text("none/"), table(), sink=emptying))
    assert lab.sql("select id from t") == []


def test_a_missing_table_fails_unless_it_may_be_created(lab):
    lab.given({"in/a.csv": "a,b\n007,007\n"})
    assert "fixtures" in lab.error(copy(CSV, table("new")))
    translator = mapping(("a", "a"), ("b", "b:Int32"))
    lab.output(copy(CSV, table("new"), sink={"tableOption": "autoCreate"}, translator=translator))
    assert lab.sql("select * from new") == [("007", 7)]


@pytest.mark.parametrize("upsert", [{}, {"keys": ["ID"], "useTempDB": True}])
def test_upsert(lab, upsert):
    lab.given({"in/a.csv": "id,name\n1,new\n2,added\n"})
    lab.output(copy(CSV, table(), sink={"writeBehavior": "Upsert", "upsertSettings": upsert}))
    assert lab.sql("select name, price from t order by id") == [("new", 1), ("added", None)]


def test_a_sink_procedure_is_called_for_each_batch(lab):
    lab.given({"in/a.csv": "id\n2\n3\n4\n"})
    sink = {
        "sqlWriterStoredProcedureName": "dbo.tally",
        "storedProcedureTableTypeParameterName": "rows",
        "sqlWriterTableType": "ids",
        "storedProcedureParameters": {"name": {"value": "sum"}},
        "writeBatchSize": 2,
    }
    assert lab.output(copy(CSV, table(), sink=sink))["rowsCopied"] == 3
    assert lab.sql("select id, price from t where name = 'sum' order by id") == [(3, 2), (4, 1)]


def test_a_table_or_query_to_files(lab):
    lab.output(copy(table(), text("out/")))
    nothing = {"sqlReaderQuery": "select id from t where ?AdfDynamicRangePartitionCondition and id > 1"}
    assert lab.output(copy(table(), text("out/none.csv"), source=nothing))["rowsCopied"] == 0
    assert lab.files() == {
        "dbo.t.txt": b'id,name,price,day\r\n1,"old",1.00,2024-01-31 00:00:00.0000000\r\n',
        "none.csv": b"id\r\n",
    }


@pytest.mark.parametrize("between", [text("out/a"), file("Parquet", "out/a"), file("Json", "out/a")])
def test_rows_survive_the_way_through_a_file(lab, between):
    before = lab.sql("select * from t")
    lab.output(copy(table(), between))
    lab.output(copy(between, table(), sink={"preCopyScript": "delete t"}))
    assert lab.sql("select * from t") == before


def test_parallel_copies_within_one_table(lab):
    source = {"sqlReaderQuery": "select value + @{item()}00000 as id from generate_series(2, 70000)"}
    run = lab.run(for_each("Each", "@range(1, 4)", copy(table(), table(), source=source), batchCount=4))
    assert run.status == "Succeeded", run.message
    assert lab.sql("select count(*) from t") == [(1 + 4 * 69_999,)]


def test_a_real_keeps_its_short_spelling_in_a_lookup(lab):
    lab.given_sql("CREATE TABLE t (r real) INSERT t VALUES (0.1)")
    assert (
        lab.rows(table()) == lab.rows(table(), source={"sqlReaderQuery": "SELECT r FROM t"}) == [{"r": 0.1}]
    )
