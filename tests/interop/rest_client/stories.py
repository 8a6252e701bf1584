"""What every statement does through a REST catalog, whoever's it is."""

import json
from dataclasses import replace

from .client import Client, expect

REFUSED = "UNSUPPORTED_FEATURE"


def namespaces(client: Client) -> None:
    client.play(
        "CREATE NAMESPACE n WITH PROPERTIES ('a' = '1', 'b' = '2')",
        ("CREATE NAMESPACE n", "SCHEMA_ALREADY_EXISTS"),
        *(f"CREATE NAMESPACE n.c{number}" for number in range(5)),
        ("SHOW NAMESPACES IN n", [[f"n.c{number}"] for number in range(5)]),
        "ALTER NAMESPACE n SET PROPERTIES ('a' = '3')",
        "ALTER NAMESPACE n UNSET PROPERTIES ('b')",
        "CREATE VIEW n.c0.v AS SELECT 1 AS a",
        ("SELECT * FROM N.C0.V", [[1]]),
        ("DROP NAMESPACE n.c0", "SCHEMA_NOT_EMPTY"),
        ("DROP NAMESPACE n.c0 CASCADE", REFUSED),
        "DROP VIEW n.c0.v",
        "DROP NAMESPACE n.c0",
        "DROP NAMESPACE n.c1 CASCADE",
        ("SHOW NAMESPACES IN n", [["n.c2"], ["n.c3"], ["n.c4"]]),
        ("SHOW TABLES IN n.c0", "SCHEMA_NOT_FOUND"),
    )
    described = json.dumps(client.rows("DESCRIBE NAMESPACE EXTENDED n"))
    expect(described, (True, False), ("a=3" in described, "b=2" in described))


def odd_names(client: Client) -> None:
    names = ["a b", "a+b", "a%20b", "a/b", "a?b#c", "é雪"]
    client.play(
        "CREATE NAMESPACE `o +%é`",
        "USE `o +%é`",
        *(f"CREATE TABLE `{name}` AS SELECT {number} AS a" for number, name in enumerate(names)),
        *((f"SELECT * FROM `{name}`", [[number]]) for number, name in enumerate(names)),
        (
            "SELECT table_name FROM information_schema.tables WHERE table_schema LIKE '%é%' ORDER BY 1",
            [[name] for name in sorted(names)],
        ),
        ("CREATE TABLE `..` (a INT)", "INVALID_NAME"),
    )


def rows_and_schemas(client: Client) -> None:
    client.play(
        "CREATE NAMESPACE r",
        "USE r",
        "CREATE TABLE t (id INT NOT NULL, tier STRING DEFAULT 'free') PARTITIONED BY (bucket(4, id))",
        ("SHOW TBLPROPERTIES t ('format-version')", [["format-version", "3"]]),
        "INSERT INTO t (id) VALUES (1), (2), (3)",
        "ALTER TABLE t ADD COLUMN rate DOUBLE DEFAULT 0.5",
        "ALTER TABLE t ALTER COLUMN id TYPE BIGINT",
        "UPDATE t SET tier = 'paid' WHERE id = 2",
        "DELETE FROM t WHERE id = 3",
        "MERGE INTO t USING (SELECT 4 AS k) s ON id = k WHEN NOT MATCHED THEN INSERT (id) VALUES (k)",
        "ALTER TABLE t ALTER COLUMN tier SET NOT NULL",
        # Each of these returns to a schema or a spec that the table has had.
        "ALTER TABLE t RENAME COLUMN tier TO plan",
        "ALTER TABLE t RENAME COLUMN plan TO tier",
        "ALTER TABLE t ADD PARTITION FIELD tier",
        "ALTER TABLE t DROP PARTITION FIELD tier",
        "ALTER TABLE t DROP COLUMN rate",
        "ALTER TABLE t UNDROP COLUMN rate",
        "ALTER TABLE t RENAME TO u",
        ("SELECT * FROM u ORDER BY id", [[1, "free", 0.5], [2, "paid", 0.5], [4, "free", 0.5]]),
        ("SELECT * FROM t", "TABLE_OR_VIEW_NOT_FOUND"),
        ("ALTER TABLE u ALTER COLUMN id TYPE STRING", "NOT_SUPPORTED_CHANGE_COLUMN"),
        "DROP TABLE u",
        ("SHOW TABLES", []),
    )


