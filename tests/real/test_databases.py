from datetime import UTC, date, datetime, time
from decimal import Decimal
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from real.kit import copy, file, files_in, lookup, procedure, script, table
from support import activity, eventually, for_each

from rerail.core.factory import RunRequest

PEOPLE = "CREATE TABLE people (id int PRIMARY KEY, name varchar(5), note varchar(9) DEFAULT 'default')"


def load(site, text, sink=None, **options):
    site.bind_folder(files={"in/rows.csv": text})
    return copy("Load", file("in/rows.csv"), table("dbo.People"), sink=sink, **options)


def test_every_type_survives_auto_create_and_a_read(site, db):
    values = {
        "Text": ['a,"b"\n\\N \\. 😀', "", None],
        '100%"odd:x': [1, -(2**63), None],
        "Flag": [True, False, None],
        "Ratio": [0.1, -1e300, None],
        "Money": pa.array([Decimal("12.50"), Decimal("-0.01"), None], pa.decimal128(10, 2)),
        "Day": [date(2024, 2, 29), date(1900, 1, 1), None],
        "Moment": [datetime(2024, 1, 2, 3, 4, 5, 678901), datetime(1999, 12, 31), None],
        "Clock": [time(23, 59, 1, 5), time(), None],
        "Bytes": [b"\0\xff'", b"", None],
    }
    lake = site.bind_folder(files={"in/.keep": ""})
    pq.write_table(rows := pa.table(values), lake / "in" / "rows")
    run = site.run(
        copy("In", file("in/rows", "Parquet"), table("dbo.Kinds"), sink={"tableOption": "autoCreate"}),
        copy("Out", table("KINDS"), file("out/table", "Parquet"), after="In"),
        copy(
            "Ask",
            table(),
            file("out/query", "Parquet"),
            {"sqlReaderQuery": "SELECT * FROM kinds"},
            after="In",
        ),
    )
    assert run.status == "Succeeded", run.message
    for name in ("table", "query"):
        assert pq.read_table(lake / "out" / name).to_pylist() == rows.to_pylist()


def test_text_is_converted_and_missing_columns_take_their_defaults(site, db):
    db(PEOPLE, "INSERT INTO people VALUES (9, 'old', '')")
    output = site.output(
        load(site, "NAME,Id\nZoë,1234\n,2\n", {"preCopyScript": "TRUNCATE TABLE [dbo].[People]"})
    )
    assert output["rowsCopied"] == 2
    assert db("SELECT * FROM people ORDER BY id") == [(2, None, "default"), (1234, "Zoë", "default")]


@pytest.mark.parametrize("last", ["1,again", "0,far too long"])
def test_one_bad_row_undoes_the_whole_copy(site, db, last):
    db(PEOPLE)
    rows = "".join(f"{number},a\n" for number in range(1, 30_000))
    assert "'Sink' side" in site.error(load(site, f"id,name\n{rows}{last}\n"))
    assert db("SELECT count(*) FROM people") == [(0,)]


@pytest.mark.parametrize(("sink", "kept"), [({}, "a"), ({"writeBehavior": "upsert"}, "again")])
def test_bad_rows_can_be_skipped(site, db, sink, kept):
    db(PEOPLE)
    text = "id,name\n1,a\nx,b\n1,again\n2,far too long\n,c\n3,d\n"
    output = site.output(load(site, text, sink, enableSkipIncompatibleRow=True))
    assert output["rowsSkipped"] == (3 if sink else 4)
    assert db("SELECT id, name FROM people ORDER BY id") == [(1, kept), (3, "d")]


@pytest.mark.parametrize("keys", [[], ["NAME"]])
def test_upsert_goes_by_the_primary_key_or_by_any_columns(site, db, keys):
    db(PEOPLE, f"INSERT INTO people VALUES {(7, 'b', 'x') if keys else (1, 'a', 'x')}")
    site.output(
        load(site, "id,name\n1,b\n2,c\n", {"writeBehavior": "upsert", "upsertSettings": {"keys": keys}})
    )
    assert db("SELECT * FROM people ORDER BY id") == [(1, "b", "x"), (2, "c", "default")]


def test_an_upsert_with_a_repeated_key_is_refused(site, db):
    db(PEOPLE, "INSERT INTO people VALUES (1, 'a', '')")
    assert "several rows for one value of id" in site.error(
        load(site, "id,name\n1,b\n1,c\n", {"writeBehavior": "upsert"})
    )
    assert db("SELECT name FROM people") == [("a",)]


def test_parallel_copies_create_one_table(site, db):
    step = load(site, "id\n1\n", {"tableOption": "autoCreate"})
    assert site.run(for_each("Each", "@range(0, 6)", step)).status == "Succeeded"
    assert site.output(lookup("Read", table("people")))["count"] == 6


