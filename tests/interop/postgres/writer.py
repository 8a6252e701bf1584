"""A client of the REST catalog that commits marks, and goes to the next server when one fails."""

import http.client
import json
import random
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ..answers import CheckError
from ..services.server import Server

Json = dict[str, Any]
TABLES = "/v1/namespaces/db/tables"
KINDS = ("property", "snapshot", "column")
MAX_TRIES = 1000


class NoAnswerError(Exception):
    """The server is gone, so a commit may or may not have landed."""


@dataclass(frozen=True)
class Mark:
    """A change that can be found again by its name: a property, a snapshot or a column, in each table."""

    name: str
    kind: str
    tables: tuple[str, ...]


def call(server: Server, path: str, body: Json | None = None) -> tuple[int, Json]:
    headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "application/json"}
    try:
        with closing(http.client.HTTPConnection(urlsplit(server.uri).netloc, timeout=120)) as connection:
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
            response = connection.getresponse()
            return response.status, json.loads(response.read() or "{}")
    except (OSError, http.client.HTTPException) as error:
        raise NoAnswerError from error


def succeed(server: Server, path: str, body: Json | None = None) -> Json:
    status, reply = call(server, path, body)
    if status != 200:
        raise CheckError(f"{path} gave {status}: {reply}")
    return reply


def load(server: Server, table: str) -> Json:
    return succeed(server, f"{TABLES}/{table}")["metadata"]


def current_fields(metadata: Json) -> list[Json]:
    return next(it for it in metadata["schemas"] if it["schema-id"] == metadata["current-schema-id"])[
        "fields"
    ]


def marks_in(metadata: Json) -> list[str]:
    """Only the current schema and the ancestors of `main` count."""
    marks = [key for key in metadata.get("properties", {}) if key.startswith("mark")]
    marks += [field["name"] for field in current_fields(metadata) if field["name"].startswith("mark")]
    snapshots = {it["snapshot-id"]: it for it in metadata.get("snapshots", [])}
    snapshot = snapshots.get(metadata.get("current-snapshot-id"))
    while snapshot:
        marks.append(snapshot["summary"]["mark"])
        snapshot = snapshots.get(snapshot.get("parent-snapshot-id"))
    return marks


def add_snapshot(mark: Mark, metadata: Json) -> tuple[list[Json], list[Json]]:
    parent = metadata.get("refs", {}).get("main", {}).get("snapshot-id")
    snapshot_id = random.getrandbits(62)
    snapshot = {
        "snapshot-id": snapshot_id,
        **({"parent-snapshot-id": parent} if parent else {}),
        "sequence-number": metadata["last-sequence-number"] + 1,
        "timestamp-ms": time.time_ns() // 10**6,
        "manifest-list": f"{metadata['location']}/metadata/snap-{snapshot_id}.avro",
        "summary": {"operation": "append", "mark": mark.name},
    }
    return [{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": parent}], [
        {"action": "add-snapshot", "snapshot": snapshot},
        {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": snapshot_id},
    ]


def add_column(mark: Mark, metadata: Json) -> tuple[list[Json], list[Json]]:
    last_id, schema_id = metadata["last-column-id"], metadata["current-schema-id"]
    column = {"id": last_id + 1, "name": mark.name, "type": "int", "required": False}
    schema = {"type": "struct", "schema-id": schema_id + 1, "fields": [*current_fields(metadata), column]}
    return [
        {"type": "assert-current-schema-id", "current-schema-id": schema_id},
        {"type": "assert-last-assigned-field-id", "last-assigned-field-id": last_id},
    ], [{"action": "add-schema", "schema": schema}, {"action": "set-current-schema", "schema-id": -1}]


def add_property(mark: Mark, _: Json) -> tuple[list[Json], list[Json]]:
    return [], [{"action": "set-properties", "updates": {mark.name: "1"}}]


def change_for(mark: Mark, table: str, metadata: Json) -> Json:
    add = {"property": add_property, "snapshot": add_snapshot, "column": add_column}[mark.kind]
    requirements, updates = add(mark, metadata)
    return {
        "identifier": {"namespace": ["db"], "name": table},
        "requirements": [{"type": "assert-table-uuid", "uuid": metadata["table-uuid"]}, *requirements],
        "updates": updates,
    }


class Writer:
    def __init__(self, servers: Sequence[Server]) -> None:
        self.servers = list(servers)

    def commit(self, mark: Mark) -> bool:
        """Says whether the commit was acknowledged. One without an answer is never sent again."""
        for tries in range(MAX_TRIES):
            server, is_sent = self.servers[0], False
            try:
                changes = [change_for(mark, table, load(server, table)) for table in mark.tables]
                is_sent = True
                if len(changes) == 1:
                    status, reply = call(server, f"{TABLES}/{mark.tables[0]}", changes[0])
                else:
                    status, reply = call(server, "/v1/transactions/commit", {"table-changes": changes})
            except NoAnswerError:
                if len(self.servers) == 1:
                    raise
                self.servers.pop(0)
                if is_sent:
                    return False
                continue
            if status in (200, 204):
                return True
            if status != 409:
                raise CheckError(f"{mark} gave {status}: {reply}")
            time.sleep(random.uniform(0, 0.02 * min(tries + 1, 10)))
        raise CheckError(f"{mark} met a conflict {MAX_TRIES} times")
