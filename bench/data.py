"""The data sets. Each is made on first use, and kept in a folder of its own."""

import fcntl
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from .engines import Command, Nunatak, new_process

ROOT = Path(__file__).parent.parent
TPCH_TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]


def metadata_files(table: Path) -> list[Path]:
    """A table's metadata files, oldest first."""
    return sorted(table.glob("metadata/*.metadata.json"), key=lambda it: int(re.findall(r"\d+", it.name)[0]))


def current(table: Path) -> Path:
    return metadata_files(table)[-1]


def history_statements(commits: int) -> Iterator[str]:
    """Every tenth commit changes the schema, and each of the others adds a row."""
    yield "CREATE TABLE history (id BIGINT, amount INT, label_0 STRING)"
    for commit in range(1, commits):
        version = commit // 10
        if commit % 10:
            yield f"INSERT INTO history VALUES ({commit}, {commit % 7}, 'row {commit}')"
        else:
            yield f"ALTER TABLE history RENAME COLUMN label_{version - 1} TO label_{version}"


class Data:
    """Methods that are named for a table give its current metadata file."""

    def __init__(self, folder: Path, peers: Path, binary: Path) -> None:
        self.folder = folder
        self.binary = binary
        self.python = peers / "python/bin/python"
        self.spark_python = peers / "iceberg-java/bin/python"
        self.tpchgen = peers / "python/bin/tpchgen-cli"

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """Iceberg stores absolute paths, so a set is made in place, and marked once it is whole."""
        folder = self.folder / name
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / ".ready").exists():
                print(f"Making {folder}", file=sys.stderr)
                if folder.exists():
                    shutil.rmtree(folder)
                folder.mkdir()
                make(folder)
                (folder / ".ready").touch()
        return folder

    def made_by(self, name: str, *command: str | Path) -> Path:
        """The folder is the command's last argument."""
        return self.made(name, lambda folder: run([*command, folder]))

    def made_in_python(self, name: str, maker: str, *arguments: str | Path) -> Path:
        return self.made_by(name, self.python, "-P", "-m", "bench.make.python_peers", maker, *arguments)

    def duckdb_extensions(self) -> Path:
        return self.made_in_python("duckdb", "extensions")

    def tpch_query(self, number: int) -> str:
        return (self.made_in_python("queries", "queries") / f"q{number}.sql").read_text().strip(";\n")

    def parquet(self) -> Path:
        return self.made_by("parquet", self.tpchgen, "parquet", "-s", "1", "--output-dir")

    def csv(self, scale: str) -> Path:
        command = ["csv", "-s", scale, "--tables", "lineitem", "--output-dir"]
        return self.made_by(f"csv-{scale}", self.tpchgen, *command) / "lineitem.csv"

    def lineitem(self, table: str) -> Path:
        """`drifted` or `fresh`."""
        script, source = ROOT / "tests/peers/drifted_lineitem.py", self.parquet() / "lineitem.parquet"
        return current(self.made_by("drifted", self.spark_python, script, source) / "bench" / table)

    def deletes(self) -> Path:
        command: Command = [self.spark_python, "-P", "-m", "bench.make.deletes", self.lineitem("drifted")]
        return current(self.made_by("deletes", *command) / "bench/deletes")

    def tpch(self) -> dict[str, Path]:
        folder = self.made_in_python("tpch", "tpch", self.parquet())
        return {name: current(folder / "bench" / name) for name in TPCH_TABLES}

    def many_files(self, files: int) -> Path:
        return current(self.made_in_python(f"files-{files}", "many_files", str(files)) / "bench/events")

    def wide(self, columns: int) -> Path:
        return current(self.made_in_python(f"columns-{columns}", "wide", str(columns)) / "bench/wide")

    def twentieths(self, count: int) -> Path:
        """That many twentieths of `lineitem`, a file each, so that only the number of rows varies."""
        command = ["parquet", "-s", "1", "--tables", "lineitem", "--parts", "20", "--output-dir"]
        parts = self.made_by("twentieths", self.tpchgen, *command)
        return current(
            self.made_in_python(f"rows-{count}", "first_files", parts, str(count)) / "bench/lineitem"
        )

    def history(self, commits: int) -> Path:
        def table(folder: Path) -> Path:
            return next(folder.glob("*/history*"))

        def make(folder: Path) -> None:
            Nunatak(self.binary, folder).script(list(history_statements(commits)))
            # Together they grow with the square of the history.
            for superseded in metadata_files(table(folder))[:-1]:
                superseded.unlink()

        return current(table(self.made(f"history-{commits}", make)))


def run(command: Command) -> None:
    new_process(command, read=lambda _: [])
