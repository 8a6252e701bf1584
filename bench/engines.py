"""nunatak and its peers, each as a warm process or as a new one for each run."""

import json
import os
import re
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Self

from .measure import BenchError, Rows, Sample, Trial

Command = Sequence[str | Path]
WORKER = Path(__file__).with_name("worker.py")


def spark_string(text: object) -> str:
    return "'" + str(text).replace("\\", "\\\\").replace("'", "\\'") + "'"


def duckdb_string(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def iceberg_scan(metadata: Path) -> str:
    return f"iceberg_scan({duckdb_string(metadata)})"


def tail(log: IO[bytes]) -> str:
    log.seek(0)
    return log.read().decode(errors="replace")[-2000:]


def peak_bytes(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024


def last_rows(output: IO[bytes]) -> Rows:
    return json.loads(output.readlines()[-1])["rows"]


def new_process(
    command: Command, given: str = "", read: Callable[[IO[bytes]], Rows] = last_rows, status: int = 0
) -> Sample:
    """Times a process from its start to its end."""
    with (
        tempfile.TemporaryFile() as source,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as log,
    ):
        source.write(given.encode())
        source.seek(0)
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=source, stdout=output, stderr=log)
        # The child's peak starts from this process's, which is why no peer is imported here.
        _, ending, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(ending)
        if process.returncode != status:
            called = " ".join(map(str, command))
            raise BenchError(f"`{called}` exited with {process.returncode}.\n{tail(log) or tail(output)}")
        output.seek(0)
        return Sample(seconds, usage.ru_maxrss * 1024, read(output))


class Warm(ABC):
    """A process that answers each request with a line of JSON, until the end of a `with` block."""

    def __init__(self, name: str, command: Command) -> None:
        self.name = name
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the process
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self.log, text=True)
        self.working_pid = self.process.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.log.close()

    def exchange(self, request: str) -> str:
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):
            self.process.stdin.write(request + "\n")
            self.process.stdin.flush()
        if not (reply := self.process.stdout.readline()):
            raise BenchError(f"{self.name} ended without an answer.\n{request}\n{tail(self.log)}")
        return reply

    @abstractmethod
    def ask(self, statement: str) -> tuple[float, Rows]:
        """The seconds that a statement took, and its rows."""

    def run(self, *statements: str) -> Sample:
        """The time of all the statements, and the rows of the last."""
        # Starts the count of peak memory again, from what the process holds now.
        Path(f"/proc/{self.working_pid}/clear_refs").write_text("5")
        answers = [self.ask(statement) for statement in statements]
        return Sample(sum(seconds for seconds, _ in answers), peak_bytes(self.working_pid), answers[-1][1])

    def trial(self, *statements: str) -> Trial:
        return partial(self.run, *statements)


class WarmNunatak(Warm):
    def ask(self, statement: str) -> tuple[float, Rows]:
        start = time.perf_counter()
        line = self.exchange(f"{statement};")
        seconds = time.perf_counter() - start
        reply = json.loads(line)
        if "error" in reply:
            raise BenchError(f"nunatak: {reply['error']['message']}\n{statement}")
        return seconds, reply["rows"]


class WarmPeer(Warm):
    def ask(self, statement: str) -> tuple[float, Rows]:
        reply = json.loads(self.exchange(json.dumps(statement)))
        self.working_pid = reply["pid"]
        return reply["seconds"], reply["rows"]


class Nunatak:
    """The binary on one warehouse."""

    def __init__(self, binary: Path, warehouse: Path) -> None:
        self.binary = binary
        self.warehouse = warehouse

    def command(self, action: str, *arguments: str, output: str = "json") -> Command:
        return [self.binary, action, "--warehouse", self.warehouse, "--format", output, *arguments]

    def script(self, statements: Sequence[str]) -> Sample:
        return new_process(self.command("sql"), "".join(f"{statement};\n" for statement in statements))

    def cold(self, sql: str) -> Trial:
        return partial(new_process, self.command("sql", "-c", sql))

    def warm(self) -> Warm:
        return WarmNunatak("nunatak", self.command("sql"))


class Peer:
    """One of the engines of `worker.py`."""

    def __init__(self, name: str, python: Path, settings: dict[str, Any]) -> None:
        self.name = name
        self.command: Command = [python, "-P", WORKER, name, json.dumps(settings, default=str)]

    def cold(self, *requests: object) -> Trial:
        return partial(new_process, self.command, "".join(f"{json.dumps(it)}\n" for it in requests))

    def warm(self) -> Warm:
        return WarmPeer(self.name, self.command)
