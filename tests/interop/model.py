"""A table as a plain list of rows. Each change is made to the list, and by an engine to the real table."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from .answers import Answer, from_records
from .sql_engines import SqlEngine
from .sql_text import Filter, Row, values


def structs_at(value: Any, path: list[str]) -> Iterator[Row]:
    """The structs under `value` that `path` reaches, through lists and maps too."""
    if value is None:
        return
    if not path:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from structs_at(item[1] if path[0] == "value" else item, path[1:])
    else:
        yield from structs_at(value[path[0]], path[1:])


@dataclass
class Table:
    name: str
    writer: SqlEngine
    columns: list[str]
    rows: list[Row] = field(default_factory=list)
    initial_defaults: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def create(writer: SqlEngine, name: str, columns: dict[str, str], clauses: str) -> "Table":
        declared = ", ".join(f"{column} {kind}" for column, kind in columns.items())
        writer.sql(f"CREATE TABLE {name} ({declared}) USING iceberg {clauses}")
        return Table(name, writer, list(columns))

    def answer(self, where: Filter | None = None) -> Answer:
        return from_records(self.columns, [row for row in self.rows if not where or where.keeps(row)])

    def alter(self, change: str) -> None:
        """For a change that no row shows, such as a wider type or a new partition field."""
        self.writer.sql(f"ALTER TABLE {self.name} {change}")

    def holders(self, path: str) -> Iterator[tuple[Row, str]]:
        """Each row or struct that holds the field at `path`, with the field's name."""
        *parents, name = path.split(".")
        return ((struct, name) for row in self.rows for struct in structs_at(row, parents))

    def add(self, path: str, kind: str) -> None:
        self.alter(f"ADD COLUMN {path} {kind}")
        self.fill(path, None)

    def add_with_default(self, path: str, default: int | str, required: bool = False) -> None:
        self.writer.add_with_default(self.name, path, default, required)
        self.initial_defaults[path] = default
        self.fill(path, default)

    def fill(self, path: str, value: Any) -> None:
        for struct, name in self.holders(path):
            struct[name] = value
        if "." not in path:
            self.columns.append(path)

    def drop(self, path: str) -> None:
        self.alter(f"DROP COLUMN {path}")
        for struct, name in self.holders(path):
            del struct[name]
        self.columns = [column for column in self.columns if column != path]

    def rename(self, path: str, to: str) -> None:
        self.alter(f"RENAME COLUMN {path} TO {to}")
        for struct, name in self.holders(path):
            fields = {to if key == name else key: value for key, value in struct.items()}
            struct.clear()
            struct.update(fields)
        self.columns = [to if column == path else column for column in self.columns]

    def move_first(self, column: str) -> None:
        self.alter(f"ALTER COLUMN {column} FIRST")
        self.columns.sort(key=lambda name: name != column)

    def insert(self, rows: list[Row]) -> None:
        self.writer.sql(f"INSERT INTO {self.name} {values(self.columns, rows)}")
        self.rows += deepcopy(rows)

    def delete(self, ids: list[int]) -> None:
        self.writer.sql(f"DELETE FROM {self.name} WHERE id IN ({', '.join(map(str, ids))})")
        self.rows = [row for row in self.rows if row["id"] not in ids]

    def update(self, ids: list[int]) -> None:
        """Raises `amount`, and changes `region`, which moves the rows to another partition."""
        changes = "amount = amount + 1000, region = 'moved'"
        self.writer.sql(f"UPDATE {self.name} SET {changes} WHERE id IN ({', '.join(map(str, ids))})")
        for row in self.rows:
            if row["id"] in ids:
                row.update(amount=row["amount"] + 1000, region="moved")

    def merge(self, deleted: Row, replacement: Row, new: Row) -> None:
        """Deletes one row, replaces another and inserts a third, by their `id`."""
        self.writer.sql(
            f"""MERGE INTO {self.name} t
            USING (SELECT * FROM {values(self.columns, [deleted, replacement, new])}
                AS v({", ".join(self.columns)})) s ON t.id = s.id
            WHEN MATCHED AND s.id = {deleted["id"]} THEN DELETE
            WHEN MATCHED THEN UPDATE SET *
            WHEN NOT MATCHED THEN INSERT *"""
        )
        kept = [row for row in self.rows if row["id"] not in (deleted["id"], replacement["id"])]
        self.rows = kept + deepcopy([replacement, new])

    def change_rows(self) -> set[int]:
        """Runs a DELETE, an UPDATE and a MERGE on old and new rows. Returns the ids of the rows written."""
        rows = sorted(self.rows, key=lambda row: row["id"])
        ids = [row["id"] for row in rows]
        replacement, new = rows[-1] | {"id": ids[4], "amount": -1}, rows[-1] | {"id": ids[-1] + 100}
        self.delete([ids[1], ids[-2]])
        self.update([ids[2], ids[-3]])
        self.merge(rows[-1] | {"id": ids[3]}, replacement, new)
        return {ids[2], ids[-3], replacement["id"], new["id"]}

    def compact(self) -> None:
        options = "map('rewrite-all', 'true')"
        self.writer.sql(f"CALL system.rewrite_data_files(table => '{self.name}', options => {options})")

    def expire(self) -> None:
        ages = "older_than => TIMESTAMP '2999-01-01 00:00:00', retain_last => 1"
        self.writer.sql(f"CALL system.expire_snapshots(table => '{self.name}', {ages})")
