"""nunatak and PyIceberg's SQL catalog on one database, whichever makes its tables."""

import pyarrow
from pyiceberg.catalog.sql import SqlCatalog

from ..answers import expect
from ..lab import Lab
from ..services.postgres import Postgres
from ..sql_engines import Nunatak


def check(lab: Lab, postgres: Postgres) -> None:
    for first in ("nunatak", "PyIceberg"):
        with lab.report.check(f"nunatak and PyIceberg share a database whose tables {first} made"):
            share(lab, postgres.new_database(), first)


def share(lab: Lab, uri: str, first: str) -> None:
    warehouse = lab.folder / f"postgres-{first}"
    nunatak = Nunatak(lab.binary, warehouse, "--catalog", uri)
    if first == "nunatak":
        nunatak.sql("CREATE NAMESPACE shop")
    their_uri = uri.replace("postgres://", "postgresql+psycopg2://")
    pyiceberg = SqlCatalog("nunatak", uri=their_uri, warehouse=warehouse.as_uri())
    try:
        pyiceberg.create_namespace_if_not_exists("shop")
        rows = pyarrow.table({"id": [1, 2]})
        pyiceberg.create_table("shop.theirs", rows.schema).append(rows)

        nunatak.sql("CREATE VIEW shop.everything WITH SCHEMA EVOLUTION AS SELECT * FROM shop.theirs")
        nunatak.sql("INSERT INTO shop.theirs VALUES (3)")
        nunatak.sql("CREATE TABLE shop.ours AS SELECT sum(id) AS total FROM shop.everything")

        tables = sorted(pyiceberg.list_tables("shop"))
        expect("PyIceberg's tables", [("shop", "ours"), ("shop", "theirs")], tables)
        expect("our table", [{"total": 6}], pyiceberg.load_table("shop.ours").scan().to_arrow().to_pylist())
        with pyiceberg.load_table("shop.theirs").update_schema() as update:
            update.union_by_name(pyarrow.schema({"note": pyarrow.string()}))
        answer = nunatak.sql("SELECT * FROM shop.everything ORDER BY id")
        expect("the view's rows", [[1, None], [2, None], [3, None]], answer.rows)
        expect("SQLite's files", [], list(warehouse.glob("catalog.db*")))
    finally:
        pyiceberg.close()
