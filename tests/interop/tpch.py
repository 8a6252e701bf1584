"""The 22 TPC-H queries, each stored as a view, against Spark 4."""

import subprocess

from .answers import expect, expect_same
from .lab import Lab
from .python_readers import duckdb_with
from .sql_engines import Nunatak, SparkProcess

SCALE = "0.01"
# A stored view needs an alias for each computed column.
ALIASES = {13: ("count(o_orderkey)", "c_count"), 18: ("sum(l_quantity)", "total_quantity")}


def queries(lab: Lab) -> dict[int, str]:
    stored = duckdb_with(lab.folder / "duckdb-tpch", "tpch").sql("FROM tpch_queries()").fetchall()
    texts = {number: text.strip().removesuffix(";") for number, text in stored}
    expect("query numbers", list(range(1, 23)), sorted(texts))
    for number, (computed, alias) in ALIASES.items():
        texts[number] = texts[number].replace(computed, f"{computed} AS {alias}", 1)
    return texts


def check(lab: Lab) -> None:
    data = lab.folder / "tpch-data"
    generator = lab.peers / "python/bin/tpchgen-cli"
    subprocess.run([generator, "parquet", "-s", SCALE, "--output-dir", data], check=True, capture_output=True)
    nunatak = Nunatak(lab.binary, lab.folder / "tpch")
    with SparkProcess(lab.peers, "spark4", lab.folder) as spark:
        for file in data.glob("*.parquet"):
            nunatak.sql(f"CREATE TABLE {file.stem} AS SELECT * FROM parquet.`{file}`")
            spark.ask("sql", f"CREATE TABLE {file.stem} USING parquet LOCATION '{file}'")
        for number, text in queries(lab).items():
            with lab.report.check(f"TPC-H query {number}"):
                create, read = f"CREATE VIEW q{number} AS {text}", f"SELECT * FROM q{number}"
                spark.ask("sql", create)
                nunatak.sql(create)
                expect_same(spark.ask("sql", read), nunatak.sql(read), ordered=True)
