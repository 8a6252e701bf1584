"""The binary as the client of a REST catalog."""

import json
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..answers import CheckError

SECONDS_PER_SCRIPT = 300


def expect(what: str, want: object, got: object) -> None:
    if want != got:
        raise CheckError(f"{what}\nwant {want}\ngot  {got}")


@dataclass(frozen=True)
class Client:
    binary: Path
    # The working folder, in which no warehouse may appear.
    folder: Path
    uri: str
    environment: Mapping[str, str] = field(default_factory=dict)
    warehouse: str | None = None

    def run(self, *arguments: str, text: str = "") -> subprocess.CompletedProcess[str]:
        warehouse = ["--warehouse", self.warehouse] if self.warehouse else []
        return subprocess.run(
            [str(self.binary), *arguments, "--catalog", self.uri, *warehouse],
            input=text,
            capture_output=True,
            encoding="utf-8",
            cwd=self.folder,
            env=os.environ | dict(self.environment),
            timeout=SECONDS_PER_SCRIPT,
        )

    def answers(self, *statements: str) -> list[dict[str, Any]]:
        script = "".join(f"{statement};\n" for statement in statements)
        done = self.run("sql", "--format", "json", "--keep-going", text=script)
        answers = [json.loads(line) for line in done.stdout.split("\n") if line]
        if len(answers) != len(statements):
            raise CheckError(f"{script}nunatak exited with {done.returncode}: {done.stdout}{done.stderr}")
        return answers

    def play(self, *steps: str | tuple[str, str | list[list[Any]]]) -> None:
        """Runs a script. A step may come with its rows, or with the class of the error that it must give."""
        pairs = [(step, None) if isinstance(step, str) else step for step in steps]
        for (sql, want), answer in zip(pairs, self.answers(*(sql for sql, _ in pairs)), strict=True):
            if "error" in answer:
                expect(f"{sql}\n{answer['error']['message']}", want, answer["error"]["class"])
            elif want is not None:
                expect(sql, want, answer.get("rows"))

    def rows(self, query: str) -> list[list[Any]]:
        [answer] = self.answers(query)
        expect(query, None, answer.get("error"))
        return list(answer["rows"])
