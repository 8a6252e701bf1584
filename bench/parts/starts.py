"""Queries that each start a new process. The peers are given the metadata file, and skip the catalog."""

from collections.abc import Iterator

from ..engines import Peer, iceberg_scan
from ..lab import LOAD_ICEBERG, Lab
from ..measure import race
from ..report import Row

# In a file that was written before the key was widened and renamed, in the table of 1,000 files too.
KEY_FILTER = "id = 31415"
LOOKUP = f"SELECT id, amount, note FROM {{}} WHERE {KEY_FILTER}"


def lookup(lab: Lab) -> Iterator[Row]:
    work, metadata = "Look-up in 10,000 files and 100 schemas", lab.data.many_files(10_000)
    scan = {"row_filter": KEY_FILTER, "selected_fields": ["id", "amount", "note"]}
    trials = {
        "nunatak": lab.nunatak({"events": metadata}).cold(LOOKUP.format("events")),
        "DuckDB": lab.duckdb().cold(LOAD_ICEBERG, LOOKUP.format(iceberg_scan(metadata))),
        "PyIceberg": Peer("PyIceberg", lab.data.python, {"metadata": metadata}).cold(scan),
    }
    ours, *peers = race(work, trials, lab.runs)
    faster, slower = sorted(peers, key=lambda peer: peer.ms)
    yield Row(work, ours, faster, 1.0, label=f"Look-up in 10,000 files / {faster.name}")
    yield Row(work, ours, slower)


def start(lab: Lab) -> Iterator[Row]:
    metadata = lab.data.tpch()["nation"]
    nunatak, duckdb = lab.nunatak({"nation": metadata}), lab.duckdb()

    work, sql = "Start, and answer `SELECT 1 + 1`", "SELECT 1 + 1"
    ours, other = race(work, {"nunatak": nunatak.cold(sql), "DuckDB": duckdb.cold(sql)}, lab.runs)
    yield Row(work, ours, other, 1.0)

    work, sql = (
        "Start, and query a table of 25 rows",
        "SELECT n_name FROM {} WHERE n_regionkey = 3 ORDER BY 1",
    )
    trials = {
        "nunatak": nunatak.cold(sql.format("nation")),
        "DuckDB": duckdb.cold(LOAD_ICEBERG, sql.format(iceberg_scan(metadata))),
    }
    ours, other = race(work, trials, lab.runs)
    yield Row(work, ours, other, 1.0, label="Start, and query a small table / DuckDB")
