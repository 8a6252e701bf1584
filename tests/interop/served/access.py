"""Tokens, the warehouse's bounds, and TLS."""

import subprocess
from pathlib import Path

from ..answers import Answer, expect, expect_same
from ..services.server import Server
from .clients import RestDuckDb, RestPyIceberg, quoted
from .round_trips import EVOLVED, FIRST_SCHEMA, write_in_python
from .team import Team, failing


def tokens(team: Team) -> None:
    server, table = team.server, "default.locked"
    team.nunatak.sql(f"CREATE TABLE {table} TBLPROPERTIES ('format-version' = '2') AS SELECT 1 AS id")
    with team.check("each engine is turned away with a wrong token"):
        with failing("NotAuthorized"):
            team.spark_with({"token": "wrong"}).read(table)
        with failing("Unauthorized"):
            RestPyIceberg(server.uri, "wrong")
        with failing("401"):
            RestDuckDb(team.extensions, server.uri, "wrong")
    with team.check("each engine reads with the read-only token, and can't commit"):
        spark = team.spark_with({"token": server.read_only_token})
        pyiceberg = RestPyIceberg(server.uri, server.read_only_token)
        duckdb = RestDuckDb(team.extensions, server.uri, server.read_only_token)
        with failing("Forbidden"):
            spark.sql(f"INSERT INTO {table} VALUES (2)")
        with failing("Forbidden"):
            pyiceberg.append(table, [[2]])
        with failing("403"):
            duckdb.sql('INSERT INTO "default".locked VALUES (2)')
        for answer in (spark.read(table), pyiceberg.read(table), duckdb.read('"default".locked')):
            expect_same(Answer(["id"], [[1]]), answer)
    with team.check("the log holds no token"):
        log = server.log.read_text()
        expect("tokens in the log", False, server.token in log or server.read_only_token in log)


def bounds(team: Team) -> None:
    outside = team.lab.folder / "outside"
    with failing("Forbidden"):
        team.spark.sql(f"CREATE TABLE default.astray LOCATION '{outside}' AS SELECT 1 AS id")
    with failing("Forbidden"):
        team.catalog.create_table("default.astray", FIRST_SCHEMA, location=outside.as_uri())
    expect("the folder was made", False, outside.exists())


def self_signed(folder: Path) -> tuple[str, str]:
    certificate, key = str(folder / "certificate.pem"), str(folder / "key.pem")
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    subject = ["-subj", "/CN=nunatak", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, *subject, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


def over_tls(team: Team) -> None:
    folder = team.lab.folder
    certificate, key = self_signed(folder)
    options = ["--tls-cert", certificate, "--tls-key", key]
    with Server(team.lab.binary, team.warehouse, folder / "tls.log", *options) as server:
        with failing("CERTIFICATE_VERIFY_FAILED"):
            RestPyIceberg(server.uri, server.token)
        write_in_python(
            RestPyIceberg(server.uri, server.token, ssl={"cabundle": certificate}), "trips.secure"
        )
        duckdb = RestDuckDb(
            team.extensions, server.uri, server.token, f"SET ca_cert_file = {quoted(certificate)}"
        )
        expect_same(EVOLVED, duckdb.read("trips.secure"))
    expect_same(EVOLVED, team.pyiceberg.read("trips.secure"))


def check(team: Team) -> None:
    tokens(team)
    with team.check("a table outside the warehouse is refused"):
        bounds(team)
    with team.check("PyIceberg and DuckDB use a second server on the catalog, over TLS"):
        over_tls(team)
