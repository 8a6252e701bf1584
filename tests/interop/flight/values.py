"""Every type, there and back."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import polars as pl
import pyarrow as pa

from ..services.server import Server
from .client import cursor_on, expect

STORED = {
    "flag": True,
    "number": -(2**63),
    "fraction": 0.1,
    "price": Decimal("-12.050"),
    "text": "é ' \\ ?",
    "bytes": b"\x00\xff",
    "day": date(2024, 2, 29),
    "clock": time(23, 59, 59, 1),
    "local": datetime(1969, 12, 31, 23, 59, 59, 999_999, UTC).replace(tzinfo=None),
    "instant": datetime(2024, 1, 1, tzinfo=UTC),
    "items": ["a", None],
    "record": {"name": "n", "inner": [{"deep": "d"}]},
}


def parameters_come_back_as_they_were_sent(server: Server) -> None:
    with cursor_on(server) as cursor:
        cursor.execute("SET TIME ZONE 'Asia/Tokyo'")
        eastern = datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=5, minutes=30)))
        for value in [*STORED.values(), None, [], eastern, timedelta(days=-1, microseconds=1)]:
            expect(cursor.execute("SELECT ?", [value]).fetchone(), (value,))
        expect(cursor.execute("SELECT ?", [UUID(int=5)]).fetchone(), (str(UUID(int=5)),))


def frames_come_back_as_they_were_ingested(server: Server) -> None:
    rows = [STORED, dict.fromkeys(STORED)]
    with cursor_on(server) as cursor:
        cursor.adbc_ingest("typed", pa.Table.from_pylist(rows))
        # Polars sends views, large lists and dictionaries, and times in nanoseconds.
        cursor.adbc_ingest("typed", pl.DataFrame(rows).cast({"text": pl.Categorical}), "append")
        query = "SELECT * FROM typed ORDER BY flag DESC"
        wanted = [row for row in rows for _ in range(2)]
        expect(cursor.execute(query).fetch_polars().to_dicts(), wanted)
        expect(cursor.execute(query).fetch_arrow_table().to_pylist(), wanted)
        expect(cursor.execute(f"{query} LIMIT 0").fetch_polars().columns, list(STORED))


def polars_reads_awkward_results(server: Server) -> None:
    with cursor_on(server) as cursor:
        query = "SELECT 1 AS a, 2 AS a, NULL AS n, INTERVAL 2 YEARS AS i, map('k', 'v') AS m"
        frame = cursor.execute(query).fetch_polars()
        expect((frame.columns, frame.drop("m").rows()), (["a", "a_1", "n", "i", "m"], [(1, 2, None, 24)]))
        expect(cursor.execute(query).fetch_arrow_table()["m"].to_pylist(), [[("k", "v")]])
        long_rows = cursor.execute("SELECT repeat('x', 1000000) AS text FROM range(40)").fetch_polars()
        expect(long_rows["text"].str.len_bytes().sum(), 40_000_000)


STORIES = [
    parameters_come_back_as_they_were_sent,
    frames_come_back_as_they_were_ingested,
    polars_reads_awkward_results,
]
