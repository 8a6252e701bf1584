"""How time and memory grow with ten times the rows, files, columns or history. Each run is a new process."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO

from ..engines import iceberg_scan, new_process
from ..lab import LOAD_ICEBERG, Lab
from ..measure import Rows, Trial, require_same, take_turns
from ..report import Row
from .starts import LOOKUP

# Every job here reads data or metadata that is ten times as large.
LINEAR = 10.0
# Memory that doesn't grow, with room for the allocator's chance.
FLAT = 1.25
TOTALS = (
    "SELECT l_returnflag, count(*), sum(l_extendedprice * l_discount), max(l_shipdate) FROM {}"
    " GROUP BY 1 ORDER BY 1"
)
STREAM = "SELECT l_orderkey, l_extendedprice, l_comment FROM t"


def duckdb_rows(lab: Lab, sql: str, metadata: Path) -> Rows:
    return lab.duckdb().cold(LOAD_ICEBERG, sql.format(iceberg_scan(metadata)))().rows


def grown(lab: Lab, work: str, sql: str, sizes: Mapping[str, Path], label: str = "") -> Row:
    """`sizes` has the small table and then the large one. DuckDB checks the answer on each."""
    trials = {}
    for size, metadata in sizes.items():
        trials[size] = lab.nunatak({"t": metadata}).cold(sql.format("t"))
        require_same(work, {"nunatak": trials[size]().rows, "DuckDB": duckdb_rows(lab, sql, metadata)})
    small, large = take_turns(trials, lab.runs)
    return Row(f"{work}, {large.name}", large, small, LINEAR, label=label)


def count_records(output: IO[bytes]) -> Rows:
    lines = sum(block.count(b"\n") for block in iter(partial(output.read, 1 << 20), b""))
    return [[lines - 1]]


def streaming(lab: Lab, metadata: Path) -> Trial:
    command = lab.nunatak({"t": metadata}).command("sql", "-c", STREAM, output="csv")
    trial = partial(new_process, command, read=count_records)
    expected = duckdb_rows(lab, "SELECT count(*) FROM {}", metadata)
    require_same("Streamed rows", {"nunatak": trial().rows, "DuckDB": expected})
    return trial


def scale(lab: Lab) -> Iterator[Row]:
    rows = {"600,000 rows": lab.data.twentieths(2), "6,000,000 rows": lab.data.twentieths(20)}
    yield grown(lab, "Aggregate", TOTALS, rows, "Ten times the rows")
    small, large = take_turns({size: streaming(lab, table) for size, table in rows.items()}, lab.runs)
    work, label = f"Stream as CSV, {large.name}", "Memory of a scan: ten times the rows"
    yield Row(work, large, small, LINEAR)
    note = f"memory counts as not growing up to a ratio of {FLAT}."
    yield Row(f"{work}: memory", large, small, FLAT, "memory", label, note)

    files = {f"{count:,} files": lab.data.many_files(count) for count in (1_000, 10_000)}
    yield grown(lab, "Look-up", LOOKUP, files)
    yield grown(lab, "Aggregate", "SELECT sum(amount) FROM {}", files, "Ten times the files")

    columns = {f"{count:,} columns": lab.data.wide(count) for count in (100, 1_000)}
    yield grown(lab, "Aggregate of one column", "SELECT sum(c42) FROM {}", columns)
    yield grown(lab, "A whole row", "SELECT * FROM {} WHERE c0 = 42", columns, "Ten times the columns")

    history = {f"{count:,} commits": lab.data.history(count) for count in (100, 1_000)}
    yield grown(lab, "Look-up", "SELECT id, amount FROM {} WHERE id = 42", history, "Ten times the history")
