"""A PostgreSQL server of the system's own programs, with an empty cluster."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from .ports import reserved_port

SECONDS_TO_START = 60
SECONDS_TO_STOP = 60
USER = "nunatak"

# SCRAM is slow in a debug build, so only the roles that tests add use it.
ACCESS = f"""
host all {USER} 127.0.0.1/32 password
host all all 127.0.0.1/32 scram-sha-256
"""


def find_programs() -> Path:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda it: float(it.parts[-3]))
    if initdb := debian[-1] if debian else shutil.which("initdb"):
        return Path(initdb).resolve().parent
    raise RuntimeError("PostgreSQL is missing: install Debian's `postgresql`, or put `initdb` on the PATH")


class Postgres:
    """Listens on a free port of 127.0.0.1, and logs to `folder`. With `tls`, it shows `certificate`."""

    def __init__(self, folder: Path, tls: bool = False) -> None:
        self.log = folder / f"postgres-{secrets.token_hex(4)}.log"
        self.tls = tls
        self.password = secrets.token_hex(16)
        self.programs = find_programs()
        # The server refuses to run as root.
        self.owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    def __enter__(self) -> Self:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            # Another user may be unable to reach our folder.
            parent = "/tmp" if self.owner else self.log.parent
            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="nunatak-postgres.", dir=parent))
            self.home = Path(home).resolve()
            self.certificate = self.home / "data/server.crt"
            self._make_cluster()
            self.port = stack.enter_context(reserved_port())
            self.start()
            stack.callback(self.stop)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def uri(self, database: str) -> str:
        """The superuser's URI for a database."""
        return f"postgres://{USER}:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """Makes an empty database, and gives its URI."""
        name = f"lake_{secrets.token_hex(4)}"
        self.sql(self.uri("postgres"), f"CREATE DATABASE {name}")
        return self.uri(name)

    def sql(self, uri: str, statement: str) -> str:
        """What `psql` prints: a line for each row, with `|` between values."""
        return self._run(self.programs / "psql", "-XAtq", "-d", uri, "-c", statement).strip()

    def start(self) -> None:
        """Also starts the server again after `stop`, on the same port."""
        if not self._try_to_start():
            raise RuntimeError(f"PostgreSQL did not start:\n{self.log.read_text()[-2000:]}")

    def stop(self) -> None:
        """Ends every session, and shuts the server down."""
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()

    def _make_cluster(self) -> None:
        (self.home / "password").write_text(self.password)
        if self.owner:
            for path in (self.home, self.home / "password"):
                os.chown(path, self.owner.pw_uid, self.owner.pw_gid)
        options = ["--auth=password", "--pwfile=password", "--encoding=UTF8", "--locale=C", "--no-sync"]
        self._run(self.programs / "initdb", "-D", "data", "-U", USER, *options)
        (self.home / "data/pg_hba.conf").write_text(ACCESS)
        if self.tls:
            self._run(
                *("openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=postgres"),
                *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
                *("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"),
                *("-keyout", "data/server.key", "-out", self.certificate),
            )

    def _try_to_start(self) -> bool:
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            "ssl": self.tls,
        }
        command = [str(self.programs / "postgres"), "-D", "data"]
        command += [f"--{name}={value}" for name, value in settings.items()]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._as_owner())
        deadline = time.monotonic() + SECONDS_TO_START
        while not self._is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                return False
            time.sleep(0.02)
        return True

    def _is_ready(self) -> bool:
        try:
            return "ready" in (self.home / "data/postmaster.pid").read_text().split()
        except FileNotFoundError:
            return False

    def _run(self, *command: str | Path) -> str:
        done = subprocess.run(command, capture_output=True, text=True, **self._as_owner())
        if done.returncode != 0:
            raise RuntimeError(f"{command[0]} failed:\n{done.stderr}")
        return str(done.stdout)

    def _as_owner(self) -> dict[str, Any]:
        """Arguments for a process that runs as the cluster's owner, without the caller's PG* settings."""
        arguments: dict[str, Any] = {"cwd": self.home, "env": {"PATH": os.environ["PATH"], "LC_ALL": "C"}}
        if self.owner:
            arguments |= {"user": self.owner.pw_uid, "group": self.owner.pw_gid, "extra_groups": []}
        return arguments
