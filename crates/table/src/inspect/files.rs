//! The metadata table `files`.

use std::collections::HashMap;

use datafusion::arrow::array::RecordBatch;
use iceberg::spec::PrimitiveType::{self, Binary, Int, Long};
use iceberg::spec::{DataFile, Datum, Literal, Schema, TableMetadata, Type};

use super::columns::{Columns, count, list_type, map, map_type, struct_type};
use super::listing::{ListedFile, Listing};
use crate::Result;
use crate::scan::widened;

const TEXT: PrimitiveType = PrimitiveType::String;

type Metric<T> = fn(&DataFile) -> &HashMap<i32, T>;

/// Each with its name as a column, and as a field of `readable_metrics`.
const COUNTS: [(&str, &str, Metric<u64>); 4] = [
    ("column_sizes", "column_size", DataFile::column_sizes),
    ("value_counts", "value_count", DataFile::value_counts),
    ("null_value_counts", "null_value_count", DataFile::null_value_counts),
    ("nan_value_counts", "nan_value_count", DataFile::nan_value_counts),
];
const BOUNDS: [(&str, &str, Metric<Datum>); 2] = [
    ("lower_bounds", "lower_bound", DataFile::lower_bounds),
    ("upper_bounds", "upper_bound", DataFile::upper_bounds),
];

pub(super) fn files(metadata: &TableMetadata, listing: &Listing) -> Result<RecordBatch> {
    let mut columns = Columns::of(&listing.files);
    columns
        .add("content", Int, |row| Literal::int(file(row).content_type() as i32))?
        .add("file_path", TEXT, |row| Literal::string(file(row).file_path()))?
        .add("file_format", TEXT, |row| Literal::string(file(row).file_format().to_string().to_uppercase()))?
        .add("spec_id", Int, |row| Literal::int(row.spec_id))?;
    if let Some(kind) = &listing.partition_type {
        columns.add("partition", kind.clone(), |row| Literal::Struct(row.partition.clone()))?;
    }
    columns.add("record_count", Long, |row| count(file(row).record_count()))?.add(
        "file_size_in_bytes",
        Long,
        |row| count(file(row).file_size_in_bytes()),
    )?;
    for (name, _, counts) in COUNTS {
        columns
            .add(name, map_type(Int, Long), |row| metric(file(row), counts, |number| Some(count(*number))))?;
    }
    for (name, _, bounds) in BOUNDS {
        let bytes = |bound: &Datum| bound.to_bytes().ok().map(Literal::binary);
        columns.add(name, map_type(Int, Binary), |row| metric(file(row), bounds, bytes))?;
    }
    let primitives = primitives(metadata.current_schema());
    columns
        .add("key_metadata", Binary, |row| Some(Literal::binary(file(row).key_metadata()?.to_vec())))?
        .add("split_offsets", list_type(Long), |row| Some(list(file(row).split_offsets()?, Literal::long)))?
        .add("equality_ids", list_type(Int), |row| Some(list(&file(row).equality_ids()?, Literal::int)))?
        .add("sort_order_id", Int, |row| file(row).sort_order_id().map(Literal::int))?
        .add("first_row_id", Long, |row| file(row).first_row_id().map(Literal::long))?
        .add("referenced_data_file", TEXT, |row| file(row).referenced_data_file().map(Literal::string))?
        .add("content_offset", Long, |row| file(row).content_offset().map(Literal::long))?
        .add("content_size_in_bytes", Long, |row| file(row).content_size_in_bytes().map(Literal::long))?
        .add("readable_metrics", readable_type(&primitives), |row| readable(file(row), &primitives))?
        .finish()
}

fn file(row: &ListedFile) -> &DataFile {
    &row.entry.data_file
}

fn list<T: Copy>(items: &[T], convert: fn(T) -> Literal) -> Literal {
    Literal::List(items.iter().map(|item| Some(convert(*item))).collect())
}

/// The manifest's parser can't tell a null map from an empty one. A file without value counts has nulls.
fn metric<T>(file: &DataFile, of: Metric<T>, convert: impl Fn(&T) -> Option<Literal>) -> Option<Literal> {
    let is_null = of(file).is_empty() && file.value_counts().is_empty();
    (!is_null).then(|| map(of(file), |id, value| (Literal::int(*id), convert(value))))
}

/// A primitive field at any depth: its full name, its id and its type.
type Primitive<'a> = (&'a str, i32, &'a PrimitiveType);

fn primitives(schema: &Schema) -> Vec<Primitive<'_>> {
    let fields = schema.field_id_to_fields().values();
    let mut primitives: Vec<_> = fields
        .filter_map(|field| {
            Some((schema.name_by_field_id(field.id)?, field.id, field.field_type.as_primitive_type()?))
        })
        .collect();
    primitives.sort_by_key(|(name, ..)| *name);
    primitives
}

fn readable_type(primitives: &[Primitive]) -> Type {
    struct_type(primitives.iter().map(|&(name, _, kind)| {
        let counts = COUNTS.map(|(_, name, _)| (name, Long.into()));
        let bounds = BOUNDS.map(|(_, name, _)| (name, kind.clone().into()));
        (name, struct_type(counts.into_iter().chain(bounds)))
    }))
}

fn readable(file: &DataFile, primitives: &[Primitive]) -> Literal {
    let of_field = |(_, id, kind): &Primitive| {
        let counts = COUNTS.map(|(.., counts)| counts(file).get(id).copied().map(count));
        let bounds = BOUNDS.map(|(.., bounds)| decode(bounds(file).get(id)?, kind));
        Some(Literal::Struct(counts.into_iter().chain(bounds).collect()))
    };
    Literal::Struct(primitives.iter().map(of_field).collect())
}

/// A bound may be older than its column's type. Its length tells a date that is now a timestamp.
fn decode(raw: &Datum, kind: &PrimitiveType) -> Option<Literal> {
    let bytes = raw.to_bytes().ok()?;
    match kind {
        PrimitiveType::Timestamp | PrimitiveType::TimestampNs if bytes.len() == 4 => {
            widened(&Datum::try_from_bytes(&bytes, PrimitiveType::Date).ok()?.into(), kind)
        }
        _ => Datum::try_from_bytes(&bytes, kind.clone()).ok().map(Literal::from),
    }
}
