"""The history in `orders`, on each format and in each mode, written by one side and read by the other."""

from datetime import UTC, datetime, timedelta

from . import orders
from .answers import Answer, expect, expect_same
from .lab import Lab, Warehouse
from .lineage import Lineage
from .model import Table

# Format, mode, and the file format of the delete files that they call for.
VARIANTS = [
    (1, "copy-on-write", set()),
    (2, "copy-on-write", set()),
    (2, "merge-on-read", {"PARQUET"}),
    (3, "copy-on-write", set()),
    (3, "merge-on-read", {"PUFFIN"}),
]


def check_delete_files(lab: Lab, lake: Warehouse, table: Table, formats: set[str]) -> None:
    with lab.report.check(f"{table.writer.name} leaves the right kind of delete files in {table.name}"):
        found = lake.spark.sql(f"SELECT file_format FROM {table.name}.delete_files").rows
        expect("formats of delete files", formats, {row[0] for row in found})


def check_time_travel(lab: Lab, lake: Warehouse, table: Table, past: Answer) -> None:
    """`past` is the table at the tag `early`, which nunatak must find by name, by id and by time."""
    snapshot = lake.pyiceberg.catalog.load_table(table.name).snapshot_by_name("early")
    moment = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=snapshot.timestamp_ms)
    clauses = [
        "VERSION AS OF 'early'",
        f"VERSION AS OF {snapshot.snapshot_id}",
        f"TIMESTAMP AS OF '{moment}'",
    ]
    for clause in clauses:
        with lab.report.check(f"nunatak reads {table.name} {clause}"):
            expect_same(past, lake.nunatak.sql(f"SELECT * FROM {table.name} {clause}"))


def spark_writes(lab: Lab) -> None:
    lake = Warehouse(lab, "spark-writes")
    lake.spark.sql("CREATE NAMESPACE db")
    for version, mode, delete_formats in VARIANTS:
        with lab.report.setting_up(f"Spark writes format {version}, {mode}"):
            table = orders.create(lake.spark, version, mode)
            table.alter("CREATE TAG early")
            past = table.answer()
            orders.evolve(table, defaults=version == 3)
            table.change_rows()
            check_delete_files(lab, lake, table, delete_formats)
            lab.compare("as Spark wrote it", table, [lake.nunatak], orders.filters(table))
            with lab.report.check(f"nunatak gives Spark's types and rows for {table.name}"):
                expect_same(lake.spark.read(table.name), lake.nunatak.read(table.name))
            check_time_travel(lab, lake, table, past)

            table.writer = lake.nunatak
            lineage = Lineage(lab, lake.spark, table) if version == 3 else None
            written = table.change_rows()
            lab.compare("after nunatak changed Spark's rows", table, [lake.nunatak, *lake.peers])
            if lineage:
                lineage.check("nunatak's changes to Spark's rows", written)


def nunatak_writes(lab: Lab) -> None:
    lake = Warehouse(lab, "nunatak-writes")
    lake.nunatak.sql("CREATE NAMESPACE db")
    for version, mode, delete_formats in VARIANTS:
        with lab.report.setting_up(f"nunatak writes format {version}, {mode}"):
            table = orders.create(lake.nunatak, version, mode)
            table.alter("CREATE TAG early")
            past = table.answer()
            orders.evolve(table, defaults=version == 3)
            lineage = Lineage(lab, lake.spark, table) if version == 3 else None
            written = table.change_rows()
            check_delete_files(lab, lake, table, delete_formats)
            lab.compare("as nunatak wrote it", table, [lake.nunatak, *lake.peers], orders.filters(table))
            if lineage:
                lineage.check("DELETE, UPDATE and MERGE", written)

            table.compact()
            table.expire()
            lab.compare("after compaction and expiry", table, lake.peers, [orders.FILTERS[0]])
            if lineage:
                lineage.check("compaction", set())
            check_what_expiry_keeps(lab, lake, table, past)

            table.writer = lake.spark
            table.delete([7, 20])
            lab.compare("after Spark deleted from it", table, [lake.nunatak])


def check_what_expiry_keeps(lab: Lab, lake: Warehouse, table: Table, past: Answer) -> None:
    stored = lake.pyiceberg.catalog.load_table(table.name)
    tagged = stored.snapshot_by_name("early").snapshot_id
    with lab.report.check(f"expiry keeps the current and the tagged snapshot of {table.name}"):
        want = {tagged, stored.current_snapshot().snapshot_id}
        expect("snapshots", want, {snapshot.snapshot_id for snapshot in stored.snapshots()})
    for reader in lake.peers:
        with lab.report.check(f"{reader.name} reads the tagged snapshot of {table.name}"):
            expect_same(past, reader.read(table.name, snapshot=tagged))
