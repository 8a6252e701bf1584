"""The drift cases and TPC-H give the same answers on a cluster as in one process."""

import json
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cases.replay import agrees

from .. import tpch
from ..answers import Answer, CheckError, expect, expect_same, from_json
from ..lab import Lab
from ..services.cluster import Cluster
from .client import LOG_TASKS, Client

DRIFT = Path(__file__).parents[2] / "cases/drift.jsonl"
FILES_PER_TABLE = "4"


@dataclass
class Place:
    """Where warehouses are made."""

    root: str
    catalogs: Path
    environment: Mapping[str, str]

    def client(self, lab: Lab, name: str) -> Client:
        warehouse = {
            "NUNATAK_WAREHOUSE": f"{self.root}/{name}",
            "NUNATAK_CATALOG": f"sqlite:{self.catalogs}/{name}.db",
        }
        return Client(lab.binary, warehouse | dict(self.environment))


def load_tpch(lab: Lab, place: Place) -> Client:
    data = lab.folder / "cluster-tpch-data"
    if not data.exists():
        generate = [str(lab.peers / "python/bin/tpchgen-cli"), "parquet", "-s", tpch.SCALE]
        subprocess.run(
            [*generate, "--parts", FILES_PER_TABLE, "--output-dir", data], check=True, capture_output=True
        )
    client, statements = place.client(lab, "tpch"), []
    for table in sorted(data.iterdir()):
        first, *others = (f"SELECT * FROM parquet.`{file}`" for file in sorted(table.iterdir()))
        statements += [
            f"CREATE TABLE {table.name} AS {first}",
            *(f"INSERT INTO {table.name} {it}" for it in others),
        ]
    client.rows(*statements)
    return client


def tpch_answers(client: Client, queries: Mapping[int, str]) -> list[Answer]:
    return list(map(from_json, queries.values(), client.replies(list(queries.values()))))


def check(
    lab: Lab, place: Place, slots: int, tables: Client, queries: Mapping[int, str], wanted: list[Answer]
) -> None:
    setting = f"with {slots} slots each, in {place.root}"
    folder = place.catalogs / f"cluster-{slots}"
    with Cluster(lab.binary, folder, [slots, slots], LOG_TASKS | dict(place.environment)) as cluster:

        def jobs() -> int:
            return len(cluster.scheduler.events("job succeeded") + cluster.scheduler.events("job failed"))

        client = tables.with_settings(cluster.client_environment)
        for (number, text), want in zip(queries.items(), wanted, strict=True):
            with lab.report.check(f"TPC-H query {number}, {setting}"):
                before = jobs()
                expect_same(want, from_json(text, *client.replies([text])), ordered=True)
                expect("it ran on the cluster", True, jobs() > before)
        with lab.report.check(f"Both executors worked, {setting}"):
            tasks = [len(executor.events("task succeeded")) for executor in cluster.executors]
            expect(
                "tasks", sum(job["tasks"] for job in cluster.scheduler.events("job succeeded")), sum(tasks)
            )
            expect(f"each has a tenth of {tasks}", True, min(tasks) * 10 >= sum(tasks))
        for case in map(json.loads, DRIFT.read_text("utf-8").splitlines()):
            with lab.report.check(f"Drift case {case['id']}, {setting}"):
                before = jobs()
                client = place.client(lab, f"{case['id']}-{slots}").with_settings(cluster.client_environment)
                replies = client.replies([step["sql"] for step in case["steps"]])
                for step, reply in zip(case["steps"], replies, strict=True):
                    if not agrees(step, reply):
                        raise CheckError(f"want {step}\ngot  {reply}")
                expect("it ran on the cluster", True, jobs() > before)
