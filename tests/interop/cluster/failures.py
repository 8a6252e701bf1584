"""Executors that are killed, and processes of another version."""

import json
import mmap
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..answers import CheckError, expect
from ..lab import Lab
from ..services.cluster import Cluster, wait_until
from .client import LOG_TASKS, SECONDS_PER_SCRIPT, Client

ROWS = 120_000
# The row of `gate` matches none. Its file has a task to itself, which the job can't end without.
JOIN = (
    "SELECT x.id % 1000 AS k, count(*) AS n, sum(y.id) AS total"
    " FROM (SELECT * FROM t UNION ALL SELECT * FROM gate) AS x JOIN t AS y ON x.noise = y.noise GROUP BY 1"
)
JOINED = [[k, ROWS // 1000, sum(range(k, ROWS, 1000))] for k in range(1000)]


@contextmanager
def blocked(file: Path) -> Iterator[None]:
    """Puts a pipe in the file's place, so that whoever opens it waits for ever."""
    aside = file.rename(file.with_suffix(".aside"))
    os.mkfifo(file)
    try:
        yield
    finally:
        aside.replace(file)


def kill_amid(cluster: Cluster, client: Client, gate: Path, statement: str, spares: int) -> dict[str, object]:
    """Kills an executor that has ended one task of the statement and can't end another. Gives the reply."""
    victim = cluster.add_executor(2)
    failures = len(cluster.scheduler.events("job failed"))
    with ExitStack() as stack:
        with blocked(gate):
            process = stack.enter_context(client.start("--format", "json", "-c", statement))
            stack.callback(process.kill)
            wait_until("a task ended", lambda: victim.events("task succeeded") or process.poll() is not None)
            # It may not have reached the pipe yet, and must not find the file.
            victim.process.send_signal(signal.SIGSTOP)
            stack.callback(victim.kill)
            os.waitpid(victim.process.pid, os.WUNTRACED)
        for _ in range(spares):
            cluster.add_executor(1)
        victim.kill()
        output = process.communicate(timeout=SECONDS_PER_SCRIPT)[0]
    expect(
        f"a job failed before {output[:200]}", True, len(cluster.scheduler.events("job failed")) > failures
    )
    reply: dict[str, object] = json.loads(output)
    return reply


def kills(lab: Lab) -> None:
    warehouse = lab.folder / "cluster-kills"
    here = Client(lab.binary, {"NUNATAK_WAREHOUSE": str(warehouse)})
    here.rows("CREATE TABLE gate AS SELECT 0L AS id, 'none' AS noise")
    [gate] = warehouse.rglob("*.parquet")
    here.rows(
        f"CREATE TABLE t AS SELECT id, sha2(CAST(id AS STRING), 256) AS noise FROM range({ROWS})",
        "CREATE TABLE sums (k BIGINT, n BIGINT, total BIGINT)",
    )
    with Cluster(lab.binary, lab.folder / "cluster-kills-processes", [], LOG_TASKS) as cluster:
        client = here.with_settings(cluster.client_environment)
        with lab.report.check("An INSERT whose only executor is killed commits nothing"):
            reply = kill_amid(cluster, client, gate, f"INSERT INTO sums {JOIN}", spares=0)
            expect(f"the error in {reply}", True, "CLUSTER_UNAVAILABLE" in str(reply.get("error")))
            expect("rows", [], here.rows("SELECT * FROM sums"))
        with lab.report.check("An executor that is killed while the client fetches loses no row in silence"):
            kill_while_fetching(cluster, client)
        with lab.report.check("A query that loses one of two executors gives the right answer"):
            reply = kill_amid(cluster, client, gate, f"{JOIN} ORDER BY k", spares=1)
            expect("rows", JOINED, reply.get("rows", reply))
        with lab.report.check("Later statements work, and the files of killed executors are gone"):
            cluster.add_executor(2)
            expect("rows", JOINED, client.rows(f"INSERT INTO sums {JOIN}", "SELECT * FROM sums ORDER BY k"))
            living = [it for it in cluster.executors if it.process.poll() is None]
            expect("folders", len(living), len(list((cluster.folder / "work").iterdir())))


def kill_while_fetching(cluster: Cluster, client: Client) -> None:
    """The answer outgrows the buffers on its way, and only its first row is read before the kill."""
    victim = cluster.add_executor(1)
    query = "SELECT id, noise, sha2(noise, 512), sha2(noise, 384) FROM t"
    with client.start("--format", "csv", "-c", query) as process:
        assert process.stdout and process.stderr
        lines = [process.stdout.readline(), process.stdout.readline()]
        victim.kill()
        lines += process.stdout.readlines()
        errors = process.stderr.read()
    ids = [int(line.split(",")[0]) for line in lines[1:]]
    expect("rows that are repeated", 0, len(ids) - len(set(ids)))
    if process.returncode == 0:
        expect("rows", ROWS, len(ids))
    else:
        expect(f"the error in {errors}", True, "CLUSTER_UNAVAILABLE" in errors)


def versions(lab: Lab) -> None:
    """The other version is a copy of the binary in which the version that it announces is overwritten."""
    other = shutil.copy(lab.binary, lab.folder / "nunatak-of-another-version")
    with open(other, "r+b") as file, mmap.mmap(file.fileno(), 0) as program:
        places = [found.end() for found in re.finditer(rb"nunatak-cluster/(?=\d+\.\d+\.\d)", program)]
        for place in places:
            program[place] = ord("8" if program[place] == ord("9") else "9")
    with Cluster(lab.binary, lab.folder / "cluster-versions", [1]) as cluster:
        settings = cluster.client_environment | {"NUNATAK_WAREHOUSE": str(cluster.folder / "warehouse")}
        Client(lab.binary, settings).rows("CREATE TABLE t AS SELECT 1 AS id")
        calls = {
            "An executor": ["executor", "--scheduler", cluster.address],
            "A client": ["sql", "-c", "SELECT * FROM t"],
        }
        for number, (who, arguments) in enumerate(calls.items()):
            with lab.report.check(f"{who} of another version is refused"):
                done = subprocess.run(
                    [other, *arguments],
                    env=os.environ | settings,
                    capture_output=True,
                    text=True,
                    timeout=120,
                )
                reason = cluster.scheduler.events("refused")[number]["reason"]
                if done.returncode == 0 or "the caller runs" not in reason or reason not in done.stderr:
                    raise CheckError(f"{reason}\nIt exited with {done.returncode}: {done.stderr}")
                expect("executors", 1, len(cluster.scheduler.events("joined")))
    os.unlink(other)
