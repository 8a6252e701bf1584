"""PyIceberg, DuckDB and Polars, which all find a table through PyIceberg's SQL catalog."""

from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import polars
import pyarrow
from duckdb_extensions import import_extension
from pyiceberg import expressions
from pyiceberg.catalog.sql import SqlCatalog

from .answers import Answer, from_records
from .sql_text import COMPARISONS, Filter


def duckdb_with(folder: Path, *extensions: str) -> Any:
    """A connection with extensions from the installed packages, which downloads none."""
    settings = {"extension_directory": str(folder), "autoinstall_known_extensions": False}
    connection = duckdb.connect(config=settings)
    for extension in extensions:
        import_extension(extension, con=connection)
        connection.load_extension(extension)
    return connection


def from_arrow(table: Any) -> Answer:
    for n, field in enumerate(table.schema):
        # Python's datetime has no nanoseconds.
        if pyarrow.types.is_timestamp(field.type) and field.type.unit == "ns":
            text = table[n].cast(pyarrow.timestamp("ns")).cast(pyarrow.string())
            table = table.set_column(n, field.name, text)
    return from_records(table.column_names, table.to_pylist())


class PyIceberg:
    name = "PyIceberg"

    def __init__(self, warehouse: Path) -> None:
        self.warehouse = warehouse

    @cached_property
    def catalog(self) -> Any:
        uri = f"sqlite:///{self.warehouse}/catalog.db"
        return SqlCatalog("nunatak", uri=uri, warehouse=self.warehouse.as_uri())

    def read(self, table: str, where: Filter | None = None, snapshot: int | None = None) -> Answer:
        scan = self.catalog.load_table(table).scan(snapshot_id=snapshot)
        if where and where.value is None:
            scan = scan.filter(expressions.IsNull(where.path))
        elif where:
            kinds = {"=": expressions.EqualTo, "<": expressions.LessThan, ">": expressions.GreaterThan}
            scan = scan.filter(kinds[where.comparison](where.path, where.value))
        return from_arrow(scan.to_arrow())


class DuckDb:
    name = "DuckDB"

    def __init__(self, tables: PyIceberg, extensions: Path) -> None:
        self.tables = tables
        self.connection = duckdb_with(extensions, "avro", "iceberg")

    def read(self, table: str, where: Filter | None = None, snapshot: int | None = None) -> Answer:
        query = "FROM iceberg_scan(?" + (f", snapshot_from_id = {snapshot})" if snapshot else ")")
        parameters = [self.tables.catalog.load_table(table).metadata_location]
        if where and where.value is None:
            query += f" WHERE {where}"
        elif where:
            query += f" WHERE {where.path} {where.comparison} ?"
            parameters.append(where.value)
        return from_arrow(self.connection.execute(query, parameters).to_arrow_table())


class Polars:
    name = "Polars"

    def __init__(self, tables: PyIceberg) -> None:
        self.tables = tables

    def read(self, table: str, where: Filter | None = None, snapshot: int | None = None) -> Answer:
        frame = polars.scan_iceberg(self.tables.catalog.load_table(table), snapshot_id=snapshot)
        if where:
            name, *fields = where.path.split(".")
            column = polars.col(name)
            for field in fields:
                column = column.struct.field(field)
            compare = COMPARISONS[where.comparison]
            frame = frame.filter(column.is_null() if where.value is None else compare(column, where.value))
        return from_arrow(frame.collect().to_arrow())
