"""A scheduler with two executors, against nunatak in one process."""

from .. import tpch
from ..lab import Lab
from ..services.seaweedfs import SeaweedFs
from . import failures, same_answers
from .same_answers import Place, load_tpch, tpch_answers


def check(lab: Lab) -> None:
    queries = tpch.queries(lab)
    folders = [lab.folder / name for name in ("cluster-on-disk", "cluster-on-s3")]
    for folder in folders:
        folder.mkdir()
    disk = Place(str(folders[0]), folders[0], {})
    tables = load_tpch(lab, disk)
    wanted = tpch_answers(tables, queries)
    for slots in (1, 2, 4):
        same_answers.check(lab, disk, slots, tables, queries, wanted)
    with SeaweedFs(lab.peers, lab.folder / "cluster-seaweedfs") as server:
        s3 = Place(f"s3://{server.bucket}", folders[1], server.environment)
        same_answers.check(lab, s3, 2, load_tpch(lab, s3), queries, wanted)
    failures.kills(lab)
    failures.versions(lab)
