"""The commits that Spark's statements and procedures send."""

from typing import Any

from ..answers import Answer, expect, expect_same
from .clients import files_of
from .team import Team, failing

MERGE_ON_READ = ", ".join(f"'write.{it}.mode' = 'merge-on-read'" for it in ("delete", "update", "merge"))
TWO_ROWS = "SELECT * FROM VALUES (1, 'a'), (2, 'b') AS t(id, kind)"


def expect_rows(team: Team, source: str, rows: list[list[Any]]) -> None:
    for engine in (team.spark, team.nunatak):
        answer = engine.sql(f"SELECT * FROM {source}")
        expect_same(Answer(answer.names, rows), answer)


def staged_tables(team: Team) -> None:
    spark, table = team.spark, "jobs.staged"
    with failing("no luck"):
        spark.sql(f"CREATE TABLE {table} AS SELECT CAST(raise_error('no ' || 'luck') AS INT) AS id")
    expect("a failed CREATE TABLE AS left a table", False, team.catalog.table_exists(table))
    spark.sql(f"CREATE OR REPLACE TABLE {table} PARTITIONED BY (kind) AS {TWO_ROWS}")
    first = team.catalog.load_table(table)
    # A replacement may give a name another type, and Java then keeps the field's id.
    spark.sql(f"REPLACE TABLE {table} PARTITIONED BY (bucket(2, n)) AS SELECT 7 n, 'one' id, 'c' kind")
    expect_rows(team, table, [[7, "one", "c"]])
    with failing("BadRequest", "from int to string"):
        spark.sql(f"CALL system.set_current_snapshot('{table}', {first.current_snapshot().snapshot_id})")
    spark.sql(f"CREATE OR REPLACE TABLE {table} AS {TWO_ROWS}")
    expect_rows(team, table, [[1, "a"], [2, "b"]])
    expect_rows(team, f"{table} VERSION AS OF {first.current_snapshot().snapshot_id}", [[1, "a"], [2, "b"]])
    expect("UUID", first.metadata.table_uuid, team.catalog.load_table(table).metadata.table_uuid)
    spark.sql(f"CREATE OR REPLACE TABLE {table} (x DOUBLE)")
    expect_rows(team, table, [])


