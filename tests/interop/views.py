"""Views and listings in one `catalog.db`, which nunatak made and all three engines open."""

from .answers import Answer, expect, expect_same
from .lab import Lab, Warehouse
from .sql_engines import SqlEngine

TOTALS = "SELECT region, sum(qty) AS total, count(*) AS n FROM {} GROUP BY region"
MODES = ["BINDING", "COMPENSATION", "TYPE EVOLUTION", "EVOLUTION"]
ROWS = [[1, "north", 10], [2, "north", 20], [3, "south", 5]]
SALES = Answer(["id", "region", "qty"], ROWS, ["int", "string", "int"])
SUMS = Answer(["area", "sold", "sales"], [["north", 30, 2], ["south", 5, 1]], ["string", "bigint", "bigint"])


def view_in(mode: str) -> str:
    return f"db.in_{mode.lower().replace(' ', '_')}"


def compare(lab: Lab, when: str, view: str, want: Answer, *readers: SqlEngine) -> None:
    for reader in readers:
        with lab.report.check(f"{reader.name} reads the view {view}, {when}"):
            expect_same(want, reader.read(view))


def check_listings(lab: Lab, lake: Warehouse, views: list[str]) -> None:
    catalog = lake.pyiceberg.catalog
    with lab.report.check("PyIceberg lists our namespaces, their properties and their tables"):
        expect("db is listed", True, ("db",) in catalog.list_namespaces())
        expect("namespaces in db", [("db", "inner")], catalog.list_namespaces("db"))
        expect("property", "sales", catalog.load_namespace_properties("db").get("team"))
        expect("tables", [("db", "sales")], catalog.list_tables("db"))
    for engine in (lake.spark, lake.nunatak):
        with lab.report.check(f"{engine.name} lists the namespaces, tables and views"):
            expect("db is listed", True, ["db"] in engine.sql("SHOW NAMESPACES").rows)
            expect("sales is listed", True, ["db", "sales", False] in engine.sql("SHOW TABLES IN db").rows)
            listed = sorted(f"db.{row[1]}" for row in engine.sql("SHOW VIEWS IN db").rows)
            expect("views", sorted(views), listed)


def check(lab: Lab) -> None:
    lake = Warehouse(lab, "views")
    ours, spark = lake.nunatak, lake.spark
    ours.sql("CREATE NAMESPACE db WITH PROPERTIES ('team' = 'sales')")
    ours.sql("CREATE NAMESPACE db.inner")
    ours.sql("CREATE TABLE db.sales (id INT, region STRING, qty INT)")
    ours.sql("INSERT INTO db.sales VALUES (1, 'north', 10), (2, 'north', 20), (3, 'south', 5)")

    for mode in MODES:
        ours.sql(f"CREATE VIEW {view_in(mode)} WITH SCHEMA {mode} AS SELECT * FROM db.sales")
        compare(lab, "as nunatak wrote it", view_in(mode), SALES, spark)
    spark.sql("CREATE VIEW db.of_spark AS SELECT * FROM db.sales")
    compare(lab, "as Spark wrote it", "db.of_spark", SALES, ours)
    # Each has a column list, and stands on a view of the other engine.
    ours.sql(f"CREATE VIEW db.our_sums (area, sold, sales) AS {TOTALS.format('db.of_spark')}")
    spark.sql(f"CREATE VIEW db.spark_sums (area, sold, sales) AS {TOTALS.format(view_in('BINDING'))}")
    sums = ["db.our_sums", "db.spark_sums"]
    for view in sums:
        compare(lab, "on a view of the other engine", view, SUMS, ours, spark)
    check_listings(lab, lake, [*map(view_in, MODES), "db.of_spark", *sums])

    ours.sql("ALTER TABLE db.sales ADD COLUMN channel STRING DEFAULT 'shop'")
    for view in (view_in("BINDING"), view_in("COMPENSATION"), "db.of_spark"):
        compare(lab, "after its table gained a column", view, SALES, ours, spark)

    # Spark 3.5 knows only a view's stored schema, so nunatak reads first, and adopts the new one.
    ours.sql("ALTER TABLE db.sales ALTER COLUMN qty TYPE BIGINT")
    widened = Answer(SALES.names, ROWS, ["int", "string", "bigint"])
    compare(lab, "after adoption", view_in("TYPE EVOLUTION"), widened, ours, spark)
    ours.sql("ALTER TABLE db.sales RENAME COLUMN region TO area")
    rows = [[*row, "shop"] for row in ROWS]
    evolved = Answer(["id", "area", "qty", "channel"], rows, ["int", "string", "bigint", "string"])
    compare(lab, "after adoption", view_in("EVOLUTION"), evolved, ours, spark)

    spark.sql("CREATE OR REPLACE VIEW db.our_sums AS SELECT max(qty) AS most FROM db.sales")
    compare(lab, "after Spark replaced it", "db.our_sums", Answer(["most"], [[20]], ["bigint"]), ours)
    ours.sql("CREATE OR REPLACE VIEW db.spark_sums AS SELECT min(qty) AS least FROM db.sales")
    compare(lab, "after nunatak replaced it", "db.spark_sums", Answer(["least"], [[5]], ["bigint"]), spark)
