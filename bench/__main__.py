"""Runs the chosen parts, and prints the report."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from . import chart
from .data import ROOT, Data
from .lab import Lab
from .measure import BenchError
from .parts import changes, cluster, growth, reads, serve, starts, writes
from .report import Rate, Report, Row

PARTS: dict[str, Callable[[Lab], Iterator[Row | Rate]]] = {
    "drifted": reads.drifted,
    "fresh": reads.fresh,
    "deletes": reads.deletes,
    "views": reads.views,
    "tpch": reads.tpch,
    "lookup": starts.lookup,
    "ctas": writes.ctas,
    "load": writes.load,
    "evolve": changes.evolve,
    "start": starts.start,
    "scale": growth.scale,
    "check": changes.check,
    "serve": serve.serve,
    "cluster": cluster.cluster,
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Measure nunatak beside other engines, and print a Markdown table.",
        epilog="Data is made once, in ~/.cache/nunatak/bench. The exit status is 1 if an engine fails or"
        " answers differ, and 0 if a target is only missed.",
    )
    parser.add_argument("--peers", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--data", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
    parser.add_argument(
        "--runs",
        type=int,
        metavar="N",
        help="timed runs of each (default: from 3 of slow work to 51 of quick)",
    )
    parser.add_argument(
        "--binary", type=Path, metavar="PATH", help="measure this, instead of a release build"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the results, with each run's time")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write an SVG of the main ratios")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(PARTS)}")
    if args.runs is not None and args.runs < 1:
        parser.error("--runs must be 1 or more")
    if args.binary and not (args.binary.is_file() and os.access(args.binary, os.X_OK)):
        parser.error(f"{args.binary} is not a program")
    for file in filter(None, (args.json, args.chart)):
        if file.is_dir() or not file.parent.is_dir():
            parser.error(f"can't write {file}; name a file in a folder that exists")
    return args


def build() -> Path:
    target = Path(os.environ["CARGO_TARGET_DIR"]).resolve()
    command = ["cargo", "build", "--release", "--workspace", "--bin", "nunatak", "--locked", "--target-dir"]
    try:
        subprocess.run([*command, target], cwd=ROOT, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: the build failed; to measure a binary that you have, pass --binary.\n{error}")
    return target / "release/nunatak"


def main() -> int:
    args = arguments()
    binary = args.binary.resolve() if args.binary else build()
    data = Data(args.data.resolve(), args.peers, binary)
    data.folder.mkdir(parents=True, exist_ok=True)
    report = Report()
    for name in dict.fromkeys(args.parts or PARTS):
        # Beside the data, since a temporary folder in memory would make durable writes free.
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=data.folder) as scratch:
            try:
                for row in PARTS[name](Lab(binary, data, Path(scratch), args.runs)):
                    report.add(name, row)
            except BenchError as error:
                report.failures[name] = str(error)
                print(f"{name} failed: {error}", file=sys.stderr)
    report.finish()
    if args.json:
        args.json.write_text(report.json(), encoding="utf-8")
    if args.chart:
        args.chart.write_text(chart.svg(row for _, row in report.rows), encoding="utf-8")
    return 1 if report.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
