"""What a cluster on this one machine costs against one process, and how its executors share the files."""

import os
import re
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from interop.services.cluster import Cluster

from ..engines import Warm, peak_bytes
from ..lab import Lab
from ..measure import BenchError, Sample, Trial, race
from ..report import Row, combined
from .reads import MEAN, tpch_queries

EXECUTORS = 2
QUERIES = [1, 3, 5, 6, 9, 13, 18, 21]
FILES = 1000
SHARING_RUNS = 10
IDLE_SECONDS = 10
ALONE = "One process"
NOTE = (
    f"a scheduler and {EXECUTORS} executors share this machine's cores, and the memory is that of all"
    " processes. The ratio is the overhead; it says nothing of the gain from more machines."
)


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def with_all_memory(running: Cluster, client: Warm, sql: str) -> Trial:
    pids = [daemon.process.pid for daemon in (running.scheduler, *running.executors)]

    def trial() -> Sample:
        for pid in pids:
            Path(f"/proc/{pid}/clear_refs").write_text("5")
        sample = client.run(sql)
        return replace(sample, peak_bytes=sample.peak_bytes + sum(map(peak_bytes, pids)))

    return trial


def shares(client: Warm, sql: str) -> str:
    """The worst of several runs."""
    runs = []
    for _ in range(SHARING_RUNS):
        [[plan]] = client.run(f"EXPLAIN ANALYZE {sql}").rows
        files: Counter[str] = Counter()
        for executor, count in re.findall(r"On (\S+): tasks=\d+, files=(\d+)", plan):
            files[executor] += int(count)
        if files.total() != FILES:
            raise BenchError(f"The executors read {files.total()} files of {FILES}.\n{plan}")
        runs.append([*sorted(files.values(), reverse=True), *[0] * (EXECUTORS - len(files))])
    return " and ".join(map(str, max(runs)))


def idle_percent(running: Cluster) -> float:
    pids = [executor.process.pid for executor in running.executors]
    before = list(map(cpu_seconds, pids))
    time.sleep(IDLE_SECONDS)
    return max(cpu_seconds(pid) - start for pid, start in zip(pids, before, strict=True)) / IDLE_SECONDS * 100


def cluster(lab: Lab) -> Iterator[Row]:
    nunatak = lab.nunatak(lab.data.tpch() | {"events": lab.data.many_files(FILES)})
    slots = max(1, len(os.sched_getaffinity(0)) // EXECUTORS)
    with Cluster(lab.binary, lab.folder(), [slots] * EXECUTORS) as running, nunatak.warm() as alone:
        idle = f"an idle executor takes {idle_percent(running):.2f}% of a core."
        with patch.dict(os.environ, running.client_environment):
            client = nunatak.warm()

        def row(work: str, sql: str, note: str = "") -> Row:
            trials = {"cluster": with_all_memory(running, client, sql), ALONE: alone.trial(sql)}
            ours, other = race(work, trials, lab.runs or 3)
            return Row(work, ours, other, note=note)

        with client:
            rows = [row(work, sql) for work, sql in tpch_queries(lab, *QUERIES).items()]
            yield from rows
            yield Row(MEAN, *combined(rows, statistics.geometric_mean), note=NOTE)
            yield row("The smallest job", "SELECT sum(r_regionkey) FROM region", idle)
            scan = "SELECT sum(amount) FROM events"
            note = f"in the least even of {SHARING_RUNS} runs, executors read {shares(client, scan)} files."
            yield row(f"A sum over {FILES:,} files", scan, note)
