"""What the parts share: the report, one Spark 3.5, and warehouses that every engine can open."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from .answers import Answer, expect_same
from .model import Table
from .peer_faults import known_fault
from .python_readers import DuckDb, Polars, PyIceberg
from .report import Report
from .sql_engines import Nunatak, Spark, SparkProcess
from .sql_text import Filter


class Reader(Protocol):
    name: str

    def read(self, table: str, where: Filter | None = None, snapshot: int | None = None) -> Answer: ...


class Lab:
    def __init__(self, binary: Path, peers: Path, folder: Path) -> None:
        self.binary = binary
        self.peers = peers
        self.folder = folder
        self.report = Report()
        self.spark35 = SparkProcess(peers, "iceberg-java", folder)

    def compare(
        self, when: str, table: Table, readers: Iterable[Reader], filters: Iterable[Filter] = ()
    ) -> None:
        """Checks that each reader gives the model's rows, in full and through each filter."""
        scans = [None, *filters]
        for reader in readers:
            for where in scans:
                if reason := known_fault(reader.name, table, where):
                    self.report.skip(reason)
                    continue
                scan = f"{table.name} WHERE {where}" if where else table.name
                with self.report.check(f"{reader.name} reads {scan}, {when}"):
                    expect_same(table.answer(where), reader.read(table.name, where))


class Warehouse:
    """An empty folder. The first engine to use it makes its `catalog.db`."""

    def __init__(self, lab: Lab, name: str) -> None:
        self.path = lab.folder / name
        self.path.mkdir()
        self.nunatak = Nunatak(lab.binary, self.path)
        self.spark = Spark(lab.spark35, self.path)
        self.pyiceberg = PyIceberg(self.path)
        self.duckdb = DuckDb(self.pyiceberg, lab.folder / "duckdb-extensions")
        self.polars = Polars(self.pyiceberg)
        self.python_peers: list[Reader] = [self.pyiceberg, self.duckdb, self.polars]
        self.peers: list[Reader] = [self.spark, *self.python_peers]
