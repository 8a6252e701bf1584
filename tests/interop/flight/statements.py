"""Statements, ingestion and listings, as a notebook uses them."""

import re
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa
from adbc_driver_flightsql import dbapi

from ..services.server import Server
from .client import SECONDS_TO_SETTLE, connect, cursor_on, expect, fails, wait_for_statements

PAGE = Path(__file__).parents[3] / "docs" / "flight.md"


def the_lines_of_the_manual_run(server: Server) -> None:
    [code] = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    code = code.replace("grpc://127.0.0.1:8182", server.listening["flight"]) + "print(slow.rows())"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=server.environment, timeout=SECONDS_TO_SETTLE
    )
    expect(printed.decode().splitlines()[-1], "[('cart', 240), ('pay', 512)]")


def a_statement_has_run_when_execute_returns(server: Server) -> None:
    with warnings.catch_warnings(action="ignore"):
        db = dbapi.connect(server.listening["flight"], {"username": "any", "password": server.token})
    with db, db.cursor() as cursor, cursor_on(server) as other:
        cursor.execute("CREATE TABLE once (id INT NOT NULL, note STRING)")
        expect((cursor.fetchall(), cursor.description), ([], []))
        expect(cursor.execute("INSERT INTO once VALUES (?, ?)", [1, None]).rowcount, 1)
        cursor.adbc_prepare("INSERT INTO once VALUES (9, 'prepared')")
        cursor.adbc_execute_schema("INSERT INTO once VALUES (9, 'described')")
        cursor.executemany("INSERT INTO once VALUES (?, ?)", [(n, f"it's {n}") for n in range(2, 2002)])
        expect(cursor.rowcount, 2000)
        with fails("NOT_NULL_ASSERT_VIOLATION"):
            cursor.executemany("INSERT INTO once VALUES (?, 'x')", [(1,), (None,)])
        cursor.executescript("DELETE FROM once WHERE id > 2")
        expect(other.execute("SELECT * FROM once ORDER BY id").fetchall(), [(1, None), (2, "it's 2")])
        expect(other.execute("SELECT count(*) FROM once.snapshots").fetchone(), (3,))
        db.commit()


def a_parameter_is_announced_with_its_microseconds(server: Server) -> None:
    with cursor_on(server) as cursor:
        announced = cursor.adbc_prepare("SELECT CAST(? AS TIMESTAMP), CAST(? AS TIME)")
        expect(announced.types, [pa.timestamp("us", "UTC"), pa.time64("us")])


def results_that_are_never_read_hold_nothing_up(server: Server) -> None:
    with cursor_on(server) as cursor:
        for number in range(100):
            cursor.execute("SELECT id FROM range(?)", [1 if number % 2 else 10**15])
        expect(cursor.fetchall(), [(0,)])
    wait_for_statements(server, 0)


def errors_say_what_is_wrong(server: Server) -> None:
    with cursor_on(server) as cursor:
        with fails("[TABLE_OR_VIEW_NOT_FOUND] There is no table or view default.absent. SQLSTATE: 42P01"):
            cursor.execute("SELECT * FROM absent WHERE id = ?", [1])
        with fails("PARAMETER_MARKER_IN_UNEXPECTED_STATEMENT"):
            cursor.execute("CREATE VIEW v AS SELECT ? AS a", [1])
        with fails("TOO_MANY_SQL_PARAMETERS"):
            cursor.execute("SELECT ?", [1, 2])
        with fails("DIVIDE_BY_ZERO"):
            cursor.execute("SELECT 1 / (id - 500000) FROM range(600000)").fetch_arrow_table()
    with cursor_on(server, server.read_only_token) as cursor, fails("READ_ONLY_CATALOG"):
        cursor.execute("CREATE TABLE refused (a INT)")
    with cursor_on(server, "wrong") as cursor, fails("The token is not valid"):
        cursor.execute("SELECT 1")


