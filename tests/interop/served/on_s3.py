"""A server whose warehouse is on S3. It hands out no keys, so each client has its own."""

from ..answers import expect, expect_same
from ..services.seaweedfs import REGION, SeaweedFs
from ..services.server import Server
from .clients import RestDuckDb, RestPyIceberg, quoted
from .round_trips import EVOLVED, write_in_python, write_in_sql
from .team import Team


def duckdb_secret(s3: SeaweedFs) -> str:
    return (
        f"CREATE SECRET files (TYPE s3, KEY_ID {quoted(s3.access_key)}, SECRET {quoted(s3.secret_key)},"
        f" REGION '{REGION}', ENDPOINT {quoted(s3.endpoint.removeprefix('http://'))},"
        " URL_STYLE 'path', USE_SSL false)"
    )


def check(team: Team) -> None:
    lab = team.lab
    folder = lab.folder / "served-s3"
    with SeaweedFs(lab.peers, folder) as s3:
        warehouse, catalog = f"s3://{s3.bucket}/served", ["--catalog", f"sqlite:{folder}/catalog.db"]
        with Server(lab.binary, warehouse, folder / "log", *catalog, environment=s3.environment) as server:
            pyiceberg = RestPyIceberg(server.uri, server.token, **s3.properties)
            duckdb = RestDuckDb(team.extensions, server.uri, server.token, duckdb_secret(s3))
            pyiceberg.catalog.create_namespace("db")
            with team.check("DuckDB reads what PyIceberg wrote to S3"):
                write_in_python(pyiceberg, "db.by_pyiceberg")
                expect_same(EVOLVED, duckdb.read("db.by_pyiceberg"))
            with team.check("PyIceberg reads what DuckDB wrote to S3"):
                write_in_sql(duckdb, "db.by_duckdb")
                expect_same(EVOLVED, pyiceberg.read("db.by_duckdb"))
            with team.check("a purge deletes a table's objects"):
                stored = pyiceberg.catalog.load_table("db.by_pyiceberg")
                objects = [
                    stored.metadata_location,
                    *(it.file.file_path for it in stored.scan().plan_files()),
                ]
                pyiceberg.catalog.purge_table("db.by_pyiceberg")
                expect("objects left", [], [it for it in objects if stored.io.new_input(it).exists()])
