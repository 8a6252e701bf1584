"""What the parts share: the data, the number of runs, and engines that are opened on tables."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .data import Data
from .engines import Nunatak, Peer, Warm, iceberg_scan, spark_string

LOAD_ICEBERG = "LOAD avro; LOAD iceberg"


@dataclass(frozen=True)
class Lab:
    binary: Path
    data: Data
    scratch: Path
    runs: int | None

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def nunatak(self, tables: Mapping[str, Path] | None = None) -> Nunatak:
        """A new warehouse, in which the tables of these metadata files are registered."""
        nunatak = Nunatak(self.binary, self.folder())
        register = "CALL system.register_table(table => '{}', metadata_file => {})"
        if tables:
            nunatak.script([register.format(name, spark_string(file)) for name, file in tables.items()])
        return nunatak

    def duckdb(self) -> Peer:
        return Peer("DuckDB", self.data.python, {"extensions": self.data.duckdb_extensions()})

    @contextmanager
    def warm_duckdb(self, tables: Mapping[str, Path]) -> Iterator[Warm]:
        with self.duckdb().warm() as duckdb:
            views = [f"CREATE VIEW {name} AS FROM {iceberg_scan(file)}" for name, file in tables.items()]
            duckdb.run(LOAD_ICEBERG, *views)
            yield duckdb