def creating_and_replacing(client: Client) -> None:
    nested = "named_struct('x', 1, 'y', array(named_struct('z', 2))) AS s, map('k', array(3)) AS m, 4 AS n"
    client.play(
        "CREATE NAMESPACE c",
        "USE c",
        f"CREATE TABLE t PARTITIONED BY (bucket(2, n)) AS SELECT {nested}",
        ("SELECT s.y[0].z, m['k'][0], n FROM t", [[2, 3, 4]]),
        ("SHOW TBLPROPERTIES t ('format-version')", [["format-version", "3"]]),
        "CREATE OR REPLACE TABLE t PARTITIONED BY (bucket(2, n)) AS SELECT n FROM t",
        "CREATE OR REPLACE TABLE t AS SELECT n + 1 AS n FROM t",
        ("SELECT * FROM t", [[5]]),
        ("CREATE OR REPLACE TABLE t AS SELECT 1 DIV (n - 5) AS n FROM t", "DIVIDE_BY_ZERO"),
        ("CREATE TABLE u AS SELECT 1 DIV (n - 5) AS n FROM t", "DIVIDE_BY_ZERO"),
        ("SELECT * FROM u", "TABLE_OR_VIEW_NOT_FOUND"),
        ("SELECT * FROM t", [[5]]),
        "CREATE TABLE empty AS SELECT * FROM t WHERE n < 0",
        "INSERT INTO empty VALUES (6)",
        *(
            f"CREATE TABLE v{version} TBLPROPERTIES ('format-version' = '{version}') AS SELECT * FROM empty"
            for version in (1, 2)
        ),
        "INSERT INTO v1 SELECT * FROM v2",
        "ALTER TABLE v1 SET TBLPROPERTIES ('format-version' = '3')",
        ("SELECT * FROM v1", [[6], [6]]),
    )


def branches_and_upkeep(client: Client) -> None:
    client.play(
        "CREATE NAMESPACE b",
        "USE b",
        "CREATE TABLE t AS SELECT 1 AS a",
        "ALTER TABLE t CREATE TAG first",
        "ALTER TABLE t CREATE BRANCH side",
        "INSERT INTO t.branch_side VALUES (2)",
        "INSERT INTO t VALUES (3)",
        "INSERT INTO t VALUES (4)",
        ("SELECT * FROM t VERSION AS OF 'side' ORDER BY a", [[1], [2]]),
        "ALTER TABLE t DROP BRANCH side",
        "CALL system.rewrite_data_files(table => 't', options => map('rewrite-all', 'true'))",
        "CALL system.expire_snapshots(table => 't', older_than => TIMESTAMP '2999-01-01')",
        ("SELECT count(*) FROM t.snapshots", [[2]]),
        ("SELECT * FROM t ORDER BY a", [[1], [3], [4]]),
        ("SELECT * FROM t VERSION AS OF 'first'", [[1]]),
    )
    [file] = (row[1] for row in client.rows("DESCRIBE EXTENDED b.t") if row[0] == "Metadata File")
    client.play(
        "DROP TABLE b.t",
        f"CALL system.register_table(table => 'b.again', metadata_file => '{file}')",
        ("SELECT sum(a) FROM b.again", [[8]]),
        "SET nunatak.deleteRegisteredFiles = true",
        ("CALL system.remove_orphan_files(table => 'b.again')", []),
        "DROP TABLE b.again PURGE",
        ("SELECT 1 FROM b.again", "TABLE_OR_VIEW_NOT_FOUND"),
    )
    expect(f"{file} exists", False, (client.folder / file.removeprefix("file:")).exists())


