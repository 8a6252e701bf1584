"""One history of a table, with every kind of schema change, which Spark and nunatak can both write."""

from datetime import date, timedelta
from decimal import Decimal

from .model import Table
from .sql_engines import SqlEngine
from .sql_text import Filter, Row

COLUMNS = {
    "id": "INT NOT NULL",
    "region": "STRING",
    "placed": "DATE",
    "qty": "INT",
    "ratio": "FLOAT",
    "price": "DECIMAL(6,2)",
    "a": "STRING",
    "b": "STRING",
    "note": "STRING",
    "s": "STRUCT<x: INT, gone: STRING>",
    "items": "ARRAY<STRUCT<k: INT>>",
    "attrs": "MAP<STRING, STRUCT<v: INT>>",
}
FILTERS = [
    Filter("id", 7),
    Filter("region", "north"),
    Filter("region", None),
    Filter("placed", date(2024, 1, 31), ">"),
    Filter("amount", 60, "<"),
    Filter("amount", 2**32, ">"),
    Filter("price", Decimal("8.00"), "<"),
    Filter("a", "b1"),
    Filter("note", None),
    Filter("s.first", 7),
]
FILTERS_ON_DEFAULTS = [
    Filter("color", "red"),
    Filter("color", "blue"),
    Filter("color", None),
    Filter("level", 7),
    Filter("s.y", 99),
]


def early_row(n: int) -> Row:
    return {
        "id": n,
        "region": ["north", "south/east", None][n % 3],
        "placed": date(2024, 1, 1) + timedelta(days=2 * n),
        "qty": 10 * n,
        "ratio": n / 4,
        "price": Decimal(f"{n}.25"),
        "a": f"a{n}",
        "b": f"b{n}",
        "note": f"old {n}",
        "s": None if n % 8 == 0 else {"x": n, "gone": "g"},
        "items": [{"k": n}, {"k": -n}],
        "attrs": [("p", {"v": n})],
    }


def late_row(n: int, defaults: bool) -> Row:
    """Holds values that only the widened types can."""
    return early_row(n) | {
        "amount": 2**33 + n,
        "ratio": n + 0.1,
        "price": Decimal(f"{n}000000000.75"),
        "note": f"new {n}",
        "s": {"first": 2**34 + n, "gone": "again"} | ({"y": n} if defaults else {}),
        "items": [{"code": n, "label": "l"}],
        "attrs": [("p", {"v": 2**35}), ("q", {"v": n})],
        "color": ["blue", None][n % 2],
        "level": n,
    }


def create(writer: SqlEngine, version: int, mode: str) -> Table:
    """A partitioned table under its first schema, with rows and a delete."""
    modes = ", ".join(f"'write.{change}.mode' = '{mode}'" for change in ("delete", "update", "merge"))
    clauses = f"PARTITIONED BY (region) TBLPROPERTIES ('format-version' = '{version}', {modes})"
    table = Table.create(writer, f"db.v{version}_{mode.replace('-', '_')}", COLUMNS, clauses)
    table.insert([early_row(n) for n in range(1, 19)])
    table.delete([9, 10])
    return table


def evolve(table: Table, defaults: bool) -> None:
    """Changes the schema, and the partitioning twice, with rows written under each spec."""
    table.rename("qty", "amount")
    table.rename("a", "spare")
    table.rename("b", "a")
    table.rename("spare", "b")
    table.drop("note")
    table.add("note", "STRING")
    table.rename("s.x", "first")
    table.drop("s.gone")
    table.add("s.gone", "STRING")
    table.rename("items.element.k", "code")
    table.add("items.element.label", "STRING")
    table.move_first("price")
    for path in ("amount", "s.first", "attrs.value.v"):
        table.alter(f"ALTER COLUMN {path} TYPE BIGINT")
    table.alter("ALTER COLUMN ratio TYPE DOUBLE")
    table.alter("ALTER COLUMN price TYPE DECIMAL(20,2)")
    if defaults:
        table.add_with_default("color", "red")
        table.add_with_default("level", 7, required=True)
        table.add_with_default("s.y", 99)
        table.writer.set_default(table.name, "color", "blue")

    def rows(ids: range) -> list[Row]:
        return [{name: late_row(n, defaults)[name] for name in table.columns} for n in ids]

    table.alter("ADD PARTITION FIELD bucket(2, id)")
    table.insert(rows(range(19, 25)))
    table.alter("ALTER COLUMN id TYPE BIGINT")
    table.alter("DROP PARTITION FIELD region")
    table.alter("ADD PARTITION FIELD months(placed)")
    table.insert(rows(range(25, 33)))


def filters(table: Table) -> list[Filter]:
    return FILTERS + (FILTERS_ON_DEFAULTS if table.initial_defaults else [])
