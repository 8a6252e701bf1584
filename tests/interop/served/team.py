"""One server, and each engine as its client."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from ..answers import Answer, CheckError, expect, expect_same
from ..lab import Lab, Reader
from ..services.server import Server
from ..sql_engines import Nunatak, RestSpark
from .clients import RestDuckDb, RestPyIceberg

# Spark's user calls the catalog `lake`, and so do the views that Spark writes.
ALIAS = ("--catalog-alias", "lake")


class Team:
    """nunatak itself opens the catalog's database, beside the server."""

    def __init__(self, lab: Lab, server: Server, warehouse: Path) -> None:
        self.lab = lab
        self.server = server
        self.warehouse = warehouse
        self.extensions = lab.folder / "duckdb-extensions"
        self.nunatak = Nunatak(lab.binary, warehouse, *ALIAS)
        self.spark = self.spark_with({})
        self.pyiceberg = RestPyIceberg(server.uri, server.token)
        self.duckdb = RestDuckDb(self.extensions, server.uri, server.token)
        self.catalog = self.pyiceberg.catalog
        self.everyone: list[Reader] = [self.nunatak, self.spark, self.pyiceberg, self.duckdb]

    def spark_with(self, options: dict[str, str]) -> RestSpark:
        return RestSpark(self.lab.spark35, {"uri": self.server.uri, "token": self.server.token, **options})

    def check(self, name: str) -> AbstractContextManager[None]:
        return self.lab.report.check(f"server: {name}")

    def compare(self, when: str, name: str, want: Answer, *readers: Reader) -> None:
        for reader in readers:
            with self.check(f"{reader.name} reads {name}, {when}"):
                expect_same(want, reader.read(name))

    @contextmanager
    def refused_once(self, table: str, *words: str) -> Iterator[None]:
        """The block must send one request that is refused, and leave `table` as it was."""
        before = self.catalog.load_table(table).metadata_location
        refusals = len(self.server.events("refused"))
        with failing(*words):
            yield
        expect("refusals in the server's log", 1, len(self.server.events("refused")) - refusals)
        expect("the table's metadata file", before, self.catalog.load_table(table).metadata_location)


@contextmanager
def failing(*words: str) -> Iterator[None]:
    """The block must raise an error whose class or text has all the words."""
    try:
        yield
    except Exception as error:
        text = f"{type(error).__name__}: {error}"
        if missing := [word for word in words if word not in text]:
            raise CheckError(f"The error lacks {missing}:\n{text}") from error
    else:
        raise CheckError(f"It passed, but should have failed with {list(words)}.")


@contextmanager
def team_on(lab: Lab, name: str) -> Iterator[Team]:
    warehouse = lab.folder / name
    warehouse.mkdir()
    with Server(lab.binary, warehouse, lab.folder / f"{name}.log", *ALIAS) as server:
        yield Team(lab, server, warehouse)
