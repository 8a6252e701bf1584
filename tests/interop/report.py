"""Counts the checks, and prints those that fail."""

import textwrap
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from .answers import CheckError


class Report:
    def __init__(self) -> None:
        self.passed: list[str] = []
        self.failed: list[str] = []
        self.skipped: Counter[str] = Counter()

    @contextmanager
    def setting_up(self, name: str) -> Iterator[None]:
        """An exception in the block ends it, and counts as one failure."""
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic in a peer's Rust code is no `Exception`.
            self.failed.append(name)
            detail = str(error) if isinstance(error, CheckError) else traceback.format_exc(limit=-3)
            print(f"FAILED {name}\n{textwrap.indent(detail[:3000], '    ')}", flush=True)

    @contextmanager
    def check(self, name: str) -> Iterator[None]:
        """The block is one check, which passes unless it raises."""
        with self.setting_up(name):
            yield
            self.passed.append(name)

    def skip(self, reason: str) -> None:
        self.skipped[reason] += 1

    def finish(self) -> int:
        """Prints the tally, and returns the exit status."""
        for reason, count in self.skipped.items():
            print(f"skipped {count}: {reason}")
        print(f"{len(self.passed)} passed, {len(self.failed)} failed")
        return 0 if self.passed and not self.failed else 1
