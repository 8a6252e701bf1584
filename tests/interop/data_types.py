"""Every type, as a stored value, as a bound that a filter prunes by, and as a default."""

from datetime import time
from typing import Any
from uuid import UUID

import pyarrow

from . import samples
from .answers import expect_same
from .lab import Lab, Warehouse
from .model import Table
from .sql_text import Filter, literal


def format_of(version: int) -> str:
    return f"TBLPROPERTIES ('format-version' = '{version}')"


def shared_types(lab: Lab, lake: Warehouse, version: int) -> None:
    every = samples.SCALARS + samples.OTHERS
    table = Table.create(lake.nunatak, f"db.types_v{version}", samples.columns(every), format_of(version))
    # Two files, so that a wrong bound loses rows.
    table.insert(samples.rows(every)[:2])
    table.insert(samples.rows(every)[2:])
    filters = [Filter(name, values[0]) for name, _, values in samples.SCALARS]
    lab.compare("with every type", table, lake.peers, filters if version == 3 else [])
    with lab.report.check(f"Spark gives nunatak's types for {table.name}"):
        expect_same(lake.spark.read(table.name), lake.nunatak.read(table.name))


def written_by_spark(lab: Lab, lake: Warehouse) -> None:
    every = samples.SCALARS + samples.OTHERS
    table = Table.create(lake.spark, "db.types_of_spark", samples.columns(every), format_of(3))
    table.insert(samples.rows(every))
    filters = [Filter(name, values[n]) for name, _, values in samples.SCALARS for n in (0, 1)]
    lab.compare("as Spark wrote it", table, [lake.nunatak], filters)


def defaults(lab: Lab, lake: Warehouse) -> None:
    """An old row reads each column's first value, and a row that omits the column gets its second."""
    for name, kind, (first, second, _) in samples.SCALARS:
        table = Table.create(lake.nunatak, f"db.default_{name}", {"id": "INT"}, format_of(3))
        table.insert([{"id": 1}])
        table.alter(f"ADD COLUMN {name} {kind} DEFAULT {literal(first)}")
        table.fill(name, first)
        table.alter(f"ALTER COLUMN {name} SET DEFAULT {literal(second)}")
        lake.nunatak.sql(f"INSERT INTO {table.name} (id) VALUES (2)")
        table.rows.append({"id": 2, name: second})
        lab.compare(f"with a default of type {kind}", table, lake.peers)


def beyond_spark(lab: Lab, lake: Warehouse) -> None:
    """Spark 3.5 has neither a time of day nor nanoseconds."""
    times = Table.create(lake.nunatak, "db.times", {"t": "TIME"}, format_of(2))
    times.insert([{"t": time(8, 15, 30)}, {"t": time(23, 59, 59, 999999)}, {"t": None}])
    lab.compare("with times of day", times, [lake.nunatak, *lake.python_peers])

    for kind in ("timestamp_ns", "timestamp_ntz_ns"):
        nanos = Table.create(lake.nunatak, f"db.{kind}", {"t": kind}, format_of(3))
        for moment in ("2024-02-29 08:15:30.123456789", "1969-12-31 23:59:59.999999999"):
            lake.nunatak.sql(f"INSERT INTO {nanos.name} VALUES (CAST('{moment}' AS {kind}))")
            nanos.rows.append({"t": moment})
        lab.compare("with nanoseconds", nanos, [lake.nunatak, *lake.python_peers])


def beyond_sql(lab: Lab, lake: Warehouse) -> None:
    """SQL can't declare `uuid` or `fixed`, so PyIceberg makes the table and its first row."""
    schema = pyarrow.schema({"u": pyarrow.uuid(), "fx": pyarrow.binary(3)})
    first: dict[str, Any] = {"u": UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7"), "fx": b"abc"}
    stored = lake.pyiceberg.catalog.create_table("db.uuids", schema)
    stored.append(pyarrow.Table.from_pylist([first | {"u": first["u"].bytes}], schema))
    table = Table("db.uuids", lake.nunatak, schema.names, [first])
    table.insert([{"u": UUID(int=1), "fx": b"\x00\xff\x01"}, {"u": None, "fx": None}])
    lab.compare("with uuid and fixed", table, [lake.nunatak, lake.spark, lake.pyiceberg, lake.duckdb])
    table.rows = [row | {"u": row["u"] and row["u"].bytes} for row in table.rows]
    lab.compare("with uuid as bytes, since it has no such type", table, [lake.polars])


def check(lab: Lab) -> None:
    lake = Warehouse(lab, "types")
    lake.nunatak.sql("CREATE NAMESPACE db")
    for version in (1, 2, 3):
        with lab.report.setting_up(f"every type on format {version}"):
            shared_types(lab, lake, version)
    for story in (written_by_spark, defaults, beyond_spark, beyond_sql):
        with lab.report.setting_up(f"types: {story.__name__}"):
            story(lab, lake)
