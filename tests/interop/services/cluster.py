"""`nunatak scheduler` and its executors, each in a process of its own."""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from .server import Daemon

SECONDS_TO_WAIT = 120


def wait_until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + SECONDS_TO_WAIT
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting until {what}.")
        time.sleep(0.01)


class Cluster:
    """Has an executor for each number of slots, on free ports. Only executors get `environment`."""

    def __init__(
        self, binary: Path, folder: Path, slots: Sequence[int], environment: Mapping[str, str] | None = None
    ) -> None:
        self.binary = binary
        self.folder = folder
        self.slots = slots
        self.token = {"NUNATAK_CLUSTER_TOKEN": secrets.token_hex(16)}
        self.environment = dict(environment or {})
        self.executors: list[Daemon] = []

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._processes = ExitStack()
        try:
            command = [str(self.binary), "scheduler", "--listen", "127.0.0.1:0"]
            scheduler = Daemon(command, self.folder / "scheduler.log", self.token)
            self.scheduler = self._processes.enter_context(scheduler)
            self.address = str(scheduler.listening["scheduler"])
            for slots in self.slots:
                self.add_executor(slots)
        except BaseException:
            self._processes.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._processes.close()

    @property
    def client_environment(self) -> dict[str, str]:
        return self.token | {"NUNATAK_CLUSTER": self.address}

    def add_executor(self, slots: int) -> Daemon:
        command = [str(self.binary), "executor", "--scheduler", self.address, "--slots", str(slots)]
        command += ["--work-dir", str(self.folder / "work")]
        log = self.folder / f"executor-{len(self.executors)}.log"
        executor = self._processes.enter_context(Daemon(command, log, self.token | self.environment))
        wait_until("an executor joined", lambda: executor.events("joined"))
        self.executors.append(executor)
        return executor
