"""Has Iceberg's Java library put 5% of a table's rows under deletion vectors, in a table of its own.

    deletes.py METADATA.json WAREHOUSE

`bench.deletes` shares the data files of the given table, which doesn't change.
"""

import json
import sys
import uuid
from pathlib import Path

from spark_iceberg import session


def main(source: str, warehouse: str) -> None:
    table = Path(warehouse, "bench/deletes")
    metadata = json.loads(Path(source).read_text())
    metadata |= {"location": str(table), "table-uuid": str(uuid.uuid4()), "metadata-log": []}
    metadata["properties"]["write.delete.mode"] = "merge-on-read"
    (table / "metadata").mkdir(parents=True)
    (table / "metadata/v1.metadata.json").write_text(json.dumps(metadata))
    (table / "metadata/version-hint.text").write_text("1")

    spark = session({"type": "hadoop", "warehouse": warehouse}, cores=2)
    spark.sql("DELETE FROM bench.deletes WHERE pmod(hash(l_orderkey, l_linenumber), 20) = 0")
    kinds = spark.sql("SELECT DISTINCT file_format FROM lake.bench.deletes.delete_files").collect()
    if [kind for (kind,) in kinds] != ["PUFFIN"]:
        sys.exit(f"Spark wrote delete files of the formats {kinds}, not deletion vectors.")


if __name__ == "__main__":
    main(*sys.argv[1:])
