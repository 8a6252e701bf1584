"""Spark 3.5, which knows no schema modes, reads evolving views and writes views of its own."""

from ..answers import Answer, expect, expect_same
from .team import Team

FIRST = Answer(["id", "qty"], [[1, 10]], ["int", "int"])
WITH_SHOP = Answer(["shop", "id", "qty"], [[None, 1, 10]], ["string", "int", "int"])


def stored_columns(team: Team, view: str) -> list[list[str]]:
    """`DESCRIBE` shows what is stored, and adopts nothing."""
    return [row[:2] for row in team.nunatak.sql(f"DESCRIBE {view}").rows]


def evolving(team: Team) -> None:
    ours, spark = team.nunatak, team.spark
    spark.sql("CREATE TABLE seen.sales AS SELECT 1 AS id, 10 AS qty")
    ours.sql("CREATE VIEW seen.mirror WITH SCHEMA EVOLUTION AS SELECT * FROM seen.sales")
    ours.sql("CREATE VIEW seen.stacked WITH SCHEMA EVOLUTION AS SELECT * FROM seen.mirror")
    ours.sql("CREATE VIEW seen.typed WITH SCHEMA TYPE EVOLUTION AS SELECT id, qty FROM seen.sales")
    team.compare("as it was made", "seen.stacked", FIRST, spark)

    spark.sql("ALTER TABLE seen.sales ADD COLUMN shop STRING FIRST")
    with team.check("Spark with the read-only token sees views evolve, and nothing is stored"):
        reader, files = (
            team.spark_with({"token": team.server.read_only_token}),
            set(team.warehouse.rglob("*.json")),
        )
        for view in ("seen.mirror", "seen.stacked"):
            expect_same(WITH_SHOP, reader.read(view))
            expect("stored columns", [["id", "int"], ["qty", "int"]], stored_columns(team, view))
        expect("new metadata files", set(), set(team.warehouse.rglob("*.json")) - files)
    for view in ("seen.stacked", "seen.mirror"):
        with team.check(f"Spark reads {view} after a column was added in front, and that is stored"):
            expect_same(WITH_SHOP, spark.read(view))
            expect("stored columns", WITH_SHOP.names, [name for name, _ in stored_columns(team, view)])

    spark.sql("ALTER TABLE seen.sales ALTER COLUMN qty TYPE BIGINT")
    team.compare("after a widening", "seen.typed", Answer(FIRST.names, FIRST.rows, ["int", "bigint"]), spark)
    with team.catalog.load_table("seen.sales").update_schema() as update:
        update.delete_column("shop").rename_column("id", "key")
    with team.check("PyIceberg loads the schema that a view has adopted"):
        expect("columns", ["key", "qty"], team.catalog.load_view("seen.stacked").schema().column_names)
    renamed = Answer(["key", "qty"], FIRST.rows, ["int", "bigint"])
    team.compare("after a drop and a rename", "seen.stacked", renamed, spark, ours)


def of_spark(team: Team) -> None:
    ours, spark = team.nunatak, team.spark
    spark.sql("CREATE TABLE seen.base AS SELECT 1 AS id, 10 AS qty")
    inside = team.spark_with({"default-namespace": "seen"})
    views = {
        "seen.no_namespace": (spark, "seen.base", []),
        "seen.by_alias": (spark, "lake.seen.base", []),
        "seen.in_namespace": (inside, "base", ["seen"]),
    }
    for view, (writer, source, namespace) in views.items():
        writer.sql(
            f"CREATE VIEW {view} TBLPROPERTIES ('nunatak.guard' = 'enforce') AS SELECT * FROM {source}"
        )
        with team.check(f"nunatak reads {view}, which Spark wrote"):
            version = team.catalog.load_view(view).current_version()
            expect("default namespace", namespace, list(version.default_namespace))
            expect_same(FIRST, ours.read(view))
    for change in ("DROP COLUMN qty", "ADD COLUMN shop STRING FIRST"):
        with (
            team.check(f"Spark's views are guarded against {change}"),
            team.refused_once("seen.base", *views),
        ):
            spark.sql(f"ALTER TABLE seen.base {change}")

    ours.sql("ALTER VIEW seen.no_namespace WITH SCHEMA EVOLUTION")
    for view in ("seen.by_alias", "seen.in_namespace"):
        spark.sql(f"ALTER VIEW {view} SET TBLPROPERTIES ('spark.view-schema-mode' = 'EVOLUTION')")
    spark.sql("ALTER TABLE seen.base ADD COLUMN shop STRING FIRST")
    for view in views:
        team.compare("once it has a mode", view, WITH_SHOP, spark, ours)


