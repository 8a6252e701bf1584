#!/usr/bin/env python3
"""Measures how the time of `nunatak check` grows with dependent views and with unrelated ones.

Give it a release build. Ten times the unrelated views should take at most 1.5 times as long, and ten
times the dependents at most about ten times as long.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

CHANGE = "ALTER TABLE orders RENAME COLUMN total TO amount"
GROWTH = 10


def statements(dependents: int, unrelated: int) -> Iterator[str]:
    """Every fifth dependent reads the table, and the next four are stacked on it."""
    yield "CREATE TABLE orders (id BIGINT, total INT)"
    yield "CREATE TABLE visits (id BIGINT, total INT)"
    for number in range(dependents):
        source = f"dependent_{number - 1}" if number % 5 else "orders"
        yield f"CREATE VIEW dependent_{number} AS SELECT id, total FROM {source} WHERE total > {number}"
    for number in range(unrelated):
        yield f"CREATE VIEW unrelated_{number} AS SELECT id, total FROM visits WHERE total > {number}"


class Catalog:
    """A warehouse of its own, and the times that checks took on it."""

    def __init__(self, binary: Path, folder: Path, dependents: int, unrelated: int) -> None:
        self.binary = binary
        self.dependents = dependents
        self.unrelated = unrelated
        self.seconds: list[float] = []
        # The catalog is named, so that NUNATAK_CATALOG can't point the benchmark at a real one.
        folder.mkdir()
        self.options = ["--warehouse", str(folder), "--catalog", f"sqlite:{folder / 'catalog.db'}"]
        script = "".join(f"{statement};\n" for statement in statements(dependents, unrelated))
        self.run(["sql"], status=0, script=script)

    def run(self, arguments: list[str], status: int, script: str = "") -> str:
        command = [str(self.binary), *arguments, *self.options]
        done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
        if done.returncode != status:
            sys.exit(f"nunatak {arguments[0]} exited with {done.returncode}, not {status}:\n{done.stderr}")
        return done.stdout

    def check(self) -> float:
        """The seconds that one check takes. It must find each dependent broken."""
        start = time.perf_counter()
        output = self.run(["check", "--format", "json", "-c", CHANGE], status=1)
        seconds = time.perf_counter() - start
        broken = sum(finding["effect"] == "breaks" for finding in json.loads(output)["findings"])
        if broken != self.dependents:
            sys.exit(f"The check found {broken} broken views, not {self.dependents}.")
        return seconds


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the nunatak executable")
    parser.add_argument("--dependents", type=positive, default=50, help="in the smallest catalog")
    parser.add_argument("--unrelated", type=positive, default=500, help="in the smallest catalog")
    parser.add_argument("--runs", type=positive, default=11, help="timed checks of each catalog")
    args = parser.parse_args()
    if not args.binary.is_file():
        parser.error(f"there is no file {args.binary}")
    sizes = [
        (args.dependents, args.unrelated),
        (args.dependents, args.unrelated * GROWTH),
        (args.dependents * GROWTH, args.unrelated),
    ]
    with tempfile.TemporaryDirectory() as folder:
        catalogs = [
            Catalog(args.binary.resolve(), Path(folder, str(number)), *size)
            for number, size in enumerate(sizes)
        ]
        for catalog in catalogs:
            catalog.check()  # Warms the file cache.
        # The catalogs take turns, so that a busy moment slows them all alike.
        for _ in range(args.runs):
            for catalog in catalogs:
                catalog.seconds.append(catalog.check())
    print("dependents  unrelated  median ms  ratio")
    for catalog in catalogs:
        median = statistics.median(catalog.seconds)
        ratio = median / statistics.median(catalogs[0].seconds)
        print(f"{catalog.dependents:>10}  {catalog.unrelated:>9}  {median * 1000:>9.1f}  {ratio:>5.2f}")


if __name__ == "__main__":
    main()