def views(client: Client) -> None:
    client.play(
        "CREATE NAMESPACE v",
        "USE v",
        "CREATE TABLE t AS SELECT 1 AS a, 2 AS b",
        "CREATE VIEW growing WITH SCHEMA EVOLUTION AS SELECT * FROM t",
        "CREATE VIEW kept TBLPROPERTIES ('nunatak.guard' = 'enforce') AS SELECT b FROM t",
        "ALTER TABLE t ADD COLUMN c INT DEFAULT 3 FIRST",
        ("SELECT * FROM growing", [[3, 1, 2]]),
        "ALTER VIEW growing REFRESH",
        ("SHOW COLUMNS IN growing", [["c"], ["a"], ["b"]]),
        ("ALTER TABLE t DROP COLUMN b", "REFUSED_BY_GUARD"),
        ("ALTER TABLE t RENAME COLUMN b TO d CASCADE", REFUSED),
        ("SELECT b FROM t", [[2]]),
        "ALTER VIEW kept AS SELECT a + 10 AS b FROM t",
        "CREATE OR REPLACE VIEW kept AS SELECT a, b AS x FROM t",
        "ALTER VIEW kept WITH SCHEMA BINDING",
        "ALTER VIEW kept RENAME TO guarded",
        ("SELECT * FROM guarded", [[1, 2]]),
        ("DROP TABLE guarded", "WRONG_COMMAND_FOR_OBJECT_TYPE"),
        ("SHOW DEPENDENTS OF t", [["v.growing", [], "sound"], ["v.guarded", [], "sound"]]),
    )
    done = client.run("check", "--format", "json", "-c", "ALTER TABLE v.t RENAME COLUMN b TO d")
    expect(done.stdout + done.stderr, (1, True), (done.returncode, "v.guarded" in done.stdout))
    expect(f"CASCADE is advised in {done.stdout}", False, "TO d CASCADE" in done.stdout)
    client.play(("SELECT b FROM v.t", [[2]]))


def transactions(client: Client) -> None:
    client.play(
        "CREATE NAMESPACE x",
        "USE x",
        "CREATE TABLE t AS SELECT 1 AS a",
        "CREATE TABLE u AS SELECT 2 AS a",
        "CREATE VIEW w WITH SCHEMA EVOLUTION AS SELECT * FROM t",
        "BEGIN",
        "ALTER TABLE t ADD COLUMN b INT DEFAULT 3",
        "ALTER TABLE t ADD COLUMN c INT DEFAULT 4",
        "ALTER TABLE u RENAME COLUMN a TO z",
        ("SELECT * FROM w", [[1, 3, 4]]),
        "COMMIT",
        ("SELECT a, b, c, z FROM t, u", [[1, 3, 4, 2]]),
        "BEGIN",
        "ALTER TABLE t DROP COLUMN b",
        "ALTER VIEW w AS SELECT a FROM t",
        ("COMMIT", REFUSED),
        ("SELECT * FROM w", [[1, 3, 4]]),
        "BEGIN",
        "CREATE TABLE fresh (a INT)",
        "ALTER TABLE fresh ADD COLUMN b INT DEFAULT 5",
        "COMMIT",
        "INSERT INTO fresh (a) VALUES (6)",
        ("SELECT * FROM fresh", [[6, 5]]),
    )


def wrong_token(client: Client) -> None:
    done = replace(client, environment={"NUNATAK_TOKEN": "not-the-token"}).run("sql", "-c", "SHOW NAMESPACES")
    said = done.stdout + done.stderr
    expect(said, (2, True, False), (done.returncode, "HTTP 401" in said, "not-the-token" in said))


STORIES = [
    namespaces,
    odd_names,
    rows_and_schemas,
    creating_and_replacing,
    branches_and_upkeep,
    views,
    transactions,
    wrong_token,
]
