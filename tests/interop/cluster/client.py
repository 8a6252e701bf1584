"""`nunatak sql`, with a cluster or without."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..answers import CheckError, Json, from_json

SECONDS_PER_SCRIPT = 600
# An executor logs each task only at this level.
LOG_TASKS = {"NUNATAK_LOG": "debug"}


class Client:
    def __init__(self, binary: Path, environment: Mapping[str, str]) -> None:
        self.binary = binary
        self.environment = dict(environment)

    def with_settings(self, environment: Mapping[str, str]) -> "Client":
        return Client(self.binary, self.environment | dict(environment))

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        command, pipe = [str(self.binary), "sql", *arguments], subprocess.PIPE
        environment = os.environ | self.environment
        return subprocess.Popen(
            command, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8"
        )

    def replies(self, statements: Sequence[str]) -> list[Json]:
        """One for each statement. None may fall back to the client's process."""
        with self.start("--format", "json", "--keep-going") as process:
            try:
                output, errors = process.communicate(
                    "".join(f"{it};\n" for it in statements), SECONDS_PER_SCRIPT
                )
            finally:
                process.kill()
        replies = [json.loads(line) for line in output.split("\n") if line]
        if len(replies) != len(statements) or "not on the cluster" in output + errors:
            raise CheckError(f"nunatak exited with {process.returncode}: {errors[-2000:]}{output[-500:]}")
        return replies

    def rows(self, *statements: str) -> list[list[Json]]:
        """Those of the last statement. All must succeed."""
        *_, last = map(from_json, statements, self.replies(statements))
        return last.rows
