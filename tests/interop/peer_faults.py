"""The reads that a peer gets wrong whoever wrote the table, and which are therefore skipped."""

from .model import Table
from .sql_text import Filter

# By table and filtered column. DuckDB loses the same row in the twin that Spark writes.
BEFORE_1970 = "DuckDB 1.5.5 prunes away the month or day that holds the last microsecond of 1969"
PRUNED_BY_DUCKDB = {
    ("db.month_v3", "ts"): BEFORE_1970,
    ("db.day_v3", "ts"): BEFORE_1970,
    (
        "db.truncate_v3",
        "d38",
    ): "DuckDB 1.5.5 prunes away the truncated partition of a negative decimal(38,10)",
}


def known_fault(reader: str, table: Table, where: Filter | None) -> str | None:
    """Why `reader` can't be trusted with this scan, or None if it can."""
    on_default = where is not None and (where.path, where.value) in table.initial_defaults.items()
    if reader == "Spark" and on_default:
        return "Iceberg Java 1.10.2 loses the rows that match a filter through an initial default"
    if reader == "PyIceberg" and on_default and where and "." in where.path:
        return "PyIceberg 0.12 lets a null struct match a filter on its field's initial default"
    if reader == "Spark" and table.name == "db.default_d38":
        return "Iceberg Java 1.10.2's vectorised reader fails on a stored decimal(38,10) that has a default"
    if reader == "DuckDB" and table.name == "db.timestamp_ns":
        return "DuckDB 1.5.5 does not know the type timestamptz_ns"
    if reader == "DuckDB" and where and (table.name, where.path) in PRUNED_BY_DUCKDB:
        return PRUNED_BY_DUCKDB[table.name, where.path]
    return None
