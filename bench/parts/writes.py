"""Writing `lineitem`: nunatak makes an Iceberg table, and DuckDB one Parquet file."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..data import current
from ..engines import Nunatak, duckdb_string, iceberg_scan, spark_string
from ..lab import Lab
from ..measure import Figure, Sample, require_same, take_turns
from ..report import Row
from .growth import FLAT

TYPES = {
    **dict.fromkeys(["l_orderkey", "l_partkey", "l_suppkey"], "BIGINT"),
    "l_linenumber": "INT",
    **dict.fromkeys(["l_quantity", "l_extendedprice", "l_discount", "l_tax"], "DECIMAL(15,2)"),
    **dict.fromkeys(["l_returnflag", "l_linestatus"], "STRING"),
    **dict.fromkeys(["l_shipdate", "l_commitdate", "l_receiptdate"], "DATE"),
    **dict.fromkeys(["l_shipinstruct", "l_shipmode", "l_comment"], "STRING"),
}
# Each engine infers types of its own, so values are compared in the declared ones.
CASTS = ", ".join(f"CAST({name} AS {kind})" for name, kind in TYPES.items())
DIGEST = f"SELECT count(*), sum(hash({CASTS})) FROM {{}}"
# nunatak's default codec and level.
COMPRESSION = "COMPRESSION zstd, COMPRESSION_LEVEL 1"
MEMORY_LIMIT = Figure("1 GiB", 0, 1024)


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder)
    folder.mkdir()
    return folder


def mebibytes(folder: Path) -> str:
    return f"{sum(file.stat().st_size for file in folder.rglob('*.parquet')) / 2**20:.0f} MiB"


@dataclass
class Written:
    ours: Figure
    theirs: Figure
    sizes: str


def write(lab: Lab, work: str, statements: list[str], source: str) -> Written:
    """Times statements that fill the table `t`, against a copy of DuckDB's `source`.

    Each run has a process of its own, whose start isn't timed, so that it inherits no memory.
    """
    warehouse, folder = lab.folder(), lab.folder()
    file = duckdb_string(folder / "copy.parquet")

    def by_nunatak() -> Sample:
        with Nunatak(lab.binary, emptied(warehouse)).warm() as nunatak:
            nunatak.run("SELECT 1")
            return nunatak.run(*statements)

    def by_duckdb() -> Sample:
        emptied(folder)
        with lab.duckdb().warm() as duckdb:
            # A table promises no order of rows, so DuckDB needn't keep one either.
            duckdb.run("SET preserve_insertion_order = false")
            return duckdb.run(f"COPY (FROM {source}) TO {file} ({COMPRESSION})")

    by_nunatak()
    by_duckdb()
    outputs = {
        "nunatak": iceberg_scan(current(next(warehouse.glob("*/t*")))),
        "DuckDB": f"read_parquet({file})",
    }
    with lab.warm_duckdb({}) as reader:
        require_same(work, {name: reader.run(DIGEST.format(it)).rows for name, it in outputs.items()})
    ours, theirs = take_turns({"nunatak": by_nunatak, "DuckDB": by_duckdb}, lab.runs)
    sizes = f"nunatak wrote {mebibytes(warehouse)} and DuckDB {mebibytes(folder)}, with zstd at level 1."
    emptied(warehouse)
    emptied(folder)
    return Written(ours, theirs, sizes)


def ctas(lab: Lab) -> Iterator[Row]:
    work, file = "`CREATE TABLE … AS SELECT` of `lineitem`", lab.data.parquet() / "lineitem.parquet"
    statement = f"CREATE TABLE t AS SELECT * FROM parquet.`{str(file).replace('`', '``')}`"
    done = write(lab, work, [statement], f"read_parquet({duckdb_string(file)})")
    yield Row(work, done.ours, done.theirs, 1.1, label="CREATE TABLE AS SELECT / DuckDB", note=done.sizes)


def load_csv(lab: Lab, work: str, file: Path, declared: bool) -> Written:
    copy = f"COPY INTO t FROM {spark_string(file)} FILEFORMAT = CSV"
    if declared:
        columns = ", ".join(f"{name} {kind}" for name, kind in TYPES.items())
        statements = [f"CREATE TABLE t ({columns})", copy]
        options = f", types = [{', '.join(map(duckdb_string, TYPES.values()))}]"
    else:
        statements = ["CREATE TABLE t", f"{copy} COPY_OPTIONS ('mergeSchema' = 'true')"]
        options = ""
    return write(lab, work, statements, f"read_csv({duckdb_string(file)}, header = true{options})")


def load(lab: Lab) -> Iterator[Row]:
    whole, tenth = lab.data.csv("1"), lab.data.csv("0.1")
    for types, declared in (("inferred", False), ("declared", True)):
        work = f"Load CSV, types {types}"
        done = load_csv(lab, work, whole, declared)
        note = f"with {types} types, {done.sizes}"
        yield Row(work, done.ours, done.theirs, 1.2, label=f"{work} / DuckDB", note=note)
        yield Row(f"{work}: memory", done.ours, MEMORY_LIMIT, 1.0, "memory")
        small = load_csv(lab, work, tenth, declared).ours
        smaller = Figure("A tenth of the file", small.ms, small.peak_mib, small.runs_ms)
        label = "" if declared else "Memory of a load / with a tenth of the file"
        yield Row(f"{work}: memory", done.ours, smaller, FLAT, "memory", label)
