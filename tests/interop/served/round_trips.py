"""Each engine creates, fills and evolves a table. Then all the engines add to it, and read it."""

import pyarrow
from pyiceberg.transforms import BucketTransform, IdentityTransform
from pyiceberg.types import LongType, StringType

from ..answers import Answer, expect, expect_same
from ..sql_engines import SqlEngine
from ..sql_text import listed
from .clients import RestPyIceberg, files_of
from .team import Team

FIRST_SCHEMA = pyarrow.schema({"id": "int32", "region": "string", "qty": "int32", "note": "string"})
FIRST_ROWS = [[1, "north", 10, "a"], [2, "north", 20, "b"], [3, "south", 5, "c"]]
LATE_ROW = [4, "east", 2**40, "web"]
EVOLVED = Answer(
    ["id", "area", "qty", "channel"],
    [[1, "north", 10, None], [3, "south", 5, None], LATE_ROW],
    ["int", "string", "bigint", "string"],
)


def write_in_sql(engine: SqlEngine, table: str) -> None:
    engine.sql(f"CREATE TABLE {table} (id INT, region STRING, qty INT, note STRING)")
    engine.sql(f"INSERT INTO {table} VALUES " + ", ".join(f"({listed(row)})" for row in FIRST_ROWS))
    engine.sql(f"ALTER TABLE {table} ADD COLUMN channel STRING")
    engine.sql(f"ALTER TABLE {table} RENAME COLUMN region TO area")
    engine.sql(f"ALTER TABLE {table} ALTER COLUMN qty TYPE BIGINT")
    engine.sql(f"ALTER TABLE {table} DROP COLUMN note")
    engine.sql(f"INSERT INTO {table} VALUES ({listed(LATE_ROW)})")
    engine.sql(f"DELETE FROM {table} WHERE id = 2")


def write_in_python(client: RestPyIceberg, table: str) -> None:
    client.catalog.create_table(table, FIRST_SCHEMA)
    client.append(table, FIRST_ROWS)
    with client.catalog.load_table(table).update_schema() as update:
        update.add_column("channel", StringType()).rename_column("region", "area")
        update.update_column("qty", LongType()).delete_column("note")
    client.append(table, [LATE_ROW])
    client.catalog.load_table(table).delete("id = 2")


def share(team: Team, table: str, version: int) -> None:
    expect("format version", version, team.catalog.load_table(table).format_version)
    if table.endswith("duckdb"):
        # Iceberg Java 1.10.2's vectorised reader fails on a widened int that is annotated, as DuckDB's are.
        team.spark.sql(
            f"ALTER TABLE {table} SET TBLPROPERTIES ('read.parquet.vectorization.enabled' = 'false')"
        )
    rows = list(EVOLVED.rows)
    for engine in (team.nunatak, team.spark, team.duckdb):
        rows.append([len(rows) + 2, "west", 1, engine.name])
        engine.sql(f"INSERT INTO {table} VALUES ({listed(rows[-1])})")
    # PyIceberg 0.12 doesn't write format 3.
    if version < 3:
        rows.append([len(rows) + 2, "west", 1, "PyIceberg"])
        team.pyiceberg.append(table, rows[-1:])
    want = Answer(EVOLVED.names, rows, EVOLVED.types)
    team.compare("after every engine added a row", table, want, *team.everyone)


def more_of_pyiceberg(team: Team) -> None:
    catalog, table = team.catalog, "trips.staged"
    with catalog.create_table_transaction(table, FIRST_SCHEMA) as staged:
        staged.update_spec().add_identity("region").commit()
        records = [dict(zip(FIRST_SCHEMA.names, row, strict=True)) for row in FIRST_ROWS]
        staged.append(pyarrow.Table.from_pylist(records, FIRST_SCHEMA))
        expect("it exists before its commit", False, catalog.table_exists(table))
    stored = catalog.load_table(table)
    first = stored.current_snapshot().snapshot_id
    stored.update_spec().add_field("id", BucketTransform(2)).commit()
    stored.update_sort_order().asc("qty", IdentityTransform()).commit()
    stored.manage_snapshots().create_tag(first, "first").commit()
    stored.delete("id = 2")
    catalog.rename_table(table, "trips.moved")
    want = Answer(FIRST_SCHEMA.names, FIRST_ROWS)
    expect_same(want, team.nunatak.sql("SELECT * FROM trips.moved VERSION AS OF 'first'"))
    expect_same(Answer(want.names, FIRST_ROWS[::2]), team.nunatak.read("trips.moved"))
    expect("it has data files", True, bool(files_of(stored, "*.parquet")))
    catalog.purge_table("trips.moved")
    expect("it exists after the purge", False, catalog.table_exists("trips.moved"))
    expect("data files left", [], files_of(stored, "*.parquet"))


def more_of_duckdb(team: Team) -> None:
    duckdb = team.duckdb
    duckdb.sql("CREATE SCHEMA ducks")
    duckdb.sql("CREATE TABLE ducks.a AS SELECT 1 AS id, 'x' AS kind")
    duckdb.sql("CREATE TABLE ducks.b (id INT) PARTITIONED BY (bucket(1, id)) WITH ('format-version' = 3)")
    duckdb.sql("ALTER TABLE ducks.a SET PARTITIONED BY (kind)")
    # One commit to both tables.
    duckdb.sql("BEGIN; INSERT INTO ducks.a VALUES (2, 'y'); INSERT INTO ducks.b VALUES (1), (2); COMMIT")
    duckdb.sql("UPDATE ducks.a SET id = 3 WHERE id = 2")
    duckdb.sql("ALTER TABLE ducks.b ADD COLUMN color STRING DEFAULT 'red'")
    duckdb.sql("DELETE FROM ducks.b WHERE id = 1")
    duckdb.sql("ALTER TABLE ducks.b RENAME TO c")
    expect_same(Answer(["id", "kind"], [[1, "x"], [3, "y"]]), team.nunatak.read("ducks.a"))
    expect_same(Answer(["id", "color"], [[2, "red"]]), team.nunatak.read("ducks.c"))
    for statement in ("DROP TABLE ducks.a", "DROP TABLE ducks.c", "DROP SCHEMA ducks"):
        duckdb.sql(statement)
    expect("the namespace exists", False, team.catalog.namespace_exists("ducks"))


def check(team: Team) -> None:
    team.catalog.create_namespace("trips")
    for engine, version in [(team.spark, 2), (team.duckdb, 2), (team.nunatak, 3)]:
        with team.check(f"{engine.name} creates, fills and evolves a table"):
            write_in_sql(engine, table := f"trips.by_{engine.name.lower()}")
            share(team, table, version)
    with team.check("PyIceberg creates, fills and evolves a table"):
        write_in_python(team.pyiceberg, "trips.by_pyiceberg")
        share(team, "trips.by_pyiceberg", 2)
    with team.check("PyIceberg stages, partitions, sorts, tags, renames and purges a table"):
        more_of_pyiceberg(team)
    with team.check("DuckDB commits to two tables at once, writes format 3, renames and drops"):
        more_of_duckdb(team)
