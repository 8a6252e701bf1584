"""A warehouse, and files to load, on a real S3 server."""

from ..cargo_tests import run_ignored
from ..lab import Lab
from ..services.seaweedfs import SeaweedFs
from . import failures, files, peers, tables
from .lake import Lake

CHECKS = [*tables.CHECKS, *files.CHECKS, *failures.CHECKS, *peers.CHECKS]


def check(lab: Lab) -> None:
    with SeaweedFs(lab.peers, lab.folder / "s3") as server:
        settings = {
            "NUNATAK_TEST_S3_ENDPOINT": server.endpoint,
            "NUNATAK_TEST_S3_ACCESS_KEY": server.access_key,
            "NUNATAK_TEST_S3_SECRET_KEY": server.secret_key,
            "NUNATAK_TEST_S3_BUCKET": server.bucket,
        }
        for target in ("catalog", "table"):
            with lab.report.check(f"the {target} crate's tests on S3"):
                run_ignored(target, "s3::", settings)
        for one in CHECKS:
            with lab.report.check(f"on S3, {one.__name__.replace('_', ' ')}"):
                one(Lake(lab, server, one.__name__))
