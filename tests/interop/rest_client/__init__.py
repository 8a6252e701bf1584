"""nunatak as the client of a REST catalog: of Iceberg's own handlers, and of `nunatak serve`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..lab import Lab
from ..services.server import Server
from . import recorded
from .client import Client, expect
from .races import RACES
from .reference import ReferenceCatalog
from .stories import REFUSED, STORIES


def check(lab: Lab) -> None:
    folder = lab.folder / "rest-client"
    (folder / "client").mkdir(parents=True)
    with lab.report.setting_up("the client of Java's catalog"):
        against_java(lab, folder)
    with lab.report.setting_up("the client of our server"):
        against_our_server(lab, folder)
    # Each needs a server of its own, so these are fewer.
    for number, case in enumerate(recorded.sample()[::4]):
        check = lab.report.check(f"through our server: the case {case['id']}")
        with check, Server(lab.binary, folder / f"case-{number}", folder / "case.log") as server:
            token = {"NUNATAK_TOKEN": server.token}
            recorded.replay(Client(lab.binary, folder / "client", server.uri, token), case)
    with lab.report.check("the client of a REST catalog makes no folder"):
        expect("its working folder", [], list((folder / "client").iterdir()))


def run_all(lab: Lab, server: str, client_for: Callable[[str], Client]) -> None:
    for story in [*STORIES, *RACES]:
        with lab.report.check(f"through {server}: {story.__name__.replace('_', ' ')}"):
            story(client_for(story.__name__))


def against_java(lab: Lab, folder: Path) -> None:
    with ReferenceCatalog(lab.peers, folder / "java") as java:
        client = Client(lab.binary, folder / "client", java.uri, {"NUNATAK_TOKEN": java.token})
        run_all(lab, "Java's catalog", lambda name: replace(client, warehouse=name))
        for number, case in enumerate(recorded.sample()):
            if reason := recorded.OUT_OF_REACH.get(case["id"]):
                lab.report.skip(reason)
                continue
            with lab.report.check(f"through Java's catalog: the case {case['id']}"):
                recorded.replay(replace(client, warehouse=f"case-{number}"), case)

        with lab.report.check("OAuth client credentials, and views on a server that lists no endpoints"):
            oauth = {"NUNATAK_OAUTH_CLIENT_ID": "me", "NUNATAK_OAUTH_CLIENT_SECRET": java.client_secret}
            replace(client, environment=oauth, warehouse="legacy").play(
                "CREATE NAMESPACE n", "CREATE VIEW n.v AS SELECT 1 AS a", ("SELECT * FROM n.v", [[1]])
            )
        with lab.report.check("a catalog without views or commits of several tables"):
            replace(client, warehouse="tables-only").play(
                "CREATE NAMESPACE n",
                *(f"CREATE TABLE n.{name} AS SELECT 1 AS a" for name in "tu"),
                ("CREATE VIEW n.v AS SELECT 1 AS a", REFUSED),
                "BEGIN",
                *(f"ALTER TABLE n.{name} ADD COLUMN b INT" for name in "tu"),
                ("COMMIT", REFUSED),
                ("SELECT * FROM n.t, n.u", [[1, 1]]),
            )
        with lab.report.check("a replacement that Iceberg Java cannot take leaves the table as it was"):
            create = "CREATE OR REPLACE TABLE n.t PARTITIONED BY (a) AS SELECT"
            replace(client, warehouse="partitioned").play(
                "CREATE NAMESPACE n",
                f"{create} 1 AS a",
                (f"{create} 2 AS a", "INVALID_INPUT"),
                ("SELECT * FROM n.t", [[1]]),
            )
        with lab.report.check("files stay where a foreign catalog may have given a folder to others"):
            replace(client, warehouse="shared").play(
                "CREATE NAMESPACE n",
                "CREATE TABLE n.t AS SELECT 1 AS a",
                ("DROP TABLE n.t PURGE", "UNSAFE_DELETION"),
                # Java's catalog names a folder after its table, so these two share one.
                "ALTER TABLE n.t RENAME TO u",
                "CREATE TABLE n.t AS SELECT 2 AS a",
                "SET nunatak.deleteRegisteredFiles = true",
                ("DROP TABLE n.t PURGE", "UNSAFE_DELETION"),
                ("SELECT * FROM n.t, n.u", [[2, 1]]),
            )


def against_our_server(lab: Lab, folder: Path) -> None:
    with Server(lab.binary, folder / "served", folder / "server.log") as server:
        client = Client(lab.binary, folder / "client", server.uri, {"NUNATAK_TOKEN": server.token})
        run_all(lab, "our server", lambda _: client)
        with lab.report.check("defaults that JSON has no number for survive the wire"):
            client.play(
                "CREATE TABLE odd (id INT, a DOUBLE DEFAULT double('NaN'))",
                "INSERT INTO odd (id) VALUES (1)",
                "ALTER TABLE odd ADD COLUMN b FLOAT DEFAULT float('-Infinity')",
                ("SELECT isnan(a), string(b) FROM odd", [[True, "-Infinity"]]),
            )
        with lab.report.check("our server's refusals keep their classes"):
            client.play(
                "CREATE TABLE t AS SELECT 1 AS a",
                "CREATE VIEW all_of_t TBLPROPERTIES ('nunatak.guard' = 'enforce') AS SELECT * FROM t",
                # Only a server refuses to shift the columns under a view.
                ("ALTER TABLE t ADD COLUMN b INT FIRST", "REFUSED_BY_GUARD"),
                (f"CALL system.register_table('out', '{folder}/0.metadata.json')", "PATH_NOT_ALLOWED"),
                "CREATE TABLE doomed AS SELECT 1 AS a",
                "DROP TABLE doomed PURGE",
            )
            replace(client, environment={"NUNATAK_TOKEN": server.read_only_token}).play(
                ("INSERT INTO t VALUES (2)", "READ_ONLY_CATALOG"),
                ("CREATE TABLE u AS SELECT 1 AS a", "READ_ONLY_CATALOG"),
                ("SELECT * FROM all_of_t", [[1]]),
            )
        with lab.report.check("a server refuses to stand on a REST catalog"):
            done = client.run("serve", "--listen", "127.0.0.1:0")
            expect(done.stderr, (2, True), (done.returncode, "atomically" in done.stderr))
