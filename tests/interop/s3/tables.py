"""Tables and views in a warehouse on S3."""

import json
import runpy

from ..answers import CheckError, expect
from ..cargo_tests import ROOT
from .lake import Lake, noise


def the_drift_cases_agree(lake: Lake) -> None:
    agrees = runpy.run_path(str(ROOT / "tests/cases/replay.py"))["agrees"]
    for line in (ROOT / "tests/cases/drift.jsonl").read_text("utf-8").split("\n")[:-1]:
        case = json.loads(line)
        own = Lake(lake.lab, lake.server, f"{lake.name}/{case['id']}")
        replies = own.replies([step["sql"] for step in case["steps"]])
        for step, reply in zip(case["steps"], replies, strict=True):
            if not agrees(step, reply):
                raise CheckError(f"{case['id']}\n  want {step}\n  got  {reply}")


def rows_change_and_tables_are_kept_up(lake: Lake) -> None:
    for version, mode in [(2, "copy-on-write"), (2, "merge-on-read"), (3, "merge-on-read")]:
        modes = ", ".join(f"'write.{what}.mode' = '{mode}'" for what in ("delete", "update", "merge"))
        lake.run(
            f"CREATE TABLE t (id INT, k STRING) PARTITIONED BY (k)"
            f" TBLPROPERTIES ('format-version' = '{version}', {modes})",
            "CREATE VIEW v WITH SCHEMA EVOLUTION AS SELECT * FROM t",
            "INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'b'), (4, 'b')",
            "DELETE FROM t WHERE id = 1",
            "UPDATE t SET id = 30 WHERE id = 3",
            "MERGE INTO t USING (SELECT 5 AS id, 'c' AS k) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *",
            "ALTER TABLE t ADD COLUMN n INT",
        )
        rows = [[2, "a", None], [4, "b", None], [5, "c", None], [30, "b", None]]
        lake.gives("SELECT * FROM v ORDER BY id", rows)
        lake.run(
            "CALL system.rewrite_data_files('t', options => map('rewrite-all', 'true'))",
            "CALL system.expire_snapshots('t', older_than => '2999-01-01')",
        )
        lake.gives("SELECT * FROM v ORDER BY id", rows)
        lake.gives("CALL system.remove_orphan_files('t')", [])
        stored = [f"s3://{lake.server.bucket}/{key}" for key in lake.objects() if "/data/" in key]
        lake.gives("SELECT file_path FROM t.files ORDER BY 1", [[location] for location in stored])
        lake.run("DROP VIEW v", "DROP TABLE t PURGE")
        expect("what the purge left", [], [key for key in lake.objects() if "/default/t-" in key])


def a_purge_stays_in_its_table(lake: Lake) -> None:
    lake.run("CREATE TABLE t AS SELECT 1 AS id")
    (metadata,) = (key for key in lake.objects() if key.endswith(".metadata.json"))
    table = metadata.split("/metadata/")[0]
    lake.server.put(f"{table}2/data/neighbour", b"1")
    lake.run(
        f"CALL system.register_table('twin', 's3a://{lake.server.bucket}/{metadata}')",
        f"ALTER TABLE t SET TBLPROPERTIES ('write.data.path' = '{lake.root}/elsewhere')",
        "INSERT INTO t VALUES (2)",
    )
    lake.refuses("DROP TABLE t PURGE", "UNSAFE_DELETION", "overlaps")
    outside = [key for key in lake.objects() if not key.startswith(f"{table}/")]
    lake.run("DROP TABLE twin", "DROP TABLE t PURGE")
    expect("what the purge left", (outside, 2), (lake.objects(), len(outside)))


def a_large_file_is_written_in_parts(lake: Lake) -> None:
    lake.run(f"CREATE TABLE t AS SELECT * FROM ({noise(150_000)}) ORDER BY id")
    lake.gives("SELECT max(file_size_in_bytes) > 8 * 1024 * 1024 FROM t.files", [[True]])
    lake.gives("SELECT count(DISTINCT noise), sum(length(noise)) FROM t", [[150_000, 64 * 150_000]])
    expect("unfinished uploads", [], lake.uploads())


CHECKS = [
    the_drift_cases_agree,
    rows_change_and_tables_are_kept_up,
    a_purge_stays_in_its_table,
    a_large_file_is_written_in_parts,
]
