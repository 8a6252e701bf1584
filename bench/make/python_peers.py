"""Data that PyIceberg and DuckDB make, so that no file is laid out to suit nunatak.

python_peers.py MAKER [ARGUMENT]... FOLDER
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow import parquet
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.types import LongType, StringType

from interop.python_readers import duckdb_with

SCHEMA_VERSIONS = 100
ROWS_PER_SMALL_FILE = 100
WIDE_ROWS = 10_000


def create(folder: Path, name: str, schema: Any) -> Any:
    catalog = SqlCatalog("nunatak", uri=f"sqlite:///{folder}/catalog.db", warehouse=str(folder))
    catalog.create_namespace_if_not_exists("bench")
    return catalog.create_table(f"bench.{name}", schema, location=str(folder / "bench" / name))


def extensions(folder: Path) -> None:
    duckdb_with(folder, "avro", "iceberg")


def queries(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as extension:
        for number, text in duckdb_with(Path(extension), "tpch").sql("FROM tpch_queries()").fetchall():
            (folder / f"q{number}.sql").write_text(text)


def tpch(folder: Path, source: str) -> None:
    for file in Path(source).glob("*.parquet"):
        rows = parquet.read_table(file)
        create(folder, file.stem, rows.schema).append(rows)


def first_files(folder: Path, source: str, count: str) -> None:
    files = sorted(map(str, Path(source).rglob("*.parquet")))[: int(count)]
    create(folder, "lineitem", parquet.read_schema(files[0])).add_files(files)


def wide(folder: Path, columns: str) -> None:
    rows = pyarrow.table({f"c{n}": range(n, n + WIDE_ROWS) for n in range(int(columns))})
    create(folder, "wide", rows.schema).append(rows)


def change_schema(table: Any, version: int) -> None:
    """The key is widened and renamed on the way, while other columns come, change their names and go."""
    with table.update_schema() as update:
        if version == SCHEMA_VERSIONS // 2:
            update.update_column("key", LongType())
        elif version == SCHEMA_VERSIONS * 3 // 4:
            update.rename_column("key", "id")
        if version % 2:
            update.add_column(f"new_{version}", StringType())
        else:
            update.rename_column(f"new_{version - 1}", f"extra_{version}")
            if version > 10:
                update.delete_column(f"extra_{version - 10}")


def many_files(folder: Path, files: str) -> None:
    """One commit of files under each schema version. Keys rise from file to file, as they do in a log."""
    first = pyarrow.schema({"key": pyarrow.int32(), "amount": pyarrow.int64(), "note": pyarrow.string()})
    table = create(folder, "events", first)
    data = folder / "bench/events/data"
    data.mkdir()
    per_version = int(files) // SCHEMA_VERSIONS
    for version in range(SCHEMA_VERSIONS):
        if version:
            change_schema(table, version)
        schema = schema_to_pyarrow(table.schema())
        paths = []
        for number in range(version * per_version, (version + 1) * per_version):
            keys = range(number * ROWS_PER_SMALL_FILE, (number + 1) * ROWS_PER_SMALL_FILE)
            texts = [[f"text {key}" for key in keys]] * (len(schema) - 2)
            rows = pyarrow.table([keys, [key % 997 for key in keys], *texts], schema=schema)
            paths.append(str(data / f"{number}.parquet"))
            parquet.write_table(rows, paths[-1], compression="zstd", store_schema=False)
        table.add_files(paths, check_duplicate_files=False)


if __name__ == "__main__":
    makers: list[Callable[..., None]] = [extensions, queries, tpch, first_files, wide, many_files]
    chosen, *arguments, target = sys.argv[1:]
    next(maker for maker in makers if maker.__name__ == chosen)(Path(target), *arguments)
