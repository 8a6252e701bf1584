"""A query's result in one form for all engines, that of `nunatak sql --format json`."""

import json
import math
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

Json = Any


class CheckError(Exception):
    """An engine refused a statement, or gave the wrong answer."""


@dataclass
class Answer:
    names: list[str]
    rows: list[list[Json]]
    # As Spark prints them. Only Spark and nunatak give them.
    types: list[str] | None = None


def from_json(statement: object, reply: Json) -> Answer:
    if "error" in reply:
        raise CheckError(f"{str(statement)[:600]}\n{reply['error']}")
    columns = reply["columns"]
    return Answer([it["name"] for it in columns], reply["rows"], [it["type"] for it in columns])


def from_records(names: list[str], records: list[dict[str, Any]]) -> Answer:
    return Answer(names, [[plain(record[name]) for name in names] for record in records])


def plain(value: Any) -> Json:
    """The JSON form of a Python value. A struct is a dict, and a map a list of tuples, as in PyArrow."""
    match value:
        case float() if math.isnan(value):
            return "NaN"
        case float() if math.isinf(value):
            return "Infinity" if value > 0 else "-Infinity"
        case Decimal():
            return f"{value:f}"
        case datetime():
            return (value.astimezone(UTC) if value.tzinfo else value).replace(tzinfo=None).isoformat(" ")
        case date() | time() | UUID():
            return str(value)
        case bytes():
            return value.hex()
        case dict():
            return {name: plain(field) for name, field in value.items()}
        case [tuple(), *_]:
            return [plain(entry) for entry in sorted(value, key=lambda entry: entry[0])]
        case list() | tuple():
            return [plain(item) for item in value]
    return value


def expect(what: str, want: object, got: object) -> None:
    if want != got:
        raise CheckError(f"{what}\n  want {want}\n  got  {got}")


def expect_same(want: Answer, got: Answer, ordered: bool = False) -> None:
    expect("column names", want.names, got.names)
    if want.types and got.types:
        expect("column types", want.types, got.types)
    wanted, found = ([json.dumps(row) for row in answer.rows] for answer in (want, got))
    missing, extra = Counter(wanted) - Counter(found), Counter(found) - Counter(wanted)
    if missing or extra:
        lines = [f"{missing.total()} of {len(wanted)} rows missing, {extra.total()} extra, in {want.names}"]
        lines += [f"  missing {row}" for row in list(missing)[:3]]
        lines += [f"  extra   {row}" for row in list(extra)[:3]]
        raise CheckError("\n".join(lines))
    if ordered:
        expect("row order", wanted, found)
