"""Changing a schema under views, and previewing such a change."""

import itertools
import json
from collections.abc import Iterator
from functools import partial
from typing import IO

from ..engines import Peer, Warm, new_process
from ..lab import Lab
from ..measure import Rows, Trial, race, require_same, take_turns
from ..report import Row

# Spark's time goes on falling for about this many rounds, as its code is compiled.
WARMING_ROUNDS = 30
SPARK_NOTE = (
    "the target is 20 times Spark's speed. Spark 3.5's Iceberg views can't evolve, so it runs `ALTER TABLE`,"
    " `CREATE OR REPLACE VIEW` and the query; in the second row it skips the view and reads the table."
    " Both engines keep their catalog in SQLite."
)
CHANGE = "ALTER TABLE orders RENAME COLUMN total TO amount"
DEPENDENT, UNRELATED = 50, 500


def adding_columns(engine: Warm, table: str, *then: str) -> Trial:
    """Makes a small table. Each run adds a column to it, and then runs the given statements."""
    engine.run(
        f"CREATE TABLE {table} (id BIGINT, total INT) USING iceberg",
        f"INSERT INTO {table} VALUES (1, 10), (2, 20), (3, 30)",
    )
    numbers = itertools.count()
    return lambda: engine.run(f"ALTER TABLE {table} ADD COLUMN added_{next(numbers)} STRING", *then)


def evolve(lab: Lab) -> Iterator[Row]:
    work, folder = "Add a column, and read an evolving view", lab.folder()
    catalog = {
        "type": "jdbc",
        "jdbc.schema-version": "V1",
        "uri": f"jdbc:sqlite:{folder}/catalog.db",
        "warehouse": folder,
        "cache-enabled": "true",
    }
    read, replace = "SELECT * FROM db.{} WHERE id = 2", "CREATE OR REPLACE VIEW db.v AS SELECT * FROM db.t"
    with lab.nunatak().warm() as nunatak, Peer("Spark", lab.data.spark_python, catalog).warm() as spark:
        for engine in (nunatak, spark):
            engine.run("CREATE NAMESPACE db")
        trials = {
            "nunatak": adding_columns(nunatak, "db.t", read.format("v")),
            "Spark": adding_columns(spark, "db.t", replace, read.format("v")),
            "Spark, without a view": adding_columns(spark, "db.alone", read.format("alone")),
        }
        nunatak.run("CREATE VIEW db.v WITH SCHEMA EVOLUTION AS SELECT * FROM db.t")
        take_turns(trials, WARMING_ROUNDS)
        ours, with_view, without = race(work, trials, lab.runs)
    yield Row(work, ours, with_view, 1 / 20, label="Add a column, and read a view / Spark", note=SPARK_NOTE)
    yield Row(work, ours, without)


def catalog_of_views(dependent: int, unrelated: int) -> Iterator[str]:
    """Every fifth dependent reads the table, and the next four are stacked on it."""
    yield "CREATE TABLE orders (id BIGINT, total INT)"
    yield "CREATE TABLE visits (id BIGINT, total INT)"
    for number in range(dependent):
        source = f"dependent_{number - 1}" if number % 5 else "orders"
        yield f"CREATE VIEW dependent_{number} AS SELECT id, total FROM {source} WHERE total > {number}"
    for number in range(unrelated):
        yield f"CREATE VIEW unrelated_{number} AS SELECT id, total FROM visits WHERE total > {number}"


def count_broken(output: IO[bytes]) -> Rows:
    return [[sum(finding["effect"] == "breaks" for finding in json.load(output)["findings"])]]


def checking(lab: Lab, dependent: int, unrelated: int) -> Trial:
    """A whole `nunatak check`, which must find each dependent view broken."""
    nunatak = lab.nunatak()
    nunatak.script(list(catalog_of_views(dependent, unrelated)))
    trial = partial(new_process, nunatak.command("check", "-c", CHANGE), read=count_broken, status=1)
    require_same("Broken views", {"the catalog": [[dependent]], "nunatak check": trial().rows})
    return trial


def check(lab: Lab) -> Iterator[Row]:
    trials = {
        f"{DEPENDENT} dependent, {UNRELATED} unrelated": checking(lab, DEPENDENT, UNRELATED),
        "unrelated": checking(lab, DEPENDENT, UNRELATED * 10),
        "dependent": checking(lab, DEPENDENT * 10, UNRELATED),
    }
    base, unrelated, dependent = take_turns(trials, lab.runs)
    for figure, target in ((unrelated, 1.5), (dependent, 10.0)):
        work = f"ten times the {figure.name} views"
        yield Row(f"`check` with {work}", figure, base, target, label=f"Checking a change: {work}")
