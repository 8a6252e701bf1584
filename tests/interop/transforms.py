"""Every partition transform on every type that takes it. Spark writes a twin of each table."""

from . import samples
from .answers import expect_same
from .lab import Lab, Warehouse
from .model import Table
from .sql_engines import SqlEngine
from .sql_text import Filter

# A name, the transform with a gap for the column, and the columns.
TRANSFORMS = [
    ("identity", "{}", "flag i l f d9 d38 txt bin dt ts ntz"),
    ("bucket", "bucket(16, {})", "i l d9 d18 d38 txt bin dt ts ntz"),
    ("truncate", "truncate(3, {})", "i l d9 d38 txt bin"),
    ("year", "years({})", "dt ts ntz"),
    ("month", "months({})", "dt ts ntz"),
    ("day", "days({})", "dt ts ntz"),
    ("hour", "hours({})", "ts ntz"),
]


def write(writer: SqlEngine, name: str, version: int, transform: str, columns: list[str]) -> Table:
    chosen = [sample for sample in samples.SCALARS if sample[0] in columns]
    fields = ", ".join(map(transform.format, columns))
    clauses = f"PARTITIONED BY ({fields}) TBLPROPERTIES ('format-version' = '{version}')"
    table = Table.create(writer, name, samples.columns(chosen), clauses)
    table.insert(samples.rows(chosen))
    return table


def check_transform(lab: Lab, lake: Warehouse, name: str, transform: str, columns: list[str]) -> None:
    twin = write(lake.spark, f"db.{name}_of_spark", 2, transform, columns)
    filters = [Filter(column, twin.rows[n % 2][column]) for n, column in enumerate(columns)]
    filters.append(Filter(columns[0], None))
    lab.compare("as Spark partitioned it", twin, [lake.nunatak], filters)
    query = "SELECT partition, record_count FROM {}.files"
    partitions = lake.spark.sql(query.format(twin.name))
    for version in (1, 2, 3):
        table = write(lake.nunatak, f"db.{name}_v{version}", version, transform, columns)
        with lab.report.check(f"{table.name} has the partition values that Spark computes"):
            expect_same(partitions, lake.spark.sql(query.format(table.name)))
        lab.compare("as nunatak partitioned it", table, lake.peers, filters if version == 3 else [])


def check(lab: Lab) -> None:
    lake = Warehouse(lab, "transforms")
    lake.nunatak.sql("CREATE NAMESPACE db")
    for name, transform, columns in TRANSFORMS:
        with lab.report.setting_up(f"the transform {name}"):
            check_transform(lab, lake, name, transform, columns.split())
