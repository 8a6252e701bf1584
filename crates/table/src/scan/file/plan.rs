//! Decides, once for a file, where each wanted field comes from.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use datafusion::parquet::basic::Type as PhysicalType;
use datafusion::parquet::schema::types::SchemaDescriptor;

use super::{FileHandle, ScanFile};
use crate::scan::column::{Column, FieldPath};
use crate::scan::convert::is_readable;
use crate::scan::row_metadata::is_computed;
use crate::{Error, ErrorKind, Result};

/// How a file's columns are recognised.
#[derive(Debug)]
pub(in crate::scan) enum Matching {
    /// By field id. The name mapping, if the table has one, gives each id's names in files without ids.
    ById {
        name_mapping: Option<HashMap<i32, Vec<String>>>,
    },
    ByName,
}

/// How to make one field's array.
#[derive(Debug)]
pub(super) struct FieldRead {
    pub column: Arc<Column>,
    pub source: Source,
}

#[derive(Debug)]
pub(super) enum Source {
    /// A partition value, an initial default, or null.
    Constant(ScalarValue),
    /// A stored primitive: the decoded array at `position` among its siblings, and Parquet's column `leaf`.
    Leaf { position: usize, leaf: usize },
    /// A stored struct, list or map.
    Nested { position: usize, children: Vec<FieldRead> },
}

#[derive(Debug)]
pub(super) struct ReadPlan {
    pub columns: Vec<FieldRead>,
    /// The Parquet columns to decode.
    pub leaves: BTreeSet<usize>,
    /// The whole file's schema, with the types to decode to.
    pub decoded_schema: SchemaRef,
    /// The same types, by Parquet column.
    pub leaf_fields: Vec<FieldRef>,
}

impl ReadPlan {
    pub fn new(
        file: &ScanFile,
        stored: &Schema,
        parquet: &SchemaDescriptor,
        columns: &[Arc<Column>],
        matching: &Matching,
    ) -> Result<Self> {
        let has_ids = stored.fields().iter().any(|field| field_id(field).is_some());
        if !has_ids && matches!(matching, Matching::ById { name_mapping: None }) {
            return Err(without_ids(file, "columns"));
        }
        let mut planner =
            Planner { file, matching, leaves: BTreeSet::new(), in_nanoseconds: BTreeSet::new() };
        let columns = planner.fields(columns, &number_leaves(stored.fields(), 0), false)?;

        let mut leaf_fields = Vec::new();
        let mut decode_as = |field: &Field| {
            let leaf = leaf_fields.len();
            let is_int96 =
                parquet.columns().get(leaf).is_some_and(|c| c.physical_type() == PhysicalType::INT96);
            let data_type = match field.data_type() {
                DataType::Utf8 => DataType::Utf8View,
                // As nanoseconds, INT96 wraps outside the years 1677 to 2262.
                _ if is_int96 && !planner.in_nanoseconds.contains(&leaf) => {
                    DataType::Timestamp(TimeUnit::Microsecond, None)
                }
                other => other.clone(),
            };
            leaf_fields.push(Arc::new(field.clone().with_data_type(data_type.clone())));
            data_type
        };
        let fields: Fields = stored.fields().iter().map(|field| map_leaves(field, &mut decode_as)).collect();
        if leaf_fields.len() != parquet.num_columns() {
            return Err(file.handle.corrupt("its schema doesn't account for all its columns"));
        }
        Ok(Self {
            columns,
            leaves: planner.leaves,
            decoded_schema: Arc::new(Schema::new(fields)),
            leaf_fields,
        })
    }

    /// The source of the field, or of the struct around it that is constant, with that one's depth.
    pub fn source_of(&self, path: &FieldPath) -> Option<(usize, &Source)> {
        if is_computed(path.field.id) {
            return None;
        }
        let mut level = &self.columns;
        for (depth, step) in path.steps().enumerate() {
            match &level.iter().find(|read| read.column.id == step.id)?.source {
                Source::Nested { children, .. } => level = children,
                source => return Some((depth, source)),
            }
        }
        None
    }
}

/// A field of the file, and the Parquet columns beneath it.
struct Stored<'a> {
    field: &'a Field,
    leaves: Range<usize>,
}

struct Planner<'a> {
    file: &'a ScanFile,
    matching: &'a Matching,
    leaves: BTreeSet<usize>,
    in_nanoseconds: BTreeSet<usize>,
}

