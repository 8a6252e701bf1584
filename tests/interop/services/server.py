"""`nunatak serve` in a process of its own."""

import json
import os
import secrets
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

SECONDS_TO_START = 60
SECONDS_TO_STOP = 60


class Daemon:
    """A command of nunatak's that listens until it is stopped, and logs in JSON."""

    def __init__(self, command: list[str], log: Path, environment: Mapping[str, str]) -> None:
        self.command = command
        self.log = log
        self.environment = os.environ | dict(environment)

    def __enter__(self) -> Self:
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stderr=log, env=self.environment)
        deadline = time.monotonic() + SECONDS_TO_START
        while not (listening := self.events("listening")):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"nunatak {self.command[1]} did not start:\n{self.log.read_text()}")
            time.sleep(0.02)
        self.listening = listening[0]
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        try:
            self.process.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def events(self, message: str) -> list[dict[str, Any]]:
        lines = self.log.read_text().split("\n")[:-1]
        events = (json.loads(line) for line in lines if line.startswith("{"))
        return [event for event in events if event.get("message") == message]


class Server(Daemon):
    """Serves a warehouse on a free port. `options` are further arguments, such as `--catalog`."""

    def __init__(
        self,
        binary: Path,
        warehouse: Path | str,
        log: Path,
        *options: str,
        token: str | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.token = token or secrets.token_hex(16)
        self.read_only_token = secrets.token_hex(16)
        tokens = {"NUNATAK_TOKEN": self.token, "NUNATAK_READ_ONLY_TOKEN": self.read_only_token}
        command = [str(binary), "serve", "--listen", "127.0.0.1:0", "--warehouse", str(warehouse), *options]
        super().__init__(command, log, tokens | dict(environment or {}))

    @property
    def uri(self) -> str:
        return str(self.listening["rest"])
