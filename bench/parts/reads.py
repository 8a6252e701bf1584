"""Queries in warm processes: six kinds on forms of `lineitem`, and all of TPC-H."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from statistics import geometric_mean

from ..engines import Peer, Warm
from ..lab import Lab
from ..measure import Figure, race
from ..report import Row, combined

QUERIES = {
    "Filter on the defaulted column": "SELECT count(*) AS n, sum(l_quantity) AS quantity FROM lineitem"
    " WHERE l_shipmode = 'UNKNOWN'",
    "Look-up by the renamed, widened key": "SELECT l_linenumber, l_quantity, l_shipmode FROM lineitem"
    " WHERE l_orderkey = 1000003 ORDER BY 1",
    "`LIKE` on the re-added column": "SELECT count(*) FROM lineitem WHERE l_comment LIKE '%furious%'",
    "Grouping by a widened key": "SELECT l_suppkey, sum(l_quantity) AS quantity FROM lineitem"
    " GROUP BY l_suppkey ORDER BY quantity DESC, l_suppkey LIMIT 10",
}
MEAN = "Geometric mean"
VIEW_MODES = ["EVOLUTION", "TYPE EVOLUTION", "COMPENSATION", "BINDING", "EVOLUTION"]
VIEW_ALLOWANCE_MS = 3


def tpch_queries(lab: Lab, *numbers: int) -> dict[str, str]:
    return {f"TPC-H query {number}": lab.data.tpch_query(number) for number in numbers}


def raced(lab: Lab, queries: Mapping[str, str], engines: Mapping[str, Warm]) -> dict[str, list[Figure]]:
    return {
        work: race(work, {name: engine.trial(sql) for name, engine in engines.items()}, lab.runs)
        for work, sql in queries.items()
    }


def six_kinds(lab: Lab, engines: Mapping[str, Warm]) -> dict[str, list[Figure]]:
    return raced(lab, tpch_queries(lab, 1, 6) | QUERIES, engines)


def with_mean(rows: list[Row], target: float | None, label: str = "") -> list[Row]:
    return [*rows, Row(MEAN, *combined(rows, geometric_mean), target, label=label)]


def drifted(lab: Lab) -> Iterator[Row]:
    tables = {"lineitem": lab.data.lineitem("drifted")}
    with (
        lab.nunatak(tables).warm() as nunatak,
        lab.warm_duckdb(tables) as duckdb,
        Peer("Polars", lab.data.python, tables).warm() as polars,
    ):
        results = six_kinds(lab, {"nunatak": nunatak, "DuckDB": duckdb, "Polars": polars})
    rows = [Row(work, ours, duck, 1.3) for work, (ours, duck, _) in results.items()]
    yield from with_mean(rows, 0.9, "Six queries on a table with a past / DuckDB")
    yield from with_mean([Row(work, ours, other) for work, (ours, _, other) in results.items()], None)


def fresh(lab: Lab) -> Iterator[Row]:
    old, new = (lab.nunatak({"lineitem": lab.data.lineitem(name)}) for name in ("drifted", "fresh"))
    with old.warm() as with_past, new.warm() as without:
        results = six_kinds(lab, {"drifted": with_past, "The fresh table": without})
    rows = [Row(work, ours, other, 1.05) for work, (ours, other) in results.items()]
    yield from with_mean(rows, 1.05, "The six queries / on a fresh table")


def deletes(lab: Lab) -> Iterator[Row]:
    tables = {"lineitem": lab.data.deletes()}
    with lab.nunatak(tables).warm() as nunatak, lab.warm_duckdb(tables) as duckdb:
        results = six_kinds(lab, {"nunatak": nunatak, "DuckDB": duckdb})
    rows = [Row(work, ours, other, 1.0) for work, (ours, other) in results.items()]
    yield from with_mean(rows, 1.0, "The six, with 5% of rows deleted / DuckDB")


def views(lab: Lab) -> Iterator[Row]:
    metadata = lab.data.lineitem("drifted")
    names = ["base", *(f"layer_{n}" for n in range(1, len(VIEW_MODES))), "lineitem"]
    stacked = lab.nunatak({"base": metadata})
    stacked.script(
        [
            f"CREATE VIEW {name} WITH SCHEMA {mode} AS SELECT * FROM {source}"
            for source, name, mode in zip(names[:-1], names[1:], VIEW_MODES, strict=True)
        ]
    )
    with stacked.warm() as through_views, lab.nunatak({"lineitem": metadata}).warm() as direct:
        results = six_kinds(lab, {"views": through_views, "The table": direct})
    rows = [Row(work, ours, other) for work, (ours, other) in results.items()]
    note = f"the target is 1.05 of the time on the table plus {VIEW_ALLOWANCE_MS} ms, given as a ratio."
    for row in with_mean(rows, None, "The six, through five views / on the table"):
        yield replace(row, target=1.05 + VIEW_ALLOWANCE_MS / row.other.ms, note=note if row.label else "")


def tpch(lab: Lab) -> Iterator[Row]:
    tables = lab.data.tpch()
    with lab.nunatak(tables).warm() as nunatak, lab.warm_duckdb(tables) as duckdb:
        results = raced(lab, tpch_queries(lab, *range(1, 23)), {"nunatak": nunatak, "DuckDB": duckdb})
    rows = [Row(work, ours, other) for work, (ours, other) in results.items()]
    yield from rows
    yield Row("Total", *combined(rows, sum), 1.5, label="All 22 TPC-H queries / DuckDB")
