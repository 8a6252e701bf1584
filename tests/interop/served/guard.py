"""The guard, as the user of each engine meets it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pyiceberg.types import StringType

from ..answers import Answer, expect, expect_same
from .team import Team, failing

TABLE = "guarded.orders"
# One names its columns, and Spark 3.5 fills the other's by position.
NAMED, STAR = "guarded.paid", "guarded.everything"


def in_pyiceberg(team: Team, change: Callable[[Any], Any]) -> Callable[[], object]:
    return lambda: change(team.catalog.load_table(TABLE).update_schema()).commit()


def harmful_changes(team: Team) -> list[tuple[str, str, Callable[[], object]]]:
    """What each does, the view that it harms, and a function that sends it."""
    statements = [
        (team.spark, f"ALTER TABLE {TABLE} DROP COLUMN status", NAMED),
        (team.spark, f"ALTER TABLE {TABLE} RENAME COLUMN total TO amount", NAMED),
        (team.spark, f"ALTER TABLE {TABLE} ADD COLUMN shop INT FIRST", STAR),
        (team.spark, f"ALTER TABLE {TABLE} ALTER COLUMN total FIRST", STAR),
        (team.spark, f"ALTER TABLE {TABLE} RENAME TO guarded.sales", NAMED),
        (team.spark, f"REPLACE TABLE {TABLE} AS SELECT 1 AS id", NAMED),
        (team.spark, f"DROP TABLE {TABLE} PURGE", NAMED),
        (team.spark, f"CREATE OR REPLACE VIEW {NAMED} AS SELECT id FROM {TABLE}", "guarded.revenue"),
        (team.spark, f"DROP VIEW {NAMED}", "guarded.revenue"),
        (team.duckdb, f"ALTER TABLE {TABLE} DROP COLUMN status", NAMED),
    ]
    drop = in_pyiceberg(team, lambda it: it.delete_column("status"))
    add_first = in_pyiceberg(team, lambda it: it.add_column("shop", StringType()).move_first("shop"))
    return [
        *((f"{engine.name}'s {text}", view, partial(engine.sql, text)) for engine, text, view in statements),
        ("PyIceberg's drop of a column", NAMED, drop),
        ("PyIceberg's new first column", STAR, add_first),
        ("PyIceberg's purge", NAMED, partial(team.catalog.purge_table, TABLE)),
    ]


def check(team: Team) -> None:
    ours, spark = team.nunatak, team.spark
    spark.sql("CREATE NAMESPACE guarded WITH PROPERTIES ('nunatak.guard' = 'enforce')")
    spark.sql(f"CREATE TABLE {TABLE} AS SELECT 1 AS id, 20 AS total, 'paid' AS status")
    ours.sql(f"CREATE VIEW {NAMED} AS SELECT id, total FROM {TABLE} WHERE status = 'paid'")
    ours.sql(f"CREATE VIEW {STAR} WITH SCHEMA COMPENSATION AS SELECT * FROM {TABLE}")
    ours.sql(f"CREATE VIEW guarded.revenue AS SELECT sum(total) AS revenue FROM {NAMED}")
    for what, view, send in harmful_changes(team):
        with team.check(f"enforce refuses {what}"), team.refused_once(TABLE, view):
            send()

    with team.check("enforce lets a new last column and new rows through"):
        spark.sql(f"ALTER TABLE {TABLE} ADD COLUMN note STRING")
        team.pyiceberg.append(TABLE, [[2, 5, "paid", "gift"]])
        expect_same(Answer(["id", "total", "status"], [[1, 20, "paid"], [2, 5, "paid"]]), spark.read(STAR))
        expect_same(Answer(["revenue"], [[25]]), spark.read("guarded.revenue"))

    with team.check("warn lets harmful changes through"):
        spark.sql("ALTER NAMESPACE guarded SET PROPERTIES ('nunatak.guard' = 'warn')")
        spark.sql(f"ALTER TABLE {TABLE} ADD COLUMN shop INT FIRST")
        in_pyiceberg(team, lambda it: it.delete_column("status"))()
        spark.sql(f"ALTER TABLE {TABLE} RENAME COLUMN total TO amount")
        expect("columns", ["shop", "id", "amount", "note"], ours.read(TABLE).names)
        with failing("UNRESOLVED_COLUMN"):
            ours.read(NAMED)
