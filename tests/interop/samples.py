"""Every type that Spark and nunatak share, with ordinary and awkward values."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from .sql_text import Row

MOMENTS = [datetime(2024, 2, 29, 8, 15, 30), datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(9999, 1, 1)]
# Column, type and three values.
SCALARS: list[tuple[str, str, list[Any]]] = [
    ("flag", "BOOLEAN", [True, False, False]),
    ("i", "INT", [34, -1, 2**31 - 1]),
    ("l", "BIGINT", [2**40, -1, 2**63 - 1]),
    ("f", "FLOAT", [1.5, -0.25, math.inf]),
    ("d", "DOUBLE", [0.1, -1e300, math.nan]),
    ("d9", "DECIMAL(9,2)", [Decimal("19.90"), Decimal("-0.01"), Decimal("9999.99")]),
    ("d18", "DECIMAL(18,4)", [Decimal("1.2800"), Decimal("-1.2900"), Decimal("99999999999999.9999")]),
    ("d38", "DECIMAL(38,10)", [Decimal(f"{n}.0123456789") for n in (1, -(10**26), 10**27)]),
    ("txt", "STRING", ["it's a/b=c, past the sixteen characters of a bound", "", "żó日本😀"]),
    ("bin", "BINARY", [b"\x00\x01\x02\xff", b"a", b"\xff" * 20]),
    ("dt", "DATE", [date(2024, 2, 29), date(1969, 12, 31), date(1582, 10, 15)]),
    ("ts", "TIMESTAMP", [moment.replace(tzinfo=UTC) for moment in MOMENTS]),
    ("ntz", "TIMESTAMP_NTZ", MOMENTS),
]
OTHERS: list[tuple[str, str, list[Any]]] = [
    ("tiny", "TINYINT", [1, -128, 127]),
    ("small", "SMALLINT", [1, -32768, 32767]),
    ("short", "VARCHAR(5)", ["abcde", "a", ""]),
    ("st", "STRUCT<n: INT, t: STRING>", [{"n": 1, "t": "x"}, {"n": None, "t": "y"}, {"n": 3, "t": None}]),
    ("arr", "ARRAY<INT>", [[1, 2], [], [None, 3]]),
    ("mp", "MAP<STRING, INT>", [[("a", 1), ("b", 2)], [("", None)], [("z", 0)]]),
    ("deep", "ARRAY<MAP<INT, STRUCT<ds: ARRAY<DATE>>>>", [[[(1, {"ds": [date(2000, 1, 1)]})]], [None], []]),
]


def columns(samples: list[tuple[str, str, list[Any]]]) -> dict[str, str]:
    return {"id": "INT"} | {name: kind for name, kind, _ in samples}


def rows(samples: list[tuple[str, str, list[Any]]]) -> list[Row]:
    """One row for each of the three values, and one of nulls."""
    return [{"id": n} | {name: [*values, None][n] for name, _, values in samples} for n in range(4)]
