"""Python values and simple conditions as Spark SQL."""

import math
import operator
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from .answers import plain

Row = dict[str, Any]
COMPARISONS = {"=": operator.eq, "<": operator.lt, ">": operator.gt}


def literal(value: Any) -> str:
    match value:
        case None:
            return "NULL"
        case float():
            return f"{value!r}D" if math.isfinite(value) else f"double('{plain(value)}')"
        case Decimal():
            return f"{value:f}BD"
        case datetime():
            return f"{'TIMESTAMP' if value.tzinfo else 'TIMESTAMP_NTZ'} '{plain(value)}'"
        case date():
            return f"DATE '{value}'"
        case time():
            return f"CAST('{value}' AS TIME)"
        case bytes():
            return f"X'{value.hex()}'"
        case str() | UUID():
            return "'" + str(value).replace("\\", "\\\\").replace("'", "\\'") + "'"
        case dict():
            return f"named_struct({listed([part for field in value.items() for part in field])})"
        case [tuple(), *_]:
            return f"map({listed([part for entry in value for part in entry])})"
        case list():
            return f"array({listed(value)})"
    return str(value)


def listed(values: list[Any]) -> str:
    return ", ".join(map(literal, values))


def values(names: list[str], rows: list[Row]) -> str:
    return "VALUES " + ", ".join(f"({listed([row[name] for name in names])})" for row in rows)


@dataclass(frozen=True)
class Filter:
    """Compares a column, or a dotted field of one, with a value. `None` stands for `IS NULL`."""

    path: str
    value: Any
    comparison: str = "="

    def __str__(self) -> str:
        if self.value is None:
            return f"{self.path} IS NULL"
        return f"{self.path} {self.comparison} {literal(self.value)}"

    def keeps(self, row: Row) -> bool:
        found: Any = row
        for name in self.path.split("."):
            found = None if found is None else found[name]
        if self.value is None or found is None:
            return found is self.value
        return COMPARISONS[self.comparison](found, self.value)
