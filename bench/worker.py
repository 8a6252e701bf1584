"""Keeps one peer running, and answers each line of JSON on standard input with one.

    worker.py PEER SETTINGS

A peer is timed here, so that it doesn't pay for the pipe. It is imported only when it is
asked for, so that it doesn't pay for the others in memory or at its start.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

CORES = len(os.sched_getaffinity(0))
# What answers a request, and the process that does the work.
Peer = tuple[Callable[[Any], Any], int]


def start_duckdb(extensions: str) -> Peer:
    import duckdb

    settings = {"extension_directory": extensions, "autoinstall_known_extensions": False, "threads": CORES}
    connection = duckdb.connect(config=settings)
    return lambda sql: connection.execute(sql).fetchall(), os.getpid()


def start_polars(**tables: str) -> Peer:
    import polars
    from pyiceberg.table import StaticTable

    scans = {name: polars.scan_iceberg(StaticTable.from_metadata(file)) for name, file in tables.items()}
    context = polars.SQLContext(scans)
    return lambda sql: context.execute(sql).collect().rows(), os.getpid()


def start_pyiceberg(metadata: str) -> Peer:
    from pyiceberg.table import StaticTable

    def scan(arguments: dict[str, Any]) -> Any:
        found = StaticTable.from_metadata(metadata).scan(**arguments).to_arrow()
        return [list(row.values()) for row in found.to_pylist()]

    return scan, os.getpid()


def start_spark(**catalog: str) -> Peer:
    from spark_iceberg import session

    spark = session(catalog, cores=CORES)

    def sql(text: str) -> Any:
        frame = spark.sql(text)
        # Other statements have run by now, and collecting their empty results would start a job.
        return frame.collect() if text.startswith("SELECT") else []

    return sql, spark._jvm.ProcessHandle.current().pid()


def main(name: str, settings: str) -> None:
    # A peer may print, so the replies need a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    peers: dict[str, Callable[..., Peer]] = {
        "DuckDB": start_duckdb,
        "Polars": start_polars,
        "PyIceberg": start_pyiceberg,
        "Spark": start_spark,
    }
    answer, pid = peers[name](**json.loads(settings))
    for line in sys.stdin:
        request = json.loads(line)
        start = time.perf_counter()
        rows = answer(request)
        reply = {"seconds": time.perf_counter() - start, "rows": rows, "pid": pid}
        print(json.dumps(reply, default=str), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
