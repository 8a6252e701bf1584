"""nunatak and Spark, each in a process of its own."""

import json
import os
import select
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

from .answers import Answer, CheckError, from_json
from .sql_text import Filter, literal

SECONDS_PER_STATEMENT = 300


class SqlEngine(ABC):
    name: str

    @abstractmethod
    def sql(self, text: str) -> Answer:
        """Runs one statement, and raises `CheckError` if it fails."""

    def read(self, table: str, where: Filter | None = None, snapshot: int | None = None) -> Answer:
        version = f" VERSION AS OF {snapshot}" if snapshot else ""
        return self.sql(f"SELECT * FROM {table}{version}" + (f" WHERE {where}" if where else ""))

    def add_with_default(self, table: str, path: str, default: int | str, required: bool) -> None:
        kind = ("INT" if isinstance(default, int) else "STRING") + (" NOT NULL" if required else "")
        self.sql(f"ALTER TABLE {table} ADD COLUMN {path} {kind} DEFAULT {literal(default)}")

    def set_default(self, table: str, path: str, default: int | str) -> None:
        self.sql(f"ALTER TABLE {table} ALTER COLUMN {path} SET DEFAULT {literal(default)}")


class Nunatak(SqlEngine):
    name = "nunatak"

    def __init__(self, binary: Path, warehouse: Path | str, *options: str) -> None:
        self.command = [str(binary), "sql", "--warehouse", str(warehouse), "--format", "json", *options]

    def sql(self, text: str) -> Answer:
        done = subprocess.run(
            self.command, input=text, capture_output=True, encoding="utf-8", timeout=SECONDS_PER_STATEMENT
        )
        if not done.stdout:
            raise CheckError(f"{text}\nnunatak exited with {done.returncode}: {done.stderr}")
        return from_json(f"nunatak: {text}", json.loads(done.stdout))


class SparkProcess:
    """Runs `spark_worker` from the first request to the end of a `with` block."""

    def __init__(self, peers: Path, peer: str, folder: Path) -> None:
        self.command = [str(peers / peer / "bin/python"), "-m", "interop.spark_worker", peer]
        self.folder = folder
        self.log = folder / f"{peer}.log"
        self.process: subprocess.Popen[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process:
            try:
                self.process.communicate(timeout=30)
            except subprocess.TimeoutExpired:
                self.process.kill()

    def start(self) -> subprocess.Popen[str]:
        # The run is short and the tables are small, so the optimising compiler would cost more than it saves.
        options = f"-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.io.tmpdir={self.folder}"
        environment = os.environ | {"SPARK_SUBMIT_OPTS": options, "PYSPARK_PYTHON": self.command[0]}
        pipe = subprocess.PIPE
        with self.log.open("w") as log:
            return subprocess.Popen(
                self.command, stdin=pipe, stdout=pipe, stderr=log, text=True, env=environment, cwd=self.folder
            )

    def ask(
        self, action: str, *arguments: Any, warehouse: str | None = None, rest: dict[str, str] | None = None
    ) -> Answer:
        """The catalog is that of a `warehouse`'s `catalog.db`, or a REST catalog with the options `rest`."""
        process = self.process = self.process or self.start()
        assert process.stdin and process.stdout
        request = {"action": action, "arguments": arguments, "warehouse": warehouse, "rest": rest}
        print(json.dumps(request), file=process.stdin, flush=True)
        ready, _, _ = select.select([process.stdout], [], [], SECONDS_PER_STATEMENT)
        if not ready or not (line := process.stdout.readline()):
            process.kill()
            raise CheckError(f"Spark gave no answer. Its log ends:\n{self.log.read_text()[-2000:]}")
        return from_json(f"Spark: {' '.join(map(str, arguments))}", json.loads(line))


class Spark(SqlEngine):
    """Spark 3.5 with Iceberg's JDBC catalog on a warehouse's `catalog.db`."""

    name = "Spark"

    def __init__(self, process: SparkProcess, warehouse: Path) -> None:
        self.process = process
        self.warehouse = str(warehouse)

    def ask(self, action: str, *arguments: Any) -> Answer:
        return self.process.ask(action, *arguments, warehouse=self.warehouse)

    def sql(self, text: str) -> Answer:
        return self.ask("sql", text)

    def add_with_default(self, table: str, path: str, default: int | str, required: bool) -> None:
        self.ask("add_with_default", table, path, default, required)

    def set_default(self, table: str, path: str, default: int | str) -> None:
        self.ask("set_default", table, path, default)


class RestSpark(Spark):
    """Spark 3.5 on a REST catalog, which it calls `lake`. `options` has `uri`, `token` and the like."""

    def __init__(self, process: SparkProcess, options: dict[str, str]) -> None:
        self.process = process
        self.options = options

    def ask(self, action: str, *arguments: Any) -> Answer:
        return self.process.ask(action, *arguments, rest=self.options)
