"""Times nunatak beside DuckDB on TPC-H lineitem, after checking that their answers agree.

    lineitem_times.py BINARY LINEITEM.parquet WAREHOUSE

WAREHOUSE is what tests/peers/drifted_lineitem.py wrote from that file. Run this with the
`python` peer of tests/peers/install. docs/performance.md has the whole recipe.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
from duckdb_extensions import import_extension
from pyiceberg.table import StaticTable

RUNS = 7
MODES = ["BINDING", "COMPENSATION", "TYPE EVOLUTION", "EVOLUTION"]
QUERIES = {
    "Filter on the defaulted column": "SELECT count(*), sum(l_quantity) FROM lineitem"
    " WHERE l_shipmode = 'UNKNOWN'",
    "Look-up by the renamed, widened key": "SELECT l_linenumber, l_quantity, l_shipmode FROM lineitem"
    " WHERE l_orderkey = 1000003 ORDER BY 1",
    "LIKE on the re-added column": "SELECT count(*) FROM lineitem WHERE l_comment LIKE '%furious%'",
}


class Nunatak:
    """One warm process."""

    def __init__(self, binary: str, warehouse: str) -> None:
        command = [binary, "sql", "--warehouse", warehouse, "--format", "json", "--keep-going"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def answer(self, sql: str) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(sql.rstrip().rstrip(";") + ";\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())

    def rows(self, sql: str) -> Any:
        answer = self.answer(sql)
        if "error" in answer:
            sys.exit(f"{sql}\n{answer['error']}")
        return answer["rows"]

    def peak_mebibytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) // 1024


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def require_same(ours: Any, theirs: Any) -> None:
    """DuckDB averages in floating point, so those are compared at the scale of our decimal."""
    for mine, other in zip((v for row in ours for v in row), (v for row in theirs for v in row), strict=True):
        expected = Decimal(other).quantize(Decimal(mine)) if isinstance(other, float) else other
        if str(mine) != str(expected):
            sys.exit(f"The answers differ:\n{ours}\n{theirs}")


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def compare(name: str, sql: str, ours: Nunatak, duck: duckdb.DuckDBPyConnection) -> None:
    require_same(ours.rows(sql), duck.execute(sql).fetchall())
    turns = [
        (milliseconds(lambda: ours.rows(sql)), milliseconds(lambda: duck.execute(sql).fetchall()))
        for _ in range(RUNS)
    ]
    mine, theirs = (statistics.median(times) for times in zip(*turns, strict=True))
    print(f"| {name} | {mine:.0f} | {theirs:.0f} |")


def load_and_evolve(ours: Nunatak, duck: duckdb.DuckDBPyConnection, lineitem: Path, folder: str) -> None:
    source = str(lineitem).replace("`", "``")
    mine = milliseconds(lambda: ours.rows(f"CREATE TABLE loaded AS SELECT * FROM parquet.`{source}`"))
    target = literal(folder + "/copy.parquet")
    copy = f"COPY (FROM read_parquet({literal(lineitem)})) TO {target} (COMPRESSION zstd)"
    print(f"| Load 6 million rows, once | {mine:.0f} | {milliseconds(lambda: duck.execute(copy)):.0f} |")
    print(f"\nThe process that loaded them peaked at {ours.peak_mebibytes()} MiB.")

    for number, mode in enumerate(MODES):
        ours.rows(f"CREATE VIEW v{number} WITH SCHEMA {mode} AS SELECT * FROM loaded")
    ours.rows("ALTER TABLE loaded ALTER COLUMN l_linenumber TYPE BIGINT")
    ours.rows("ALTER TABLE loaded ADD COLUMN channel STRING NOT NULL DEFAULT 'store'")
    for number, mode in enumerate(MODES):
        answer = ours.answer(f"SELECT * FROM v{number} WHERE l_orderkey = 1")
        columns = {column["name"]: column["type"] for column in answer.get("columns", [])}
        outcome = answer["error"]["class"] if "error" in answer else (len(columns), columns["l_linenumber"])
        print(f"{mode}: {outcome}")

    metadata = next(row[1] for row in ours.rows("DESCRIBE EXTENDED loaded") if row[0] == "Metadata File")
    totals = "SELECT count(*), sum(l_linenumber), min(channel) FROM {}"
    expected = ours.rows(totals.format("v3"))
    require_same(expected, duck.execute(totals.format(f"iceberg_scan({literal(metadata)})")).fetchall())
    scanned = StaticTable.from_metadata(metadata).scan(selected_fields=("l_linenumber", "channel")).to_arrow()
    duck.register("scanned", scanned)
    require_same(expected, duck.execute(totals.format("scanned")).fetchall())
    print("DuckDB and PyIceberg read the evolved table alike.")


def main(binary: str, lineitem: str, warehouse: str) -> None:
    duck = duckdb.connect(config={"autoinstall_known_extensions": False})
    for extension in ("avro", "iceberg", "tpch"):
        import_extension(extension, con=duck)
        duck.execute(f"LOAD {extension}")
    versions = Path(warehouse, "bench/drifted/metadata").resolve().glob("v*.metadata.json")
    metadata = max(versions, key=lambda file: int(file.name[1:].split(".")[0]))
    duck.execute(f"CREATE VIEW lineitem AS FROM iceberg_scan({literal(metadata)})")
    texts = duck.execute("SELECT query_nr, query FROM tpch_queries() WHERE query_nr IN (1, 6)").fetchall()

    with tempfile.TemporaryDirectory() as folder:
        ours = Nunatak(binary, folder)
        ours.rows(f"CALL system.register_table(table => 'lineitem', metadata_file => {literal(metadata)})")
        print("| Work | nunatak, ms | DuckDB, ms |\n|---|--:|--:|")
        for name, sql in ({f"TPC-H query {number}": text for number, text in texts} | QUERIES).items():
            compare(name, sql, ours, duck)
        load_and_evolve(Nunatak(binary, folder), duck, Path(lineitem).resolve(), folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