def test_a_large_result_streams_into_the_table_that_it_reads(site, db):
    db("CREATE TABLE numbers (n int)")
    db(f"INSERT INTO numbers SELECT * FROM {db.pick('generate_series(1, 25000)', 'seq_1_to_25000')}")
    assert site.output(copy("Double", table("numbers"), table("numbers")))["rowsCopied"] == 25_000
    assert db("SELECT count(*), max(n) FROM numbers") == [(50_000, 25_000)]
    assert site.output(lookup("First", table("numbers"), firstRowOnly=True))["firstRow"] == {"n": 1}
    assert site.output(lookup("Some", table(), "SELECT n FROM numbers"))["count"] == 5_000


def test_metadata_and_errors_name_what_is_there(site, db):
    db(PEOPLE)

    def look(name):
        return activity("Look", "GetMetadata", dataset=table(name), fieldList=["exists", "structure"])

    assert site.output(look("dbo.PEOPLE"))["structure"][:2] == [
        {"name": "id", "type": "Int32"},
        {"name": "name", "type": "String"},
    ]
    assert site.output(look("nobody"))["exists"] is False
    assert "nobody" in site.error(lookup("Read", table("nobody")))


def test_a_service_of_the_servers_own_type_gets_its_text_untouched(site, db):
    text = db.pick(
        "SELECT 7 / 2.0::float AS n, '%s' AS t, ARRAY[1]::text AS a", "SELECT 7 / 2 AS n, '%s' t, '{1}' a"
    )
    expected = [{"n": 3.5, "t": "%s", "a": "{1}"}]
    assert site.output(lookup("Read", table(on="Native"), source={"query": text}))["value"] == expected
    site.bind("Sql", db.url, translate=False)
    assert site.output(lookup("Read", table(), text))["value"] == expected


@pytest.mark.parametrize("on", ["Sql", "Native"])
def test_a_script_gives_each_result_and_takes_parameters(site, db, on):
    db(PEOPLE)
    name = {"name": "Name", "type": "String", "value": "'\\;--", "direction": "Input"}
    insert = script(
        "Add", "INSERT INTO people (id, name) VALUES (1, @Name)", on=on, kind="NonQuery", parameters=[name]
    )
    assert site.output(insert)["recordsAffected"] == 1
    sets = site.output(script("Ask", "SELECT name FROM people; SELECT 2 AS n", on=on))["resultSets"]
    assert [each["rows"] for each in sets] == [[{"name": "'\\;--"}], [{"n": 2}]]
    assert "nobody" in site.error(script("Ask", "SELECT 1 AS n; SELECT * FROM nobody", on=on))


@pytest.fixture
def mark(db):
    columns = f"label text, moment {db.pick('timestamp', 'datetime')}, n int"
    insert = "INSERT INTO marks VALUES (label, moment, n);"
    body = db.pick(
        f"LANGUAGE plpgsql AS $$ BEGIN {insert} twice := 2 * n; END $$",
        f"BEGIN {insert} SET twice = 2 * n; END",
    )
    db(f"CREATE TABLE marks ({columns})", f"CREATE PROCEDURE mark({columns}, OUT twice int) {body}")
    return db


def test_a_procedure_takes_its_parameters_by_name_and_as_values(site, mark):
    label = "'); DROP TABLE marks; --\\"
    given = {
        "N": {"value": "7", "type": "Int32"},
        "Moment": {"value": "2024-01-02T05:00:00.0000000+02:00", "type": "DateTime"},
        "@Label": {"value": label, "type": "String"},
    }
    site.output(procedure("Call", "[dbo].[Mark]", given))
    assert mark("SELECT * FROM marks") == [(label, datetime(2024, 1, 2, 3), 7)]
    assert "Did you mean 'label'" in site.error(procedure("Call", "mark", {"lable": {"value": 1}}))
    assert "Could not find the stored procedure" in site.error(procedure("Call", "nothing"))


@pytest.mark.parametrize(
    "arguments",
    ["@n = 4, @label = N'x', @moment = '2024-01-02', @twice = @got OUTPUT", "'x', '2024-01-02', 4, @got OUT"],
)
def test_exec_calls_a_procedure(site, mark, arguments):
    got = {"name": "got", "type": "Int32", "direction": "Output"}
    output = site.output(script("Call", f"EXEC dbo.mark {arguments}", kind="NonQuery", parameters=[got]))
    assert output["outputParameters"] == {"got": 8}
    assert mark("SELECT * FROM marks") == [("x", datetime(2024, 1, 2), 4)]


def test_a_lookup_reads_a_procedure(site, db):
    db(
        db.pick(
            "CREATE FUNCTION twice(n int) RETURNS TABLE (r int) AS 'SELECT 2 * n' LANGUAGE sql",
            "CREATE PROCEDURE twice(n int) SELECT 2 * n AS r",
        )
    )
    source = {"sqlReaderStoredProcedureName": "twice", "storedProcedureParameters": {"n": {"value": 4}}}
    assert site.output(lookup("Read", table(), source=source))["value"] == [{"r": 8}]


