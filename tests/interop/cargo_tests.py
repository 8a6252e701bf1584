"""Runs the Rust tests that need a real server, which `cargo test` ignores."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from .answers import CheckError

ROOT = Path(__file__).resolve().parents[2]


def run_ignored(target: str, pattern: str, environment: Mapping[str, str]) -> None:
    """Fails unless some tests of `target` have `pattern` in their names, and all of those pass."""
    command = ["cargo", "test", "--workspace", "--locked", "--test", target, "--", "--ignored", pattern]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | dict(environment), capture_output=True, text=True
    )
    if done.returncode != 0 or not re.search(r"test result: ok\. [1-9]", done.stdout):
        raise CheckError(f"{' '.join(command)}\n{done.stdout[-6000:]}\n{done.stderr[-2000:]}")
