"""Tables that PyIceberg writes, in a catalog that it made. nunatak reads them, then changes their rows."""

from typing import Any

import pyarrow
import pyarrow.parquet
from pyiceberg.transforms import BucketTransform, MonthTransform
from pyiceberg.types import DecimalType, DoubleType, LongType, StringType

from . import orders
from .answers import expect
from .histories import check_time_travel
from .lab import Lab, Warehouse
from .model import Table
from .sql_text import Row

FIRST_SCHEMA = pyarrow.schema(
    {
        "id": pyarrow.int32(),
        "region": pyarrow.string(),
        "placed": pyarrow.date32(),
        "qty": pyarrow.int32(),
        "ratio": pyarrow.float32(),
        "price": pyarrow.decimal128(6, 2),
        "a": pyarrow.string(),
        "b": pyarrow.string(),
        "note": pyarrow.string(),
        "s": pyarrow.struct({"x": pyarrow.int32(), "gone": pyarrow.string()}),
        "items": pyarrow.list_(pyarrow.struct({"k": pyarrow.int32()})),
        "attrs": pyarrow.map_(pyarrow.string(), pyarrow.struct({"v": pyarrow.int32()})),
    }
)
EARLY_ROWS = [orders.early_row(n) for n in range(1, 19)]


def append(stored: Any, rows: list[Row]) -> None:
    stored.append(pyarrow.Table.from_pylist(rows, stored.schema().as_arrow()))


def evolve(stored: Any) -> None:
    """The changes of `orders.evolve`, but for the defaults, which need format 3."""
    renames = [("qty", "amount"), ("a", "spare"), ("b", "a"), ("spare", "b"), ("s.x", "first")]
    for path, to in [*renames, ("items.element.k", "code")]:
        stored.update_schema().rename_column(path, to).commit()
    stored.update_schema().delete_column("note").delete_column("s.gone").commit()
    with stored.update_schema() as update:
        for added in [("note",), ("s", "gone"), ("items", "label")]:
            update.add_column(added, StringType())
        for path in ("amount", "s.first", "attrs.value.v"):
            update.update_column(path, LongType())
        update.update_column("ratio", DoubleType()).update_column("price", DecimalType(20, 2))
        update.move_first("price")
    stored.update_spec().add_field("id", BucketTransform(2)).commit()
    append(stored, [orders.late_row(n, defaults=False) for n in range(19, 25)])
    stored.update_spec().add_field("placed", MonthTransform()).commit()
    append(stored, [orders.late_row(n, defaults=False) for n in range(25, 33)])


def create(lake: Warehouse, name: str, properties: dict[str, str]) -> Any:
    stored = lake.pyiceberg.catalog.create_table(name, FIRST_SCHEMA, properties=properties)
    stored.update_spec().add_identity("region").commit()
    return stored


def add_plain_files(lake: Warehouse, stored: Any) -> None:
    """Adds Parquet files that have no field ids, so that they are read through the name mapping."""
    for n, region in enumerate({row["region"]: None for row in EARLY_ROWS}):
        rows = pyarrow.Table.from_pylist([it for it in EARLY_ROWS if it["region"] == region], FIRST_SCHEMA)
        path = lake.path / f"plain-{n}.parquet"
        pyarrow.parquet.write_table(rows, path)
        stored.add_files([path.as_uri()])


def gzip_metadata(lake: Warehouse, stored: Any) -> Any:
    """PyIceberg compresses a metadata file according to its name."""
    catalog, name = lake.pyiceberg.catalog, stored.name()
    location = stored.metadata_location.replace(".metadata.json", ".gz.metadata.json")
    catalog._write_metadata(stored.metadata, stored.io, location)
    with stored.io.new_input(location).open() as file:
        expect("gzip's magic number", b"\x1f\x8b", file.read(2))
    catalog.drop_table(name)
    return catalog.register_table(name, location)


def check_history(lab: Lab, lake: Warehouse, stored: Any, gzipped: bool = False) -> None:
    name = ".".join(stored.name())
    stored.manage_snapshots().create_tag(stored.current_snapshot().snapshot_id, "early").commit()
    evolve(stored)
    stored.delete("id IN (9, 21)")
    if gzipped:
        stored = gzip_metadata(lake, stored)
    rows = stored.scan().to_arrow()
    expect("rows that PyIceberg reads back", 30, rows.num_rows)
    table = Table(name, lake.nunatak, rows.column_names, rows.to_pylist())
    lab.compare("as PyIceberg wrote it", table, [lake.nunatak], orders.FILTERS)
    # A table has one name mapping for all its snapshots, so the past is read after the renames too.
    past = lake.pyiceberg.read(name, snapshot=stored.snapshot_by_name("early").snapshot_id)
    check_time_travel(lab, lake, table, past)
    table.change_rows()
    lab.compare("after nunatak changed its rows", table, [lake.nunatak, lake.pyiceberg, lake.spark])


def check(lab: Lab) -> None:
    lake = Warehouse(lab, "pyiceberg-writes")
    lake.pyiceberg.catalog.create_namespace("db")
    modes = {f"write.{change}.mode": "merge-on-read" for change in ("update", "merge")}
    for name, properties in [("db.py_v1", {"format-version": "1"}), ("db.py_v2_gzipped", modes)]:
        with lab.report.setting_up(f"PyIceberg writes {name}"):
            stored = create(lake, name, properties)
            append(stored, EARLY_ROWS)
            check_history(lab, lake, stored, gzipped=name.endswith("gzipped"))
    with lab.report.setting_up("PyIceberg adds files without field ids"):
        stored = create(lake, "db.py_added_files", modes)
        add_plain_files(lake, stored)
        check_history(lab, lake, stored)
