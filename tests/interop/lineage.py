"""Row lineage on format 3, as Spark reads it."""

from .answers import expect
from .lab import Lab
from .model import Table
from .sql_engines import Spark


class Lineage:
    """Remembers each row's `_row_id` and `_last_updated_sequence_number` from one check to the next."""

    def __init__(self, lab: Lab, spark: Spark, table: Table) -> None:
        self.lab = lab
        self.spark = spark
        self.table = table
        self.known = self.read()

    def read(self) -> dict[int, tuple[int, int]]:
        rows = self.spark.sql(
            f"SELECT id, _row_id, _last_updated_sequence_number FROM {self.table.name}"
        ).rows
        return {key: (row_id, sequence) for key, row_id, sequence in rows}

    def check(self, change: str, written: set[int]) -> None:
        """`written` holds the `id` of each row that `change` updated or inserted."""
        with self.lab.report.check(f"row lineage of {self.table.name} survives {change}"):
            before, after = self.known, self.read()
            self.known = after
            expect("rows", {row["id"] for row in self.table.rows}, set(after))
            expect("rows with no lineage", [], [key for key, pair in after.items() if None in pair])
            expect("distinct row ids", len(after), len({row_id for row_id, _ in after.values()}))
            last_id, last_sequence = map(max, zip(*before.values(), strict=True))
            for key, (row_id, sequence) in after.items():
                if key not in written:
                    expect(f"lineage of the untouched row {key}", before[key], (row_id, sequence))
                    continue
                expect(f"row {key} has a later sequence number", True, sequence > last_sequence)
                if key in before:
                    expect(f"row id of the updated row {key}", before[key][0], row_id)
                else:
                    expect(f"the new row {key} has an unused row id", True, row_id > last_id)
