"""Schemas that the clients' own checks would stop, sent through their low-level calls."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pyiceberg.schema import Schema
from pyiceberg.table.update import AddSchemaUpdate, SetCurrentSchemaUpdate

from ..answers import Answer, expect, expect_same
from .team import Team

Json = dict[str, Any]
Send = Callable[[str, Json], object]


def from_pyiceberg(team: Team, table: str, schema: Json) -> None:
    stored = team.catalog.load_table(table)
    added = Schema.model_validate(schema | {"schema-id": max(stored.schemas()) + 1})
    team.catalog.commit_table(
        stored, (), (AddSchemaUpdate(schema=added), SetCurrentSchemaUpdate(schema_id=-1))
    )


def changed(schema: Json, name: str, change: Json) -> Json:
    return schema | {"fields": [it | change if it["name"] == name else it for it in schema["fields"]]}


def added(schema: Json, number: int, name: str, kind: str, required: bool = False) -> Json:
    field = {"id": number, "name": name, "type": kind, "required": required}
    return schema | {"fields": [*schema["fields"], field]}


def illegal_and_legal(team: Team, client: str, send: Send) -> None:
    ours, table = team.nunatak, f"rules.{client.lower()}"
    ours.sql(f"CREATE TABLE {table} (qty INT, total BIGINT, note STRING)")
    ours.sql(f"INSERT INTO {table} VALUES (1, 10, 'kept')")
    first = team.pyiceberg.schema(table)
    ours.sql(f"ALTER TABLE {table} ADD COLUMN color STRING DEFAULT 'red'")
    with_note = team.pyiceberg.schema(table)
    ours.sql(f"ALTER TABLE {table} DROP COLUMN note")
    now = team.pyiceberg.schema(table)
    illegal = {
        "int to string": ("qty", changed(now, "qty", {"type": "string"})),
        "long to int": ("total", changed(now, "total", {"type": "int"})),
        "a changed initial default": ("color", changed(now, "color", {"initial-default": "blue"})),
        "a dropped column's id for another column": ("born", added(now, 3, "born", "date")),
    }
    for what, (column, schema) in illegal.items():
        with team.check(f"{what} from {client} is refused"), team.refused_once(table, "BadRequest", column):
            send(table, schema)
    with team.check(f"{client} brings a dropped column back"):
        send(table, with_note)
        expect_same(Answer(["qty", "total", "note", "color"], [[1, 10, "kept", "red"]]), ours.read(table))
    with team.check(f"{client} rolls a schema back"):
        send(table, first)
        expect("schema", first, team.pyiceberg.schema(table))
        expect_same(Answer(["qty", "total", "note"], [[1, 10, "kept"]]), ours.read(table))


def several_tables(team: Team) -> None:
    tables = ["rules.left", "rules.right"]
    for table in tables:
        team.nunatak.sql(f"CREATE TABLE {table} (qty INT)")
    first = team.pyiceberg.schema("rules.left")
    wider, illegal = added(first, 2, "note", "string"), changed(first, "qty", {"type": "string"})
    with (
        team.check("Java's commit to two tables changes neither if one change is illegal"),
        team.refused_once("rules.left", "BadRequest", "rules.right"),
    ):
        team.spark.ask("set_schemas", {"rules.left": wider, "rules.right": illegal})
    with team.check("Java commits to two tables at once"):
        team.spark.ask("set_schemas", dict.fromkeys(tables, wider))
        for table in tables:
            expect(f"the columns of {table}", ["qty", "note"], team.nunatak.read(table).names)


def check(team: Team) -> None:
    team.catalog.create_namespace("rules")
    illegal_and_legal(team, "Java", partial(team.spark.ask, "set_schema"))
    illegal_and_legal(team, "PyIceberg", partial(from_pyiceberg, team))
    several_tables(team)
