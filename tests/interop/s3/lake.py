"""nunatak, with a warehouse on S3."""

import json
import os
import subprocess
from collections.abc import Sequence

from ..answers import CheckError, Json, expect, from_json
from ..lab import Lab
from ..services.seaweedfs import SeaweedFs
from ..sql_engines import SECONDS_PER_STATEMENT


class Lake:
    """Has the bucket's folder `name` to itself, with the warehouse inside it."""

    def __init__(self, lab: Lab, server: SeaweedFs, name: str, warehouse: str = "warehouse") -> None:
        self.lab = lab
        self.server = server
        self.name = name
        self.root = f"s3://{server.bucket}/{name}"
        self.warehouse = f"{self.root}/{warehouse}"
        self.catalog = lab.folder / "s3" / name / "catalog.db"
        self.catalog.parent.mkdir(parents=True)

    def start(self, statements: Sequence[str], **settings: str) -> subprocess.Popen[str]:
        command = [
            str(self.lab.binary),
            "sql",
            "--format",
            "json",
            "--keep-going",
            "-c",
            ";\n".join(statements),
        ]
        command += ["--warehouse", self.warehouse, "--catalog", f"sqlite:{self.catalog}"]
        environment = os.environ | self.server.environment | settings
        return subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8"
        )

    def replies(self, statements: Sequence[str], **settings: str) -> list[Json]:
        with self.start(statements, **settings) as process:
            try:
                output, errors = process.communicate(timeout=SECONDS_PER_STATEMENT)
            finally:
                process.kill()
        replies = [json.loads(line) for line in output.split("\n") if line]
        if len(replies) != len(statements):
            raise CheckError(f"{statements}\nnunatak exited with {process.returncode}: {output}{errors}")
        return replies

    def run(self, *statements: str, **settings: str) -> list[list[Json]]:
        """The rows of the last statement. All must succeed."""
        *_, last = map(from_json, statements, self.replies(statements, **settings))
        return last.rows

    def gives(self, statement: str, rows: list[list[Json]]) -> None:
        expect(statement, rows, self.run(statement))

    def refuses(self, statement: str, error_class: str, *words: str, **settings: str) -> str:
        """The error, which must be of this class and hold these words."""
        (reply,) = self.replies([statement], **settings)
        text = json.dumps(reply, ensure_ascii=False)
        if reply.get("error", {}).get("class") != error_class or not all(word in text for word in words):
            raise CheckError(f"{statement}\n  want {error_class} with {words}\n  got  {text}")
        return text

    def put(self, key: str, content: bytes) -> str:
        return self.server.put(f"{self.name}/{key}", content)

    def get(self, key: str) -> bytes:
        return self.server.get(f"{self.name}/{key}")

    def objects(self) -> list[str]:
        return self.server.objects(self.name)

    def uploads(self) -> list[str]:
        return [key for key in self.server.unfinished_uploads() if self.name in key]


def noise(rows: int) -> str:
    """A query with an `id`, and about 64 bytes for each row that no compression saves."""
    return f"SELECT id, unhex(sha2(CAST(id AS STRING), 512)) AS noise FROM range({rows})"
