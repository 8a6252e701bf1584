"""Keeps one Spark running, and answers each line of JSON on standard input with one.

It runs in the environment of the peer that its argument names: `spark4` or `iceberg-java`.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession
from record_spark import encode, start_spark

from spark_iceberg import session

# Every client of a JDBC catalog must use the same name, and this is nunatak's default.
CATALOG = "nunatak"
# The user of a REST catalog may call it anything.
REST_CATALOG = "lake"
NO_ROWS: dict[str, Any] = {"columns": [], "rows": []}


def sql(spark: SparkSession, text: str) -> dict[str, Any]:
    frame = spark.sql(text)
    fields = frame.schema.fields
    rows = frame.collect() if fields else []
    return {
        "columns": [{"name": field.name, "type": field.dataType.simpleString()} for field in fields],
        "rows": [[encode(v, field.dataType) for field, v in zip(fields, row, strict=True)] for row in rows],
    }


def script(spark: SparkSession, *statements: str) -> None:
    """A `USE` lasts only for its request."""
    for statement in statements:
        spark.sql(statement)


def java_table(spark: SparkSession, name: str) -> Any:
    return spark._jvm.org.apache.iceberg.spark.Spark3Util.loadIcebergTable(spark._jsparkSession, name)


def add_with_default(spark: SparkSession, name: str, path: str, default: int | str, required: bool) -> None:
    """Spark SQL can't declare an Iceberg default."""
    iceberg = spark._jvm.org.apache.iceberg
    parent, _, field = path.rpartition(".")
    kind = iceberg.types.Types.fromPrimitiveString("int" if isinstance(default, int) else "string")
    update = java_table(spark, name).updateSchema()
    add = update.addRequiredColumn if required else update.addColumn
    add(parent or None, field, kind, None, iceberg.expressions.Expressions.lit(default)).commit()


def set_default(spark: SparkSession, name: str, path: str, default: int | str) -> None:
    value = spark._jvm.org.apache.iceberg.expressions.Expressions.lit(default)
    java_table(spark, name).updateSchema().updateColumnDefault(path, value).commit()


def delete_equal(spark: SparkSession, name: str, keys: list[dict[str, Any]]) -> None:
    """Commits an equality delete file to an unpartitioned table, which Spark SQL never does."""
    jvm, iceberg = spark._jvm, spark._jvm.org.apache.iceberg
    table, parquet = java_table(spark, name), iceberg.FileFormat.PARQUET
    schema = table.schema().select(list(keys[0]))
    ids = spark.sparkContext._gateway.new_array(jvm.int, len(keys[0]))
    for n, column in enumerate(keys[0]):
        ids[n] = schema.findField(column).fieldId()
    file = iceberg.io.OutputFileFactory.builderFor(table, 1, 1).format(parquet).build().newOutputFile()
    factory = iceberg.data.GenericAppenderFactory(table.schema(), table.spec(), ids, schema, None)
    writer = factory.newEqDeleteWriter(file, parquet, None)
    for key in keys:
        record = iceberg.data.GenericRecord.create(schema)
        for column, value in key.items():
            record.setField(column, value)
        writer.write(record)
    writer.close()
    table.newRowDelta().addDeletes(writer.toDeleteFile()).commit()


def with_schema(spark: SparkSession, base: Any, schema: dict[str, Any]) -> Any:
    """Java's metadata builder takes any schema, without the checks of `updateSchema`."""
    iceberg = spark._jvm.org.apache.iceberg
    parsed = iceberg.SchemaParser.fromJson(json.dumps(schema))
    last_id = max(base.lastColumnId(), parsed.highestFieldId())
    return iceberg.TableMetadata.buildFrom(base).setCurrentSchema(parsed, last_id).build()


def set_schema(spark: SparkSession, name: str, schema: dict[str, Any]) -> None:
    operations = java_table(spark, name).operations()
    base = operations.current()
    operations.commit(base, with_schema(spark, base, schema))


def set_schemas(spark: SparkSession, schemas: dict[str, dict[str, Any]]) -> None:
    """One commit to several tables of a REST catalog, which Spark SQL never makes."""
    package, commits = spark._jvm.org.apache.iceberg.catalog, []
    for name, schema in schemas.items():
        base = java_table(spark, name).operations().current()
        identifier = package.TableIdentifier.parse(name)
        commits.append(package.TableCommit.create(identifier, base, with_schema(spark, base, schema)))
    catalog_manager(spark).catalog(REST_CATALOG).icebergCatalog().commitTransaction(commits)


def catalog_manager(spark: SparkSession) -> Any:
    return spark._jsparkSession.sessionState().catalogManager()


@contextmanager
def catalog(spark: SparkSession, name: str, options: dict[str, str]) -> Iterator[None]:
    """Makes a catalog the default for one request."""
    prefix = f"spark.sql.catalog.{name}"
    settings = {f"{prefix}.{key}": value for key, value in options.items()}
    spark.conf.set(prefix, "org.apache.iceberg.spark.SparkCatalog")
    spark.conf.set("spark.sql.defaultCatalog", name)
    for key, value in settings.items():
        spark.conf.set(key, value)
    try:
        # While Java's connection is open it can hold a lock on the SQLite file, which blocks other writers.
        with closing(catalog_manager(spark).catalog(name).icebergCatalog()):
            yield
    finally:
        catalog_manager(spark).reset()
        for key in settings:
            spark.conf.unset(key)


def answer(
    spark: SparkSession, action: str, arguments: list[Any], warehouse: str | None, rest: dict[str, str] | None
) -> dict[str, Any]:
    actions: list[Any] = [sql, script, add_with_default, set_default, delete_equal, set_schema, set_schemas]
    act = next(it for it in actions if it.__name__ == action)
    with ExitStack() as stack:
        if warehouse:
            options = {"uri": f"jdbc:sqlite:{warehouse}/catalog.db", "warehouse": warehouse}
            stack.enter_context(catalog(spark, CATALOG, options))
        elif rest:
            options = {"type": "rest", "cache-enabled": "false", **rest}
            stack.enter_context(catalog(spark, REST_CATALOG, options))
        return act(spark, *arguments) or NO_ROWS


def main(peer: str) -> None:
    # The JVM inherits standard output, so the replies need a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if peer == "spark4":
        spark = start_spark(Path("spark4-warehouse").resolve())
    else:
        spark = session({"type": "jdbc", "jdbc.schema-version": "V1"}, name=CATALOG)
    for line in sys.stdin:
        try:
            reply = answer(spark, **json.loads(line))
        except Exception as error:
            reply = {"error": "\n".join(it for it in str(error).split("\n") if not it.startswith("\tat "))}
        print(json.dumps(reply), file=replies, flush=True)
    spark.stop()


if __name__ == "__main__":
    main(sys.argv[1])