def layout_and_rows(team: Team, version: int) -> None:
    spark, table = team.spark, f"jobs.v{version}"
    properties = f"'format-version' = '{version}'" + (f", {MERGE_ON_READ}" if version > 1 else "")
    spark.sql(f"CREATE TABLE {table} PARTITIONED BY (kind) TBLPROPERTIES ({properties}) AS {TWO_ROWS}")
    spark.sql(f"ALTER TABLE {table} ADD PARTITION FIELD truncate(10, id)")
    spark.sql(f"ALTER TABLE {table} DROP PARTITION FIELD kind")
    spark.sql(f"ALTER TABLE {table} WRITE ORDERED BY id DESC")
    spark.sql(f"INSERT INTO {table} VALUES (3, 'c'), (4, 'd'), (5, 'e')")
    spark.sql(f"DELETE FROM {table} WHERE id = 3")
    spark.sql(
        f"MERGE INTO {table} t USING (SELECT * FROM VALUES (4, 'x'), (6, 'f') AS s(id, kind)) s"
        " ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    )
    stored = team.catalog.load_table(table)
    expect("format version", version, stored.format_version)
    expect("partition specs", 3, len(stored.specs()))
    expect("sort order", ["1 DESC NULLS LAST"], [str(it) for it in stored.sort_order().fields])
    want = Answer(["id", "kind"], [[1, "a"], [2, "b"], [4, "x"], [5, "e"], [6, "f"]])
    team.compare("after Spark changed its layout and rows", table, want, *team.everyone)
    spark.sql(f"ALTER TABLE {table} ADD COLUMN extra INT")
    spark.sql(f"REPLACE TABLE {table} PARTITIONED BY (id) AS {TWO_ROWS}")
    expect_rows(team, table, [[1, "a"], [2, "b"]])


def finer_partitions(team: Team) -> None:
    spark, table = team.spark, "jobs.finer"
    spark.sql(f"CREATE TABLE {table} (id INT, ts TIMESTAMP) PARTITIONED BY (days(ts))")
    spark.sql(f"INSERT INTO {table} VALUES (1, TIMESTAMP '2024-05-01 10:00:00')")
    spark.sql(f"ALTER TABLE {table} ADD PARTITION FIELD hours(ts)")
    for number, engine in enumerate((spark, team.nunatak), 2):
        engine.sql(f"INSERT INTO {table} VALUES ({number}, TIMESTAMP '2024-05-01 1{number}:00:00')")
    fields = team.catalog.load_table(table).spec().fields
    expect("transforms", ["day", "hour"], [str(it.transform) for it in fields])
    later = f"(SELECT id FROM {table} WHERE ts >= TIMESTAMP '2024-05-01 12:00:00')"
    expect_rows(team, later, [[2], [3]])


def upgrades_and_defaults(team: Team) -> None:
    spark, table = team.spark, "jobs.upgraded"
    spark.sql(f"CREATE TABLE {table} TBLPROPERTIES ('format-version' = '1') AS {TWO_ROWS}")
    for version in (2, 3):
        spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('format-version' = '{version}')")
        expect("format version", version, team.catalog.load_table(table).format_version)
    spark.add_with_default(table, "color", "red", required=False)
    spark.add_with_default(table, "level", 7, required=True)
    spark.set_default(table, "color", "blue")
    team.nunatak.sql(f"INSERT INTO {table} (id, kind) VALUES (3, 'c')")
    spark.sql(f"UPDATE {table} SET level = 8 WHERE id = 2")
    rows = [[1, "a", "red", 7], [2, "b", "red", 8], [3, "c", "blue", 7]]
    team.compare("with defaults", table, Answer(["id", "kind", "color", "level"], rows), *team.everyone)


def history(team: Team) -> None:
    spark, table, rows = team.spark, "jobs.history", [[1, "a"], [2, "b"]]
    spark.sql(f"CREATE TABLE {table} AS {TWO_ROWS}")
    first = team.catalog.load_table(table).current_snapshot().snapshot_id
    spark.sql(f"ALTER TABLE {table} CREATE TAG start RETAIN 7 DAYS")
    spark.sql(f"ALTER TABLE {table} CREATE BRANCH audit WITH SNAPSHOT RETENTION 2 SNAPSHOTS")
    spark.sql(f"INSERT INTO {table}.branch_audit VALUES (3, 'c')")
    expect_rows(team, f"{table} VERSION AS OF 'audit'", [*rows, [3, "c"]])
    spark.sql(f"CALL system.fast_forward('{table}', 'main', 'audit')")
    expect_rows(team, f"{table} VERSION AS OF 'start'", rows)
    spark.sql(f"CALL system.rollback_to_snapshot('{table}', {first})")
    spark.sql(f"INSERT INTO {table} VALUES (4, 'd')")
    spark.sql(f"ALTER TABLE {table} DROP BRANCH audit")
    spark.sql(f"ALTER TABLE {table} DROP TAG start")
    spark.sql(f"ALTER TABLE {table} ADD COLUMN extra INT")
    spark.sql(f"CALL system.rewrite_data_files(table => '{table}', options => map('rewrite-all', 'true'))")
    spark.sql(
        f"CALL system.expire_snapshots(table => '{table}', older_than => TIMESTAMP '2200-01-01 00:00:00',"
        " clean_expired_metadata => true)"
    )
    stored = team.catalog.load_table(table)
    expect(
        "snapshots, schemas, refs",
        (1, 1, ["main"]),
        (len(stored.snapshots()), len(stored.schemas()), list(stored.refs())),
    )
    expect("data files", 1, len(files_of(stored, "*.parquet")))
    expect_rows(team, table, [[*row, None] for row in [*rows, [4, "d"]]])


def moves(team: Team) -> None:
    spark = team.spark
    spark.sql(f"CREATE TABLE jobs.old AS {TWO_ROWS}")
    spark.sql("ALTER TABLE jobs.old RENAME TO default.new")
    expect("the old name is in use", False, team.catalog.table_exists("jobs.old"))
    stored = team.catalog.load_table("default.new")
    spark.sql("DROP TABLE default.new")
    spark.sql(f"CALL system.register_table('jobs.back', '{stored.metadata_location}')")
    spark.sql("INSERT INTO jobs.back VALUES (3, 'c')")
    expect_rows(team, "jobs.back", [[1, "a"], [2, "b"], [3, "c"]])
    expect("data files", 2, len(files_of(stored, "*.parquet")))
    spark.sql("DROP TABLE jobs.back PURGE")
    expect("it exists after the purge", False, team.catalog.table_exists("jobs.back"))
    expect("files left", [], files_of(stored, "*.parquet") + files_of(stored, "*.json"))


def check(team: Team) -> None:
    team.spark.sql("CREATE NAMESPACE jobs")
    with team.check("Spark creates and replaces a table from a query"):
        staged_tables(team)
    for version in (1, 2, 3):
        with team.check(f"Spark changes partitions, order and rows in format {version}"):
            layout_and_rows(team, version)
    with team.check("Spark adds hours to a table's days"):
        finer_partitions(team)
    with team.check("Spark upgrades a table's format, and adds defaults"):
        upgrades_and_defaults(team)
    with team.check("Spark branches, tags, rolls back, compacts and expires"):
        history(team)
    with team.check("Spark renames, drops, registers and purges a table"):
        moves(team)
