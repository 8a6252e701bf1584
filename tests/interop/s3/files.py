"""Files on S3 that are read in place, loaded and exported."""

import gzip

from ..answers import expect
from .lake import Lake


def files_are_loaded_once(lake: Lake) -> None:
    load = f"COPY INTO t FROM '{lake.root}/in/' FILEFORMAT = CSV COPY_OPTIONS ('mergeSchema' = 'true')"
    expect("a load of no files", [[0, 0, [], []]], lake.run("CREATE TABLE t (id INT)", load))
    first = lake.put("in/a b+%20#é.csv", b"id\n1\n")
    for skipped in ("in/_SUCCESS", "in/.partial/f.csv", "in2/f.csv"):
        lake.put(skipped, b"id\n99\n")
    lake.gives(load, [[1, 0, [first], []]])
    second = lake.put("in/deep/b.csv.gz", gzip.compress(b"id,name\n2,two\n"))
    lake.gives(load.replace("s3:", "s3a:").replace("/in/", "/in"), [[1, 1, [second], ["added name STRING"]]])
    lake.gives(load, [[0, 2, [], []]])
    lake.gives("SELECT * FROM t ORDER BY id", [[1, None], [2, "two"]])
    lake.refuses(load.replace("/in/", "/in/absent.csv"), "PATH_NOT_FOUND")


def exports_are_read_back(lake: Lake) -> None:
    for name in ("csv", "csv.gz", "json", "json.zst", "parquet"):
        kind = name.split(".")[0]
        folder = f"{lake.root}/{name}"
        copies = (f"COPY (SELECT {n} AS id) TO '{folder}/k={n}/f.{name}'" for n in (1, 2, 3))
        lake.run(*copies, f"COPY (SELECT 30 AS id) TO '{folder}/k=3/f.{name}'")
        for path, total in [("", 33), (f"/k=2/f.{name}", 2), ("/k=[13]/*", 31)]:
            lake.gives(f"SELECT sum(id) FROM {kind}.`{folder}{path}`", [[total]])
    expect("an exported file", b"id\r\n1\r\n", gzip.decompress(lake.get("csv.gz/k=1/f.csv.gz")))
    lake.run(
        "CREATE TABLE t (id INT, k INT)", f"COPY INTO t FROM '{lake.root}/**/*.parquet' FILEFORMAT = PARQUET"
    )
    lake.gives("SELECT * FROM t ORDER BY id", [[1, 1], [2, 2], [30, 3]])
    taken = next(key for key in lake.objects() if "/data/" in key)
    copy = f"COPY (SELECT 1 AS id) TO 's3://{lake.server.bucket}/{taken}'"
    lake.refuses(copy, "STORAGE_FAILURE", "a file of a table")


def a_large_file_is_streamed_both_ways(lake: Lake) -> None:
    file = f"{lake.root}/large.csv"
    lake.run(f"COPY (SELECT id, repeat('x', 1000) AS padding FROM range(10000)) TO '{file}'")
    lake.gives(f"SELECT sum(id), sum(length(padding)) FROM csv.`{file}`", [[49_995_000, 10_000_000]])


def folder_markers_are_no_files(lake: Lake) -> None:
    lake.run(f"COPY (SELECT 1 AS id) TO '{lake.root}/in/full/f.parquet'")
    for folder in ("in", "in/full", "in/empty"):
        lake.server.files.create_dir(f"{lake.server.bucket}/{lake.name}/{folder}")
    for path in ("in", "in/", "in/*"):
        lake.gives(f"SELECT * FROM parquet.`{lake.root}/{path}`", [[1]])


CHECKS = [
    files_are_loaded_once,
    exports_are_read_back,
    a_large_file_is_streamed_both_ways,
    folder_markers_are_no_files,
]