def a_prepared_statement_follows_its_view(server: Server) -> None:
    with cursor_on(server) as cursor, cursor_on(server) as owner:
        owner.execute("CREATE TABLE growing AS SELECT 1 AS a")
        owner.execute("CREATE VIEW all_of_it WITH SCHEMA EVOLUTION AS SELECT * FROM growing")
        query = "SELECT * FROM all_of_it WHERE a = ? LIMIT ?"
        expect(cursor.execute(query, [1, 5]).fetch_polars().to_dicts(), [{"a": 1}])
        owner.execute("ALTER TABLE growing ADD COLUMN b STRING DEFAULT 'new'")
        expect(cursor.execute(query, [1, 5]).fetch_polars().to_dicts(), [{"a": 1, "b": "new"}])


def ingestion_is_all_or_nothing(server: Server) -> None:
    rows = pa.table({"id": pa.array(range(1_500_000)), "half": pa.repeat(0.5, 1_500_000)})

    def breaking() -> Iterator[pa.RecordBatch]:
        yield from rows.slice(0, 20_000).to_batches(max_chunksize=5_000)
        raise OSError("the source broke")

    with cursor_on(server) as cursor:
        cursor.execute("CREATE NAMESPACE bulk")
        expect(
            cursor.adbc_ingest("t", rows.to_reader(max_chunksize=100_000), db_schema_name="bulk"), 1_500_000
        )
        with fails("TABLE_OR_VIEW_ALREADY_EXISTS"):
            cursor.adbc_ingest("t", rows.to_reader(max_chunksize=100_000), db_schema_name="bulk")
        for mode in ("append", "create_append"):
            cursor.adbc_ingest("t", pl.DataFrame({"half": [1.5], "id": [-1]}), mode, db_schema_name="bulk")
    with cursor_on(server) as cursor, fails("the source broke"):
        source = pa.RecordBatchReader.from_batches(rows.schema, breaking())
        cursor.adbc_ingest("t", source, "replace", db_schema_name="bulk")
    wait_for_statements(server, 0)
    with cursor_on(server) as cursor:
        whole = cursor.execute("TABLE bulk.t").fetch_polars()
        expect((whole.height, whole["half"].sum(), whole["id"].min()), (1_500_002, 750_003, -1))
        expect(cursor.execute("SELECT count(*) FROM bulk.t.snapshots").fetchone(), (3,))


def tools_can_list_the_catalog(server: Server) -> None:
    with connect(server) as db, db.cursor() as cursor:
        cursor.execute("CREATE NAMESPACE listed")
        db.adbc_current_db_schema = "listed"
        cursor.execute("CREATE TABLE t (id INT NOT NULL, tags ARRAY<STRING>)")
        cursor.execute("CREATE VIEW v AS SELECT id FROM t")
        expect((db.adbc_current_catalog, db.adbc_current_db_schema), ("nunatak", "listed"))
        [catalog] = db.adbc_get_objects(db_schema_filter="list%").read_all().to_pylist()
        [schema] = catalog["catalog_db_schemas"]
        listed = [
            (
                table["table_name"],
                table["table_type"],
                [it["xdbc_type_name"] for it in table["table_columns"]],
            )
            for table in schema["db_schema_tables"]
        ]
        expect(listed, [("t", "TABLE", ["INT", "ARRAY<STRING>"]), ("v", "VIEW", ["INT"])])
        expect(db.adbc_get_table_schema("t", db_schema_filter="listed").names, ["id", "tags"])
        expect((db.adbc_get_table_types(), db.adbc_get_info()["vendor_name"]), (["TABLE", "VIEW"], "nunatak"))


STORIES = [
    the_lines_of_the_manual_run,
    a_statement_has_run_when_execute_returns,
    a_parameter_is_announced_with_its_microseconds,
    results_that_are_never_read_hold_nothing_up,
    errors_say_what_is_wrong,
    a_prepared_statement_follows_its_view,
    ingestion_is_all_or_nothing,
    tools_can_list_the_catalog,
]
