"""PyIceberg and DuckDB share tables with nunatak on S3."""

import pyarrow
from pyiceberg.catalog.sql import SqlCatalog

from ..answers import expect
from ..python_readers import duckdb_with, from_arrow
from .lake import Lake

# PyIceberg escapes these in the names of partitions' folders, so its keys hold `%` and `+`.
ODD_VALUES = ["a b", "a+b", "a/b", "100%", "%20", "x#y?z", "表é"]


def pyiceberg_and_nunatak_write_one_table(lake: Lake) -> None:
    lake = Lake(lake.lab, lake.server, f"{lake.name}/odd", "ware house+%41é")
    lake.run("CREATE TABLE t (id BIGINT, k STRING) PARTITIONED BY (k) TBLPROPERTIES ('format-version' = '2')")
    catalog = SqlCatalog("nunatak", uri=f"sqlite:///{lake.catalog}", **lake.server.properties)
    catalog.load_table("default.t").append(pyarrow.table({"id": range(len(ODD_VALUES)), "k": ODD_VALUES}))
    rows = [[n, value] for n, value in enumerate(ODD_VALUES)]
    lake.gives("SELECT * FROM t ORDER BY id", rows)
    expect("keys with an escaped slash", 1, sum("/k=a%2Fb/" in key for key in lake.objects()))

    lake.run("INSERT INTO t VALUES (100, 'new'), (101, 'new')", "DELETE FROM t WHERE id IN (0, 101)")
    found = from_arrow(catalog.load_table("default.t").scan().to_arrow())
    expect("PyIceberg's rows", [*rows[1:], [100, "new"]], sorted(found.rows))
    lake.run("DROP TABLE t PURGE")
    expect("what the purge left", [], lake.objects())


def duckdb_reads_deletion_vectors(lake: Lake) -> None:
    lake.run(
        "CREATE TABLE t TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read')"
        " AS SELECT id FROM range(5)",
        "DELETE FROM t WHERE id % 2 = 1",
    )
    server = lake.server
    connection = duckdb_with(lake.catalog.parent / "extensions", "avro", "httpfs", "iceberg")
    connection.execute(
        "CREATE SECRET (TYPE s3, KEY_ID ?, SECRET ?, ENDPOINT ?,"
        " REGION 'us-east-1', URL_STYLE 'path', USE_SSL false)",
        [server.access_key, server.secret_key, server.endpoint.removeprefix("http://")],
    )
    newest = max(key for key in lake.objects() if key.endswith(".metadata.json"))
    found = connection.execute("FROM iceberg_scan(?) ORDER BY id", [f"s3://{server.bucket}/{newest}"])
    expect("DuckDB's rows", [(0,), (2,), (4,)], found.fetchall())


CHECKS = [pyiceberg_and_nunatak_write_one_table, duckdb_reads_deletion_vectors]
