"""Connecting, and what the stories expect."""

import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from adbc_driver_flightsql import dbapi

from ..answers import CheckError
from ..services.server import Server

SECONDS_TO_SETTLE = 120


def connect(server: Server, token: str | None = None, uri: str | None = None) -> Any:
    header = {"adbc.flight.sql.authorization_header": f"Bearer {token or server.token}"}
    return dbapi.connect(uri or server.listening["flight"], header, autocommit=True)


@contextmanager
def cursor_on(server: Server, token: str | None = None) -> Iterator[Any]:
    with connect(server, token) as db, db.cursor() as cursor:
        yield cursor


def expect(got: object, wanted: object) -> None:
    if got != wanted:
        raise CheckError(f"wanted {wanted!r}\n   got {got!r}")


@contextmanager
def fails(text: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if text not in str(error):
            raise
    else:
        raise CheckError(f"wanted an error with {text}")


def wait_for_statements(server: Server, count: int) -> None:
    request = urllib.request.Request(
        f"{server.uri}/metrics", headers={"Authorization": f"Bearer {server.token}"}
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + SECONDS_TO_SETTLE
    while time.monotonic() < deadline:
        with opener.open(request) as reply:
            if f"nunatak_flight_statements {count}" in reply.read().decode().splitlines():
                return
        time.sleep(0.02)
    raise CheckError(f"the server never ran {count} statements")