@pytest.mark.parametrize("write", [False, True])
def test_a_query_that_does_not_look_like_a_write_cannot_write(site, db, write):
    body = "INSERT INTO people (id) VALUES (1);"
    db(
        PEOPLE,
        db.pick(
            f"CREATE FUNCTION bump() RETURNS int AS '{body} SELECT 1' LANGUAGE sql",
            f"CREATE FUNCTION bump() RETURNS int BEGIN {body} RETURN 1; END",
        ),
    )
    site.bind("Sql", db.url, write=write)
    query = "SELECT bump() AS id"
    steps = [
        lookup("Read", table(), query),
        copy("Load", table(), table("people"), {"sqlReaderQuery": query}),
    ]
    for step in steps[: 1 + write]:
        assert "read only" in site.error(step).lower().replace("-", " ")
    assert db("SELECT count(*) FROM people") == [(0,)]


@pytest.mark.parametrize("kind", ["script", "copy"])
def test_cancel_stops_the_statement_on_the_server(site, db, kind):
    query, lake = f"SELECT {db.sleep(600)} AS n", site.bind_folder()
    steps = {
        "script": script("Slow", query),
        "copy": copy("Slow", table(), file("out/"), {"sqlReaderQuery": query}),
    }
    runner = site.write(steps[kind]).start(RunRequest(pipeline="Main"))
    eventually(db.sleepers)
    site.factory.cancel(runner.run_id)
    runner.wait()
    assert [node.status for node in site.factory.get().activities] == ["Cancelled"]
    assert (db.sleepers(), files_in(lake)) == (0, [])


def test_the_password_is_in_no_message_and_nowhere_in_the_store(site, db, monkeypatch):
    password = urlsplit(db.url).password
    monkeypatch.setenv("SECRET", password)
    site.bind("Sql", db.url.replace(password, "${SECRET}"))
    db("CREATE TABLE t (a text)", f"INSERT INTO t VALUES ('{password}')")
    assert password not in str(site.output(lookup("Read", table("t"))))
    monkeypatch.setenv("WRONG", "wr@ng/p:ss#?%")
    site.bind("Sql", db.url.replace(password, "${WRONG}"))
    assert "Cannot connect to 'Sql'" in site.error(lookup("Read", table("t")))
    stored = b"".join((site.factory.state / name).read_bytes() for name in files_in(site.factory.state))
    assert password.encode() not in stored
    assert b"ng/p:ss" not in stored


def test_a_password_that_the_profile_does_not_name_is_not_used(site, db, monkeypatch):
    password = urlsplit(db.url).password
    (passwords := site.folder / "pgpass").write_text(f"*:*:*:*:{password}\n", encoding="utf-8")
    passwords.chmod(0o600)
    for name, value in {"PGPASSWORD": password, "MYSQL_PWD": password, "PGPASSFILE": str(passwords)}.items():
        monkeypatch.setenv(name, value)
    site.bind("Sql", db.url.replace(f":{password}", ""))
    assert "Cannot connect to 'Sql'" in site.error(lookup("Read", table(), "SELECT 1 AS n"))


def test_a_statement_is_not_cut_short_at_a_nul(site, db):
    db(PEOPLE, "INSERT INTO people (id) VALUES (1)")
    site.error(script("Tidy", "DELETE FROM people\0 WHERE id = 2", on="Native"))
    assert db("SELECT id FROM people") == [(1,)]


def test_times_with_a_zone_are_in_utc(site, db):
    db(f"CREATE TABLE t (at {db.pick('timestamptz', 'timestamp')})")
    lake = site.bind_folder(files={"in/.keep": ""})
    pq.write_table(pa.table({"at": [datetime(2024, 6, 1, 12, tzinfo=UTC)]}), lake / "in" / "rows")
    site.output(copy("In", file("in/rows", "Parquet"), table("t")))
    assert site.output(lookup("Read", table("t")))["value"][0]["at"].startswith("2024-06-01T12:00:00")


def test_a_copy_does_not_block_the_truncate_of_its_own_source(site, db):
    numbers = db.pick("generate_series(1, 150000) n", "(SELECT seq AS n FROM seq_1_to_150000) s")
    db(f"CREATE TABLE t AS SELECT n, repeat('x', 200) AS pad FROM {numbers}")
    source, sink = (
        {"sqlReaderQuery": "SELECT * FROM dbo.t WHERE n > 9"},
        {"preCopyScript": "TRUNCATE TABLE dbo.t"},
    )
    site.output(copy("Trim", table(), table("t"), source, sink, policy={"timeout": "0.00:01:00"}))
    assert db("SELECT count(*), min(n), max(n) FROM t") == [(149_991, 10, 150_000)]
