"""Two servers on one database. One is killed amid the commits of many clients, and the database restarts."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from ..answers import expect
from ..lab import Lab
from ..services.postgres import Postgres
from ..services.server import Server
from .writer import KINDS, TABLES, Mark, Writer, call, load, marks_in, succeed

CLIENTS = 32
COMMITS_EACH = 9
SHARED = [f"shared{n}" for n in range(4)]
ALL_TABLES = [*SHARED, *(f"own{n}" for n in range(CLIENTS))]
SCHEMA = {"type": "struct", "fields": [{"id": 1, "name": "id", "type": "long", "required": False}]}


def check(lab: Lab, postgres: Postgres) -> None:
    warehouse, options = lab.folder / "postgres-failover", ("--catalog", postgres.new_database())
    with (
        lab.report.setting_up("two servers on one PostgreSQL"),
        Server(lab.binary, warehouse, lab.folder / "postgres-victim.log", *options) as victim,
        Server(lab.binary, warehouse, lab.folder / "postgres-survivor.log", *options) as survivor,
    ):
        succeed(victim, "/v1/namespaces", {"namespace": ["db"], "properties": {"nunatak.guard": "enforce"}})
        for table in ALL_TABLES:
            succeed(survivor, TABLES, {"name": table, "schema": SCHEMA})
        with lab.report.check(f"{CLIENTS} clients lose no acknowledged commit when a server is killed"):
            expect_each_once(survivor, commit_through_a_kill(victim, survivor))
        with lab.report.check("a server outlives a restart of PostgreSQL"):
            restart(postgres, survivor)


def marks_of(client: int) -> list[Mark]:
    """Each kind of change, to the client's own table, to a shared one, and to two shared ones at once."""
    chooser = random.Random(client)
    marks = []
    for n in range(COMMITS_EACH):
        tables = chooser.sample(SHARED, n % 3) or [f"own{client}"]
        marks.append(Mark(f"mark_{client}_{n}", KINDS[n // 3 % len(KINDS)], tuple(tables)))
    chooser.shuffle(marks)
    return marks


def commit_through_a_kill(victim: Server, survivor: Server) -> dict[Mark, bool]:
    """Says of each mark whether it was acknowledged."""
    outcomes: dict[Mark, bool] = {}
    lock = threading.Lock()

    def work(client: int) -> bool:
        writer = Writer([victim, survivor] if client % 2 else [survivor])
        for mark in marks_of(client):
            is_acknowledged = writer.commit(mark)
            with lock:
                outcomes[mark] = is_acknowledged
                # Too early for all the victim's clients to have finished.
                if len(outcomes) == CLIENTS * COMMITS_EACH // 3:
                    victim.kill()
        return client % 2 == 1 and writer.servers == [survivor]

    with ThreadPoolExecutor(CLIENTS) as pool:
        expect("some clients changed servers", True, any(list(pool.map(work, range(CLIENTS)))))
    return outcomes


def expect_each_once(server: Server, outcomes: dict[Mark, bool]) -> None:
    found = {table: Counter(marks_in(load(server, table))) for table in ALL_TABLES}
    for mark, is_acknowledged in outcomes.items():
        counts = [found[table].pop(mark.name, 0) for table in mark.tables]
        # Without an answer a commit may be missing, but not from only some of its tables.
        if is_acknowledged or any(counts):
            expect(f"how often each table has {mark}", [1] * len(counts), counts)
    expect("marks that nobody sent", [], [name for rest in found.values() for name in rest])


def restart(postgres: Postgres, server: Server) -> None:
    before = marks_in(load(server, "own0"))
    postgres.stop()
    postgres.start()
    expect("acknowledged", True, Writer([server]).commit(Mark("mark_restarted", "column", ("own0",))))

    postgres.stop()
    try:
        status, reply = call(server, f"{TABLES}/own0")
    finally:
        postgres.start()
    expect(f"a failure of the server's, in {reply}", 5, status // 100)
    expect("the password is shown", False, postgres.password in f"{reply}{server.log.read_text()}")
    expect("the marks", sorted([*before, "mark_restarted"]), sorted(marks_in(load(server, "own0"))))
