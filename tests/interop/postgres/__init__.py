"""The catalog on a real PostgreSQL: the Rust tests, the binary, PyIceberg, and servers that share it."""

from ..cargo_tests import run_ignored
from ..lab import Lab
from ..services.postgres import Postgres
from . import connecting, failover, sharing


def check(lab: Lab) -> None:
    with Postgres(lab.folder) as postgres:
        with lab.report.check("the catalog's tests pass on PostgreSQL"):
            run_ignored("catalog", "postgres", {"NUNATAK_TEST_POSTGRES": postgres.new_database()})
        sharing.check(lab, postgres)
        failover.check(lab, postgres)
    connecting.check(lab)
