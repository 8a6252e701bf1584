"""The REST catalog: loads and commits per second, and what the guard adds to a commit."""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from interop.services.postgres import Postgres
from interop.services.server import Server

from ..engines import peak_bytes
from ..lab import Lab
from ..measure import BenchError, Figure, Sample, Trial, take_turns
from ..report import Rate, Row
from ..rest import COMMITS_PER_TABLE, Client, Request, Table, post, schema

CLIENTS = [1, 8]
# `--runs` replaces each of these.
LOADS, COMMITS, GUARDED_COMMITS = 2400, 400, 200
UNRELATED, DEPENDENT = 500, 10
# No cost, with room for the disk's chance.
NOTHING = 1.03
SCHEMA_NOTE = (
    f"the catalog holds {UNRELATED} unrelated views, and the guard enforces. It can't be turned off, so the"
    " baseline is the same commit on a twin table without `set-current-schema`, which it doesn't judge."
)
APPEND_NOTE = (
    f"the guard counts as adding nothing up to a ratio of {NOTHING}. An append is the commit alone, with no"
    f" data written. A table takes {COMMITS_PER_TABLE} commits, and each client has its own tables."
    " The clients share the server's cores."
)

Commits = Callable[[Table], Iterator[Request]]


class Catalog:
    """A server, with a namespace in which the guard enforces."""

    def __init__(self, name: str, server: Server, client: Client, runs: int | None) -> None:
        self.name = name
        self.server = server
        self.client = client
        self.runs = runs
        self.numbers = itertools.count()
        client.create_namespace()

    def table(self, views: int = 0) -> Table:
        table = self.client.create_table(f"table_{next(self.numbers)}")
        for _ in range(views):
            self.client.create_view(f"view_{next(self.numbers)}", table)
        return table

    def commits(self, kind: Commits, count: int, views: int = 0) -> list[Request]:
        tables = [self.table(views) for _ in range(math.ceil(count / COMMITS_PER_TABLE))]
        return [request for table in tables for request in kind(table)][:count]

    def rate(self, work: str, queues: list[list[Request]]) -> Rate:
        """A client for each queue sends its requests in order."""

        def drain(queue: list[Request]) -> list[float]:
            with closing(Client(self.server)) as client:
                return [client.seconds(request) * 1000 for request in queue]

        start = time.perf_counter()
        with ThreadPoolExecutor(len(queues)) as pool:
            times = sorted(itertools.chain.from_iterable(pool.map(drain, queues)))
        per_second = len(times) / (time.perf_counter() - start)
        median, p99 = statistics.median(times), times[math.ceil(len(times) * 0.99) - 1]
        return Rate(f"{work}, {self.name}", len(queues), len(times), per_second, median, p99)

    def in_turns(self, contenders: dict[str, tuple[Commits, int]]) -> list[Figure]:
        """Each contender is a kind of commit, and the number of views on its tables."""
        count = self.runs or GUARDED_COMMITS

        def trial(requests: list[Request]) -> Trial:
            queue = iter(requests)
            return lambda: Sample(self.client.seconds(next(queue)), peak_bytes(self.server.process.pid), [])

        trials = {name: trial(self.commits(kind, count, views)) for name, (kind, views) in contenders.items()}
        return take_turns(trials, count)


def rates(catalog: Catalog) -> Iterator[Rate]:
    client, table = catalog.client, catalog.table()
    for request in table.appends():
        client.send(request)
    loads = {
        f"Load a table of {COMMITS_PER_TABLE} snapshots": Request(table.path),
        "Load a view": client.create_view("steady", table),
        "Load an evolving view": client.create_view("evolving", table, "EVOLUTION"),
    }
    for (work, request), clients in itertools.product(loads.items(), CLIENTS):
        yield catalog.rate(work, [[request] * math.ceil((catalog.runs or LOADS) / clients)] * clients)
    commits: dict[str, Commits] = {"Append": Table.appends, "Add a column": Table.new_columns}
    for (work, kind), clients in itertools.product(commits.items(), CLIENTS):
        each = math.ceil((catalog.runs or COMMITS) / clients)
        yield catalog.rate(work, [catalog.commits(kind, each) for _ in range(clients)])


def require_guard(catalog: Catalog) -> None:
    """The views that are timed must be ones that the guard finds and protects."""
    updates = [
        {"action": "add-schema", "schema": schema(2, 1)},
        {"action": "set-current-schema", "schema-id": -1},
    ]
    drop = post(catalog.table(views=1).path, {"requirements": [], "updates": updates})
    if b"RefusedByGuard" not in (reply := catalog.client.send(drop, status=400)):
        raise BenchError(f"The guard should have refused to drop a column that a view reads.\n{reply!r}")


def guard(catalog: Catalog) -> Iterator[Row]:
    require_guard(catalog)
    unjudged = (lambda table: table.new_columns(current=False), 0)
    free, baseline = catalog.in_turns({"judged": (Table.new_columns, 0), "not judged": unjudged})
    yield Row(f"Add a column, no dependent views, {catalog.name}", free, baseline, 1.1, note=SCHEMA_NOTE)
    work, none = f"{DEPENDENT} dependent views, {catalog.name}", "no dependent views"
    for name, kind, target in [("Append", Table.appends, NOTHING), ("Add a column", Table.new_columns, None)]:
        watched, free = catalog.in_turns({work: (kind, DEPENDENT), none: (kind, 0)})
        yield Row(f"{name}, {work}", watched, free, target, note=APPEND_NOTE if target else "")


def measure(lab: Lab, name: str, *options: str) -> Iterator[Row | Rate]:
    with (
        Server(lab.binary, lab.folder(), lab.folder() / "server.log", *options) as server,
        closing(Client(server)) as client,
    ):
        catalog = Catalog(name, server, client, lab.runs)
        catalog.table(views=UNRELATED)
        yield from guard(catalog)
        yield from rates(catalog)


def serve(lab: Lab) -> Iterator[Row | Rate]:
    try:
        yield from measure(lab, "SQLite")
        with Postgres(lab.folder()) as postgres:
            yield from measure(lab, "Postgres", "--catalog", postgres.new_database())
    except RuntimeError as error:
        raise BenchError(str(error)) from error
