"""Writers that race, and writers that are overtaken at the worst moment."""

import http.client
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from .client import Client, expect

WRITERS = 4
ROUNDS = 4


@contextmanager
def overtaken(client: Client, *statements: str) -> Iterator[Client]:
    """A client whose first commit is held back on its way until another has run the statements."""
    server, pending = urlsplit(client.uri), [statements]
    failures: list[object] = []

    class Relay(BaseHTTPRequestHandler):
        def relay(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if b'"updates"' in body and pending:
                failures.extend(answer for answer in client.answers(*pending.pop()) if "error" in answer)
            connection = http.client.HTTPConnection(server.netloc)
            connection.request(self.command, self.path, body, dict(self.headers))
            response = connection.getresponse()
            answer = response.read()
            connection.close()
            self.send_response_only(response.status)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        do_GET = do_POST = do_DELETE = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.02]).start()
        try:
            yield replace(client, uri=f"http://127.0.0.1:{relay.server_port}{server.path}")
        finally:
            relay.shutdown()
    expect("the other writer's statements left, and their errors", ([], []), (pending, failures))


def many_writers(client: Client) -> None:
    client.play("CREATE NAMESPACE m", "CREATE TABLE m.t AS SELECT -1 AS id, 0 AS n")

    def write(writer: int) -> None:
        inserts = [f"INSERT INTO m.t (id) VALUES ({writer * ROUNDS + turn})" for turn in range(ROUNDS)]
        add = f"ALTER TABLE m.t ADD COLUMN c{writer} INT DEFAULT {writer}"
        client.play(add, *inserts, "UPDATE m.t SET n = n + 1 WHERE id = -1")

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write, range(WRITERS)))
    added = ", ".join(f"c{writer}" for writer in range(WRITERS))
    client.play(
        ("SELECT id FROM m.t ORDER BY id", [[number] for number in range(-1, WRITERS * ROUNDS)]),
        (f"SELECT n, {added} FROM m.t WHERE id = -1", [[WRITERS, *range(WRITERS)]]),
    )


def table_with_a_branch(client: Client, namespace: str) -> str:
    name = f"{namespace}.t"
    create = f"CREATE TABLE {name} AS SELECT 1 AS a"
    client.play(f"CREATE NAMESPACE {namespace}", create, f"ALTER TABLE {name} CREATE BRANCH side")
    return name


def append_beside_another_branch(client: Client) -> None:
    t = table_with_a_branch(client, "beside")
    with overtaken(client, f"INSERT INTO {t}.branch_side VALUES (2)") as late:
        late.play(f"INSERT INTO {t} VALUES (3)", (f"SELECT a FROM {t} ORDER BY a", [[1], [3]]))
    new_branch = f"ALTER TABLE {t} CREATE BRANCH new", f"INSERT INTO {t}.branch_new VALUES (4)"
    with overtaken(client, *new_branch) as late:
        late.play(f"INSERT INTO {t} VALUES (5)", (f"SELECT a FROM {t} ORDER BY a", [[1], [3], [5]]))


def not_null_against_a_null_on_a_branch(client: Client) -> None:
    t = table_with_a_branch(client, "nulls")
    with overtaken(client, f"INSERT INTO {t}.branch_side VALUES (NULL)") as late:
        late.play((f"ALTER TABLE {t} ALTER COLUMN a SET NOT NULL", "NOT_NULL_ASSERT_VIOLATION"))


def append_to_a_name_used_again(client: Client) -> None:
    t = table_with_a_branch(client, "reused")
    with overtaken(client, f"DROP TABLE {t}", f"CREATE TABLE {t} (a INT)") as late:
        late.play((f"INSERT INTO {t} VALUES (2)", "COMMIT_CONFLICT"), (f"SELECT * FROM {t}", []))


def create_against_create(client: Client) -> None:
    client.play("CREATE NAMESPACE twins")
    with overtaken(client, "CREATE TABLE twins.t AS SELECT 1 AS a") as late:
        late.play(
            ("CREATE TABLE twins.t AS SELECT 2 AS a", "TABLE_OR_VIEW_ALREADY_EXISTS"),
            ("SELECT * FROM twins.t", [[1]]),
        )


def expiry_against_a_new_branch(client: Client) -> None:
    client.play("CREATE NAMESPACE old", "CREATE TABLE old.t AS SELECT 1 AS a")
    [[first]] = client.rows("SELECT snapshot_id FROM old.t.snapshots")
    client.play("INSERT OVERWRITE old.t VALUES (2)")
    branch = f"ALTER TABLE old.t CREATE BRANCH back AS OF VERSION {first}"
    with overtaken(client, branch, "INSERT INTO old.t.branch_back VALUES (3)") as late:
        late.play(
            ("CALL system.expire_snapshots('old.t', TIMESTAMP '2999-01-01')", "COMMIT_CONFLICT"),
            ("SELECT * FROM old.t VERSION AS OF 'back' ORDER BY a", [[1], [3]]),
        )


RACES: list[Callable[[Client], None]] = [
    many_writers,
    append_beside_another_branch,
    not_null_against_a_null_on_a_branch,
    append_to_a_name_used_again,
    create_against_create,
    expiry_against_a_new_branch,
]