def from_another_catalog(team: Team) -> None:
    """Unless its user chooses a default catalog, Spark stores `spark_catalog` as a view's."""
    spark, mode = team.spark, "TBLPROPERTIES ('spark.view-schema-mode' = 'EVOLUTION')"
    spark.sql("CREATE TABLE seen.near AS SELECT 1 AS id, 10 AS qty")
    spark.ask(
        "script", "USE spark_catalog", f"CREATE VIEW lake.seen.far {mode} AS SELECT * FROM lake.seen.near"
    )
    spark.sql("ALTER TABLE seen.near ADD COLUMN shop STRING FIRST")
    team.compare("whose default catalog is another", "seen.far", WITH_SHOP, spark, team.nunatak)


def replaced(team: Team) -> None:
    ours, spark = team.nunatak, team.spark
    spark.sql("CREATE TABLE seen.pairs AS SELECT 1 AS a, 2 AS b")
    for writer in (ours, spark):
        view = f"seen.of_{writer.name.lower()}"
        writer.sql(f"CREATE VIEW {view} (x, y) AS SELECT a, b FROM seen.pairs")
        # The stored output names of the old query would swap these columns.
        spark.sql(f"CREATE OR REPLACE VIEW {view} (x, y) AS SELECT b, a FROM seen.pairs")
        team.compare("after Spark replaced it", view, Answer(["x", "y"], [[2, 1]]), spark, ours)
    with team.check("a column list that Spark wrote outlives the mode EVOLUTION"):
        spark.sql("ALTER VIEW seen.of_spark SET TBLPROPERTIES ('spark.view-schema-mode' = 'EVOLUTION')")
        for reader in (spark, ours):
            expect_same(Answer(["x", "y"], [[2, 1]]), reader.read("seen.of_spark"))
    with team.check("and so does one that Spark gives an EVOLUTION view by replacing it"):
        view, query = "seen.of_spark", "SELECT b, a FROM seen.pairs"
        spark.sql(f"CREATE OR REPLACE VIEW {view} AS {query}")
        spark.sql(f"ALTER VIEW {view} SET TBLPROPERTIES ('spark.view-schema-mode' = 'EVOLUTION')")
        expect_same(Answer(["b", "a"], [[2, 1]]), spark.read(view))
        # The output names are as before, so Java doesn't send them.
        spark.sql(f"CREATE OR REPLACE VIEW {view} (x, y) AS {query}")
        for reader in (spark, ours):
            expect_same(Answer(["x", "y"], [[2, 1]]), reader.read(view))
    with team.check("Spark renames and drops a view"):
        spark.sql("ALTER VIEW seen.of_spark RENAME TO seen.renamed")
        expect_same(Answer(["x", "y"], [[2, 1]]), ours.read("seen.renamed"))
        spark.sql("DROP VIEW seen.renamed")
        expect("it exists", False, team.catalog.view_exists("seen.renamed"))


def check(team: Team) -> None:
    team.catalog.create_namespace("seen")
    for story in (evolving, of_spark, from_another_catalog, replaced):
        with team.lab.report.setting_up(f"server: views, {story.__name__}"):
            story(team)
