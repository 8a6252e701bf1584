"""PyIceberg and DuckDB on a REST catalog."""

from pathlib import Path
from typing import Any

import duckdb
import pyarrow
from pyiceberg.catalog.rest import RestCatalog

from ..answers import Answer, CheckError
from ..python_readers import PyIceberg, duckdb_with, from_arrow
from ..sql_engines import SqlEngine


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def files_of(table: Any, pattern: str) -> list[Path]:
    return [it for it in Path(table.location().removeprefix("file://")).rglob(pattern) if it.is_file()]


class IsolatedCatalog(RestCatalog):  # type: ignore[misc]
    def _create_session(self) -> Any:
        """The caller's `REQUESTS_CA_BUNDLE` would override `ssl.cabundle`."""
        session = super()._create_session()
        session.trust_env = False
        return session


class RestPyIceberg(PyIceberg):
    def __init__(self, uri: str, token: str, **properties: Any) -> None:
        self.catalog = IsolatedCatalog("lake", uri=uri, token=token, **properties)

    def append(self, table: str | tuple[str, ...], rows: list[list[Any]]) -> None:
        stored = self.catalog.load_table(table)
        schema = stored.schema().as_arrow()
        records = [dict(zip(schema.names, row, strict=True)) for row in rows]
        stored.append(pyarrow.Table.from_pylist(records, schema))

    def schema(self, table: str) -> dict[str, Any]:
        """The current schema, in the specification's JSON."""
        return self.catalog.load_table(table).schema().model_dump(mode="json")


class RestDuckDb(SqlEngine):
    """`settings` are statements that run before the catalog is attached."""

    name = "DuckDB"

    def __init__(self, extensions: Path, uri: str, token: str, *settings: str) -> None:
        self.connection = duckdb_with(extensions, "avro", "httpfs", "iceberg")
        for statement in settings:
            self.sql(statement)
        self.sql(f"CREATE SECRET lake (TYPE iceberg, TOKEN {quoted(token)})")
        options = f"TYPE iceberg, ENDPOINT {quoted(uri)}, SECRET lake, ACCESS_DELEGATION_MODE 'none'"
        self.sql(f"ATTACH '' AS lake ({options})")
        self.sql('USE lake."default"')

    def sql(self, text: str) -> Answer:
        try:
            return from_arrow(self.connection.execute(text).to_arrow_table())
        except duckdb.Error as error:
            raise CheckError(f"DuckDB: {text}\n{error}") from error
