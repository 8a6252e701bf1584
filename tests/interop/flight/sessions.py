"""Connections: their state, their breaks, and their work."""

import contextlib
import socket
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from adbc_driver_flightsql import dbapi

from ..services.server import Server
from .client import connect, cursor_on, expect, fails, wait_for_statements

ENDLESS = "SELECT sum(id % 7) AS total FROM range(1000000000000000)"
SOME_ROWS_THEN_SILENCE = "SELECT id FROM range(1000000000000000) WHERE id % 100000000000000 < 100000"
WAITING_CLIENT = """
import os, sys
from adbc_driver_flightsql import dbapi
login = {"username": "any", "password": os.environ["NUNATAK_TOKEN"]}
dbapi.connect(sys.argv[1], login, autocommit=True).cursor().execute(sys.argv[2]).fetchall()
"""
RECONNECTIONS = 20


class Relay:
    """Passes connections on to the server, until they are cut."""

    def __init__(self, server: Server) -> None:
        self.port = urlsplit(server.listening["flight"]).port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.uri = f"grpc://127.0.0.1:{self.listener.getsockname()[1]}"
        self.sockets: list[socket.socket] = []
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                pair = (self.listener.accept()[0], socket.create_connection(("127.0.0.1", self.port)))
                self.sockets.extend(pair)
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self.copy, args=ends, daemon=True).start()

    @staticmethod
    def copy(source: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)

    def cut(self) -> None:
        ends, self.sockets = self.sockets, []
        for end in ends:
            with contextlib.suppress(OSError), end:
                end.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.cut()


def connections_share_no_state(server: Server) -> None:
    with warnings.catch_warnings(action="ignore"):
        db = connect(server)
        clone = db.adbc_clone()
    with db, clone, db.cursor() as first, cursor_on(server) as second:
        first.execute("SET TIME ZONE 'Asia/Tokyo'")
        first.execute("CREATE TEMPORARY VIEW mine AS SELECT 1 AS a")
        expect(db.execute("SELECT current_timezone(), a FROM mine").fetchall(), [("Asia/Tokyo", 1)])
        for other in (second, clone):
            expect(other.execute("SELECT current_timezone()").fetchall(), [("UTC",)])
            with fails("TABLE_OR_VIEW_NOT_FOUND"):
                other.execute("TABLE mine")


def a_session_outlives_a_break_in_the_network(server: Server) -> None:
    with contextlib.closing(Relay(server)) as relay, connect(server, uri=relay.uri) as db:
        db.execute("CREATE TEMPORARY VIEW kept AS SELECT 7 AS a").close()
        relay.cut()
        rows = None
        for _ in range(RECONNECTIONS):
            # A call that is on its way when the driver learns of the break fails.
            with contextlib.suppress(dbapi.OperationalError), db.cursor() as cursor:
                rows = cursor.execute("TABLE kept").fetchall()
                break
        expect(rows, [(7,)])


def a_cancelled_statement_stops(server: Server) -> None:
    with cursor_on(server) as cursor, ThreadPoolExecutor(1) as pool:

        def cancel(work: Callable[[], object]) -> None:
            running = pool.submit(work)
            wait_for_statements(server, 1)
            cursor.adbc_cancel()
            with fails("ancel"):
                running.result()
            wait_for_statements(server, 0)

        # The row proves that the fetch has begun. Before that, the server would hear of no cancellation.
        cursor.execute(SOME_ROWS_THEN_SILENCE).fetchone()
        cancel(cursor.fetchall)
        creation = f"CREATE TABLE never AS {ENDLESS}"
        cursor.adbc_prepare(creation)
        # Preparing counts as a statement, until just after its reply.
        wait_for_statements(server, 0)
        cancel(lambda: cursor.execute(creation))
        expect(cursor.execute("SHOW TABLES LIKE 'never'").fetchall(), [])


def a_client_that_is_killed_frees_its_work(server: Server) -> None:
    command = [sys.executable, "-c", WAITING_CLIENT, server.listening["flight"], ENDLESS]
    wait_for_statements(server, 0)
    with subprocess.Popen(command, env=server.environment) as client:
        try:
            wait_for_statements(server, 1)
        finally:
            client.kill()
    wait_for_statements(server, 0)


STORIES = [
    connections_share_no_state,
    a_session_outlives_a_break_in_the_network,
    a_cancelled_statement_stops,
    a_client_that_is_killed_frees_its_work,
]
