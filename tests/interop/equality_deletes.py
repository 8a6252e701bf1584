"""Equality deletes from Iceberg's Java library, on columns that are then renamed, widened or dropped."""

from .lab import Lab, Warehouse
from .model import Table
from .sql_text import Filter, Row

COLUMNS = {"id": "INT", "region": "STRING", "amount": "INT", "code": "STRING"}


def row(n: int) -> Row:
    return {"id": n, "region": f"r{n % 2}", "amount": n, "code": None if n % 7 == 0 else f"c{n % 5}"}


def delete_equal(lake: Warehouse, table: Table, keys: list[Row]) -> None:
    lake.spark.ask("delete_equal", table.name, keys)
    table.rows = [it for it in table.rows if not any(key.items() <= it.items() for key in keys)]


def check(lab: Lab) -> None:
    lake = Warehouse(lab, "equality-deletes")
    lake.spark.sql("CREATE NAMESPACE db")
    for version, mode in [(2, "copy-on-write"), (3, "merge-on-read")]:
        with lab.report.setting_up(f"equality deletes on format {version}"):
            modes = ", ".join(f"'write.{change}.mode' = '{mode}'" for change in ("delete", "update", "merge"))
            clauses = f"TBLPROPERTIES ('format-version' = '{version}', {modes})"
            table = Table.create(lake.spark, f"db.equality_v{version}", COLUMNS, clauses)
            table.insert([row(n) for n in range(1, 25)])
            delete_equal(lake, table, [{"id": 2}, {"id": 3}])
            delete_equal(lake, table, [{"region": "r1", "code": "c1"}, {"region": "r0", "code": None}])
            # These match the deletes but are newer, so they stay.
            table.insert([row(2), row(31)])
            table.alter("ALTER COLUMN id TYPE BIGINT")
            table.rename("code", "label")
            filters = [Filter("id", 2), Filter("id", 12, "<"), Filter("label", "c1"), Filter("label", None)]
            lab.compare("with equality deletes", table, [lake.nunatak], filters)

            table.writer = lake.nunatak
            table.change_rows()
            lab.compare("after nunatak changed its rows", table, [lake.nunatak, lake.spark])

            delete_equal(lake, table, [{"label": "c4"}])
            table.drop("label")
            table.add("label", "STRING")
            lab.compare("with deletes on a dropped column", table, [lake.nunatak], filters)
            table.compact()
            lab.compare("after compaction", table, [lake.nunatak, lake.spark])
