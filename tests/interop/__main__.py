"""Runs the parts of the suite in the current folder, and prints the tally."""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import (
    cluster,
    data_types,
    equality_deletes,
    flight,
    histories,
    postgres,
    pyiceberg_tables,
    rest_client,
    s3,
    served,
    tpch,
    transforms,
    views,
)
from .lab import Lab

# They take turns on one Spark 3.5, while the other parts run beside them.
ICEBERG_PARTS = {
    "spark-writes": histories.spark_writes,
    "equality-deletes": equality_deletes.check,
    "pyiceberg-writes": pyiceberg_tables.check,
    "nunatak-writes": histories.nunatak_writes,
    "types": data_types.check,
    "transforms": transforms.check,
    "views": views.check,
    "server": served.check,
    "s3": s3.check,
}
PARTS = {
    "tpch": tpch.check,
    "postgres": postgres.check,
    "rest-client": rest_client.check,
    "flight": flight.check,
    "cluster": cluster.check,
    **ICEBERG_PARTS,
}


def run_parts(lab: Lab, names: list[str]) -> None:
    for name in names:
        start = time.monotonic()
        with lab.report.setting_up(name):
            PARTS[name](lab)
        print(f"{name}: finished in {time.monotonic() - start:.0f} s", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="run", description="Check nunatak against other engines.")
    parser.add_argument("--binary", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peers", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
    args = parser.parse_args()
    chosen = args.parts or list(PARTS)
    if unknown := [name for name in chosen if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(PARTS)}")

    lab = Lab(args.binary, args.peers, Path.cwd())
    with lab.spark35, ThreadPoolExecutor(1) as pool:
        beside = pool.submit(run_parts, lab, [name for name in chosen if name not in ICEBERG_PARTS])
        run_parts(lab, [name for name in chosen if name in ICEBERG_PARTS])
        beside.result()
    return lab.report.finish()


if __name__ == "__main__":
    sys.exit(main())
