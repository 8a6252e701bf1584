"""The recorded cases, each in an empty catalog."""

import json
import runpy
from pathlib import Path
from typing import Any

from ..answers import CheckError
from .client import Client

CASES = Path(__file__).resolve().parents[2] / "cases"
agrees = runpy.run_path(str(CASES / "replay.py"))["agrees"]
# Every how many cases one is taken.
STRIDES = {"drift": 1, "views-beyond-spark": 1, "views": 20}


OUT_OF_REACH = {
    "readd-former-partition-source": "Iceberg Java refuses a column named like an earlier partition field",
    "freeze-an-evolved-view": "a view on a foreign catalog stores no schema that it adopts",
}


def sample() -> list[dict[str, Any]]:
    cases = []
    for name, stride in STRIDES.items():
        lines = [line for line in (CASES / f"{name}.jsonl").read_text("utf-8").split("\n") if line]
        cases += [json.loads(line) for line in lines[::stride]]
    return cases


def replay(client: Client, case: dict[str, Any]) -> None:
    """DESCRIBE gives a view's stored schema, and over REST the server decides when that changes."""
    steps = case["steps"]
    may_adopt = any("EVOLUTION" in step["sql"].upper() for step in steps)
    _, *answers = client.answers("CREATE NAMESPACE IF NOT EXISTS default", *(step["sql"] for step in steps))
    for step, answer in zip(steps, answers, strict=True):
        shows_adoption = may_adopt and step["sql"].startswith("DESCRIBE") and "error" not in answer
        if not shows_adoption and not agrees(step, answer):
            raise CheckError(f"want {json.dumps(step)}\ngot  {json.dumps(answer)}")
