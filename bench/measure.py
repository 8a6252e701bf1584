"""Checks that answers agree, then times the contenders in turns."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

Rows = list[list[Any]]
# Without `--runs`, timing stops once it has had both the rounds and the seconds of one of these.
ENOUGH = [(3, 10.0), (7, 2.5), (51, 0.0)]


class BenchError(Exception):
    """An engine failed, or gave the wrong answer."""


@dataclass(frozen=True)
class Sample:
    """One run of one contender."""

    seconds: float
    peak_bytes: int
    rows: Rows


Trial = Callable[[], Sample]


@dataclass(frozen=True)
class Figure:
    """A contender's median time, and its highest resident memory."""

    name: str
    ms: float
    peak_mib: float
    runs_ms: tuple[float, ...] = ()


def same_value(one: Any, other: Any) -> bool:
    """Decimals come as text. DuckDB divides in floating point, so a float need only round to the decimal."""
    if one == other:
        return True
    if not (isinstance(one, float) or isinstance(other, float)):
        return str(one) == str(other)
    inexact, exact = (one, other) if isinstance(one, float) else (other, one)
    try:
        digits = Decimal(str(exact))
    except InvalidOperation:
        return False
    exponent = digits.as_tuple().exponent
    rounding = 10.0**exponent / 2 if isinstance(exact, str) and isinstance(exponent, int) else 0.0
    return math.isclose(inexact, digits, rel_tol=1e-12, abs_tol=rounding)


def require_same(work: str, answers: Mapping[str, Rows]) -> None:
    (first, expected), *others = answers.items()
    if not expected:
        raise BenchError(f"{work}: {first} gave no rows, so there is nothing to compare.")
    for name, rows in others:
        if len(rows) != len(expected):
            raise BenchError(f"{work}: {first} gave {len(expected)} rows, and {name} gave {len(rows)}.")
        for want, got in zip(expected, rows, strict=True):
            if len(want) != len(got) or not all(map(same_value, want, got)):
                raise BenchError(f"{work}: the answers differ.\n  {first}: {want}\n  {name}: {got}")


def take_turns(trials: Mapping[str, Trial], runs: int | None) -> list[Figure]:
    """Each round starts with the next contender, so that none gains from its place."""
    samples: dict[str, list[Sample]] = {name: [] for name in trials}
    order = list(trials)
    limits = [(runs, 0.0)] if runs else ENOUGH
    start, done = time.monotonic(), 0
    while not any(done >= rounds and time.monotonic() - start >= seconds for rounds, seconds in limits):
        for name in order:
            samples[name].append(trials[name]())
        order.append(order.pop(0))
        done += 1
    return [summarise(name, taken) for name, taken in samples.items()]


def summarise(name: str, samples: list[Sample]) -> Figure:
    times = tuple(sample.seconds * 1000 for sample in samples)
    return Figure(name, statistics.median(times), max(sample.peak_bytes for sample in samples) / 2**20, times)


def race(work: str, trials: Mapping[str, Trial], runs: int | None) -> list[Figure]:
    """The run that checks the answers also warms the processes and the page cache."""
    require_same(work, {name: trial().rows for name, trial in trials.items()})
    return take_turns(trials, runs)