impl Planner<'_> {
    /// Plans the fields of one struct, or the file's own columns.
    fn fields(
        &mut self,
        wanted: &[Arc<Column>],
        stored: &[Stored],
        is_nested: bool,
    ) -> Result<Vec<FieldRead>> {
        let ids: Vec<_> = stored.iter().map(|stored| field_id(stored.field)).collect();
        // Reversed, so that the first of two fields with one id is found.
        let by_id = ids.iter().enumerate().rev().filter_map(|(at, id)| Some(((*id)?, at))).collect();
        let found: Vec<_> = wanted.iter().map(|column| self.find(column, stored, &ids, &by_id)).collect();
        let decoded = Vec::from_iter(found.iter().flatten().map(|(at, _)| *at).collect::<BTreeSet<_>>());
        if is_nested && decoded.is_empty() {
            if ids.iter().all(Option::is_none)
                && matches!(self.matching, Matching::ById { name_mapping: None })
            {
                return Err(without_ids(self.file, "nested fields"));
            }
            // Only a stored field can tell in which rows the struct itself is null.
            let cheapest = stored.iter().min_by_key(|stored| stored.leaves.len());
            self.leaves.extend(cheapest.into_iter().flat_map(|stored| stored.leaves.clone()));
        }
        let reads = wanted.iter().zip(found).map(|(column, found)| match found {
            Some((at, stored)) => {
                self.field(column, stored, decoded.partition_point(|earlier| *earlier < at))
            }
            None => {
                let source = Source::Constant(column.value_when_absent(&self.file.partition)?);
                Ok(FieldRead { column: Arc::clone(column), source })
            }
        });
        reads.collect()
    }

    /// In the specification's order: by id, then not at all if the partition has it, then by mapped name.
    fn find<'s>(
        &self,
        column: &Column,
        stored: &'s [Stored<'s>],
        ids: &[Option<i32>],
        by_id: &HashMap<i32, usize>,
    ) -> Option<(usize, &'s Stored<'s>)> {
        let in_partition = self.file.partition.contains_key(&column.id);
        let at = match self.matching {
            _ if column.data_type == DataType::Null => None,
            Matching::ByName => stored.iter().position(|s| !in_partition && *s.field.name() == column.name),
            Matching::ById { name_mapping } => by_id.get(&column.id).copied().or_else(|| {
                let names = name_mapping.as_ref().filter(|_| !in_partition)?.get(&column.id)?;
                stored.iter().zip(ids).position(|(s, id)| id.is_none() && names.contains(s.field.name()))
            }),
        }?;
        Some((at, stored.get(at)?))
    }

    fn field(&mut self, column: &Arc<Column>, stored: &Stored, position: usize) -> Result<FieldRead> {
        let stored_type = stored.field.data_type();
        let inside = number_leaves(children(stored_type), stored.leaves.start);
        let source = match (&column.data_type, stored_type) {
            (DataType::Struct(_), DataType::Struct(_)) => {
                Source::Nested { position, children: self.fields(&column.children, &inside, true)? }
            }
            // An element, key or value lives and dies with its list or map, so its place identifies it.
            (DataType::List(_), DataType::List(_)) | (DataType::Map(..), DataType::Map(..)) => {
                let pairs = column.children.iter().zip(&inside).enumerate();
                let children = pairs.map(|(at, (child, stored))| self.field(child, stored, at));
                Source::Nested { position, children: children.collect::<Result<_>>()? }
            }
            // A variant in a list or map is decoded for its count alone.
            (DataType::Null, _) => {
                self.leaves.extend(stored.leaves.clone());
                Source::Constant(ScalarValue::Null)
            }
            (wanted, _) if is_readable(stored_type, column) => {
                let leaf = stored.leaves.start;
                self.leaves.insert(leaf);
                if matches!(wanted, DataType::Timestamp(TimeUnit::Nanosecond, _)) {
                    self.in_nanoseconds.insert(leaf);
                }
                Source::Leaf { position, leaf }
            }
            (wanted, _) => {
                let (FileHandle { kind, location, .. }, name) = (&self.file.handle, &column.name);
                let message = format!(
                    "The {kind} {location} stores `{name}` as {stored_type}, which can't be read as {wanted}."
                );
                return Err(Error::new(ErrorKind::CorruptFile, message)
                    .with_hint("Rewrite the file with the column's type, or remove it from the table."));
            }
        };
        Ok(FieldRead { column: Arc::clone(column), source })
    }
}

fn without_ids(file: &ScanFile, what: &str) -> Error {
    let FileHandle { kind, location, .. } = &file.handle;
    let message =
        format!("The {kind} {location} has {what} without field ids, and the table has no name mapping.");
    Error::new(ErrorKind::Unsupported, message)
        .with_hint("Set the table property schema.name-mapping.default.")
}

/// Whether one of the fields, or a field inside one, has the id.
pub(super) fn has_field_id(fields: &[FieldRef], id: i32) -> bool {
    fields.iter().any(|field| field_id(field) == Some(id) || has_field_id(children(field.data_type()), id))
}

fn field_id(field: &Field) -> Option<i32> {
    field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse().ok()
}

/// A struct's fields, a list's element, or a map's key and value.
pub(in crate::scan) fn children(data_type: &DataType) -> &[FieldRef] {
    match data_type {
        DataType::Struct(fields) => fields,
        DataType::List(element) => std::slice::from_ref(element),
        DataType::Map(entries, _) => children(entries.data_type()),
        _ => &[],
    }
}

fn leaf_count(field: &Field) -> usize {
    match children(field.data_type()) {
        [] => 1,
        fields => fields.iter().map(|field| leaf_count(field)).sum(),
    }
}

fn number_leaves(fields: &[FieldRef], mut next: usize) -> Vec<Stored<'_>> {
    let mut numbered = Vec::with_capacity(fields.len());
    for field in fields {
        let leaves = next..next + leaf_count(field);
        next = leaves.end;
        numbered.push(Stored { field, leaves });
    }
    numbered
}

fn map_leaves(field: &Field, change: &mut impl FnMut(&Field) -> DataType) -> Field {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|f| map_leaves(f, change)).collect()),
        DataType::List(element) => DataType::List(Arc::new(map_leaves(element, change))),
        DataType::Map(entries, sorted) => DataType::Map(Arc::new(map_leaves(entries, change)), *sorted),
        _ => change(field),
    };
    field.clone().with_data_type(data_type)
}
