"""Failures name their cause, and leave nothing behind."""

import signal
import socket
import time

from ..answers import CheckError, expect
from ..sql_engines import SECONDS_PER_STATEMENT
from .lake import Lake, noise


def wrong_settings_are_named(lake: Lake) -> None:
    lake.run("CREATE TABLE t AS SELECT 1 AS id")
    file, before = lake.put("f.csv", b"id\n1\n"), lake.objects()
    statements = [
        "TABLE t",
        "CREATE TABLE u (id INT)",
        f"SELECT * FROM csv.`{file}`",
        f"COPY (SELECT 1) TO '{file}'",
    ]
    # A port that is bound, and so is nobody else's, but is not listened on.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for setting, value, words in [
            ("AWS_SECRET_ACCESS_KEY", "hush", ["refused the keys", "AWS_SECRET_ACCESS_KEY"]),
            ("AWS_ALLOW_HTTP", "false", ["has no TLS", "AWS_ALLOW_HTTP"]),
            ("AWS_ENDPOINT_URL_S3", endpoint, [f"{endpoint} cannot be reached", "AWS_ENDPOINT_URL"]),
        ]:
            for statement in statements:
                error = lake.refuses(statement, "STORAGE_FAILURE", *words, **{setting: value})
                expect(f"secrets in {error}", False, "hush" in error or lake.server.access_key in error)
    lake.refuses("SELECT * FROM json.`s3://absent/f.json`", "STORAGE_FAILURE", "bucket absent does not exist")
    expect("the objects", before, lake.objects())


def keys_that_only_read_see_views_evolve(lake: Lake) -> None:
    lake.run(
        "CREATE TABLE t AS SELECT 1 AS id",
        "CREATE VIEW v WITH SCHEMA EVOLUTION AS SELECT * FROM t",
        "ALTER TABLE t ADD COLUMN n INT",
    )
    keys = {
        "AWS_ACCESS_KEY_ID": lake.server.read_only_access_key,
        "AWS_SECRET_ACCESS_KEY": lake.server.read_only_secret_key,
    }
    expect("the view", [[1, None]], lake.run("TABLE v", **keys))
    lake.refuses("INSERT INTO t VALUES (2, 2)", "READ_ONLY_CATALOG", "denied access", **keys)


def a_failed_export_keeps_the_old_file(lake: Lake) -> None:
    file = lake.put("f.csv", b"old")
    rows = "SELECT repeat('x', 200) AS padding, 1 DIV (id - 99999) AS n FROM range(100000)"
    lake.refuses(f"COPY ({rows}) TO '{file}'", "DIVIDE_BY_ZERO")
    expect("the file and the uploads", (b"old", []), (lake.get("f.csv"), lake.uploads()))


def an_interrupted_insert_leaves_nothing(lake: Lake) -> None:
    small_groups = "TBLPROPERTIES ('write.parquet.row-group-size-bytes' = '1000000')"
    lake.run(f"CREATE TABLE t {small_groups} AS {noise(1)}")
    before, deadline = lake.objects(), time.monotonic() + SECONDS_PER_STATEMENT
    with lake.start([f"INSERT INTO t {noise(10**10)}"]) as process:
        try:
            while not lake.uploads():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise CheckError("The insert started no upload.")
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=SECONDS_PER_STATEMENT)
        finally:
            process.kill()
    expect("the objects and the uploads", (before, []), (lake.objects(), lake.uploads()))


CHECKS = [
    wrong_settings_are_named,
    keys_that_only_read_see_views_evolve,
    a_failed_export_keeps_the_old_file,
    an_interrupted_insert_leaves_nothing,
]
