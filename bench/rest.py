"""A lean client of the REST catalog. Requests are made ready beforehand, so that the server is timed."""

import http.client
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from interop.services.server import Server

from .measure import BenchError

Json = dict[str, Any]
NAMESPACE = "/v1/namespaces/db"
COLUMNS = 10
# A table's metadata grows with each commit, so a table takes only this many.
COMMITS_PER_TABLE = 20


@dataclass(frozen=True)
class Request:
    path: str
    # A request with a body is a POST.
    body: bytes | None = None


def post(path: str, body: Json) -> Request:
    return Request(path, json.dumps(body).encode())


def schema(columns: int, schema_id: int = 0) -> Json:
    fields = [{"id": n, "name": f"c{n}", "type": "long", "required": False} for n in range(1, columns + 1)]
    return {"type": "struct", "schema-id": schema_id, "fields": fields}


@dataclass(frozen=True)
class Table:
    name: str
    uuid: str
    location: str

    @property
    def path(self) -> str:
        return f"{NAMESPACE}/tables/{self.name}"

    def commit(self, requirement: Json, updates: list[Json]) -> Request:
        requirements = [{"type": "assert-table-uuid", "uuid": self.uuid}, requirement]
        return post(self.path, {"requirements": requirements, "updates": updates})

    def appends(self) -> Iterator[Request]:
        """The commits alone. A writer's data files and manifests don't pass through a catalog."""
        for n in range(1, COMMITS_PER_TABLE + 1):
            snapshot = {
                "snapshot-id": n,
                **({"parent-snapshot-id": n - 1} if n > 1 else {}),
                "sequence-number": n,
                "timestamp-ms": time.time_ns() // 10**6,
                "manifest-list": f"{self.location}/metadata/snap-{n}.avro",
                "summary": {"operation": "append", "added-data-files": "1", "added-records": "1000"},
                "schema-id": 0,
            }
            yield self.commit(
                {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": n - 1 or None},
                [
                    {"action": "add-snapshot", "snapshot": snapshot},
                    {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": n},
                ],
            )

    def new_columns(self, current: bool = True) -> Iterator[Request]:
        """Each adds a schema with one more column. Unless that becomes `current`, the guard has no work."""
        for n in range(1, COMMITS_PER_TABLE + 1):
            yield self.commit(
                {"type": "assert-last-assigned-field-id", "last-assigned-field-id": COLUMNS + n - 1},
                [
                    {"action": "add-schema", "schema": schema(COLUMNS + n, n)},
                    *([{"action": "set-current-schema", "schema-id": -1}] if current else []),
                ],
            )


class Client:
    """One connection, which is kept alive."""

    def __init__(self, server: Server) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(server.uri).netloc, timeout=60)
        self.headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "application/json"}

    def close(self) -> None:
        self.connection.close()

    def send(self, request: Request, status: int = 200) -> bytes:
        method = "POST" if request.body else "GET"
        try:
            self.connection.request(method, request.path, request.body, self.headers)
            response = self.connection.getresponse()
            body = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise BenchError(f"{method} {request.path} got no answer: {error}") from error
        if response.status != status:
            raise BenchError(
                f"{method} {request.path} gave {response.status}, not {status}.\n{body[:2000]!r}"
            )
        return body

    def seconds(self, request: Request) -> float:
        start = time.perf_counter()
        self.send(request)
        return time.perf_counter() - start

    def create_namespace(self) -> None:
        self.send(post("/v1/namespaces", {"namespace": ["db"], "properties": {"nunatak.guard": "enforce"}}))

    def create_table(self, name: str) -> Table:
        reply = self.send(post(f"{NAMESPACE}/tables", {"name": name, "schema": schema(COLUMNS)}))
        metadata = json.loads(reply)["metadata"]
        return Table(name, metadata["table-uuid"], metadata["location"])

    def create_view(self, name: str, table: Table, mode: str = "COMPENSATION") -> Request:
        """Gives the request that loads it."""
        sql = f"SELECT c1, c2 FROM {table.name} WHERE c3 > 0"
        version = {
            "version-id": 1,
            "timestamp-ms": time.time_ns() // 10**6,
            "schema-id": 0,
            "summary": {},
            "representations": [{"type": "sql", "dialect": "spark", "sql": sql}],
            "default-namespace": ["db"],
        }
        view = {"name": name, "schema": schema(2), "view-version": version}
        self.send(post(f"{NAMESPACE}/views", view | {"properties": {"spark.view-schema-mode": mode}}))
        return Request(f"{NAMESPACE}/views/{name}")
