"""Namespaces, listings, and names that each client escapes in its own way."""

from ..answers import Answer, expect, expect_same
from .team import Team, failing

# Java sends a space as `+`, and the others as `%20`.
ODD = ["two words", "a+b", "100%", "%2F", "a/b", "é雪?#&"]
# The catalog's database joins a namespace's levels with dots, so only a table's name can hold one.
DOTTED = "v1.2"


def odd_names(team: Team, namespace: str, table: str) -> None:
    in_spark = f"odd.`{namespace}`.`{table}`"
    team.spark.sql(f"CREATE NAMESPACE odd.`{namespace}`")
    team.spark.sql(f"CREATE TABLE {in_spark} AS SELECT 1 AS id")
    expect("tables", [("odd", namespace, table)], team.catalog.list_tables(("odd", namespace)))
    team.pyiceberg.append(("odd", namespace, table), [[2]])
    want = Answer(["id"], [[1], [2]])
    expect_same(want, team.spark.read(in_spark))
    expect_same(want, team.nunatak.read(in_spark))
    expect_same(want, team.duckdb.read(f'"odd.{namespace}"."{table}"'))


def namespaces(team: Team) -> None:
    spark = team.spark
    spark.sql("CREATE NAMESPACE top WITH PROPERTIES ('team' = 'sales', 'floor' = '2')")
    spark.sql("CREATE NAMESPACE top.middle")
    spark.sql("CREATE NAMESPACE top.middle.bottom")
    spark.sql("CREATE NAMESPACE IF NOT EXISTS top")
    spark.sql("ALTER NAMESPACE top SET PROPERTIES ('team' = 'data')")
    summary = team.catalog.update_namespace_properties("top", removals={"floor", "absent"})
    expect("removed and missing", (["floor"], ["absent"]), (summary.removed, summary.missing))
    properties = team.catalog.load_namespace_properties("top")
    expect("properties", ("data", None), (properties.get("team"), properties.get("floor")))
    expect("children", [["top.middle"]], spark.sql("SHOW NAMESPACES IN top").rows)
    with failing("NamespaceNotEmpty"):
        team.catalog.drop_namespace("top.middle")
    with failing("NoSuchNamespace"):
        team.catalog.list_tables("top.absent")
    with failing("TABLE_OR_VIEW_NOT_FOUND"):
        spark.read("top.absent.t")
    spark.sql("DROP NAMESPACE top.middle.bottom")
    expect("children", [], team.catalog.list_namespaces("top.middle"))


def paging(team: Team) -> None:
    team.catalog.create_namespace("pages")
    for n in range(5):
        team.catalog.create_namespace(f"pages.n{n}")
        team.nunatak.sql(f"CREATE TABLE pages.t{n} (id INT)")
        team.nunatak.sql(f"CREATE VIEW pages.v{n} AS SELECT 1 AS id")
    spark = team.spark_with({"rest-page-size": "2"})
    for kind, column, prefix in [("NAMESPACES", 0, "pages.n"), ("TABLES", 1, "t"), ("VIEWS", 1, "v")]:
        listed = sorted(row[column] for row in spark.sql(f"SHOW {kind} IN pages").rows)
        expect(kind, [f"{prefix}{n}" for n in range(5)], listed)


def check(team: Team) -> None:
    with team.check("nested namespaces and their properties"):
        namespaces(team)
    with team.check("Spark lists two names at a time"):
        paging(team)
    team.catalog.create_namespace("odd")
    for namespace, table in [*zip(ODD, ODD, strict=True), ("dotted", DOTTED)]:
        with team.check(f"every engine finds the table {table!r} in the namespace {namespace!r}"):
            odd_names(team, namespace, table)
    with team.check("a dot in a namespace's level is refused"), failing("BadRequest", DOTTED):
        team.catalog.create_namespace(("odd", DOTTED))
