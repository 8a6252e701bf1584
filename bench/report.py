"""The results, as a Markdown table and as JSON."""

import json
import os
import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from .measure import Figure

HEADER = (
    "| Part | Work | nunatak, ms | MiB | Against | ms | MiB | Ratio | Target | Met |\n"
    "|---|---|--:|--:|---|--:|--:|--:|--:|---|"
)
RATE_HEADER = (
    "| Part | Requests | Clients | Per second | Median, ms | 99th percentile, ms |\n|---|---|--:|--:|--:|--:|"
)


@dataclass(frozen=True)
class Row:
    work: str
    ours: Figure
    other: Figure
    # The highest ratio that meets the target.
    target: float | None = None
    compares: Literal["time", "memory"] = "time"
    # The row's name in the chart, which leaves out rows that have none.
    label: str = ""
    note: str = ""

    @property
    def ratio(self) -> float:
        if self.compares == "memory":
            return self.ours.peak_mib / self.other.peak_mib
        return self.ours.ms / self.other.ms

    @property
    def met(self) -> bool | None:
        return None if self.target is None else self.ratio <= self.target

    def markdown(self, part: str) -> str:
        def cells(figure: Figure) -> list[str]:
            return [number(figure.ms) if self.compares == "time" else "", f"{figure.peak_mib:,.0f}"]

        ratio = f"{self.ratio:.3f}" if self.ratio < 0.1 else f"{self.ratio:.2f}"
        target = "" if self.target is None else f"{self.target:.3g}"
        verdict = {None: "", True: "yes", False: "**no**"}[self.met]
        line = [
            part,
            self.work,
            *cells(self.ours),
            self.other.name,
            *cells(self.other),
            ratio,
            target,
            verdict,
        ]
        return f"| {' | '.join(line)} |"


@dataclass(frozen=True)
class Rate:
    """How many requests a server answers, when each client sends its next on getting an answer."""

    work: str
    clients: int
    requests: int
    per_second: float
    median_ms: float
    p99_ms: float

    def markdown(self, part: str) -> str:
        figures = [str(self.clients), f"{self.per_second:,.0f}", number(self.median_ms), number(self.p99_ms)]
        return f"| {' | '.join([part, self.work, *figures])} |"


def number(ms: float) -> str:
    if ms < 1:
        return f"{ms:.2f}"
    return f"{ms:.1f}" if ms < 100 else f"{ms:,.0f}"


def combined(rows: Sequence[Row], how: Callable[[list[float]], float]) -> tuple[Figure, Figure]:
    """Both sides of several rows as one figure each, such as their sum."""

    def side(figures: list[Figure]) -> Figure:
        return Figure(figures[0].name, how([it.ms for it in figures]), max(it.peak_mib for it in figures))

    return side([row.ours for row in rows]), side([row.other for row in rows])


def machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    peers = ", ".join(f"{name} {version(name.lower())}" for name in ("DuckDB", "Polars", "PyIceberg"))
    processor = models[0] if models else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, {memory:.0f} GiB; {peers}"


@dataclass
class Report:
    """Prints each row as it arrives, and the rates at the end."""

    rows: list[tuple[str, Row]] = field(default_factory=list)
    rates: list[tuple[str, Rate]] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)

    def add(self, part: str, row: Row | Rate) -> None:
        if isinstance(row, Rate):
            self.rates.append((part, row))
            return
        if not self.rows:
            print(HEADER)
        self.rows.append((part, row))
        print(row.markdown(part), flush=True)

    def finish(self) -> None:
        if self.rates:
            print("", RATE_HEADER, *(rate.markdown(part) for part, rate in self.rates), sep="\n")
        verdicts = [row.met for _, row in self.rows if row.met is not None]
        print(f"\n{sum(verdicts)} of {len(verdicts)} targets are met, on {machine()}.")
        print("Times are medians, and memory is the peak resident size. A lower ratio is better.\n")
        for note in dict.fromkeys(f"- {part}: {row.note}" for part, row in self.rows if row.note):
            print(note)
        for part, failure in self.failures.items():
            print(f"- {part} **failed**: {failure.splitlines()[0]}")

    def json(self) -> str:
        rows = [{"part": part, **asdict(row), "ratio": row.ratio, "met": row.met} for part, row in self.rows]
        rates = [{"part": part, **asdict(rate)} for part, rate in self.rates]
        results = {"machine": machine(), "rows": rows, "rates": rates, "failures": self.failures}
        return json.dumps(results, indent=1) + "\n"
