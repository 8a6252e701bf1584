//! Partition specs with two time fields on one column, such as `day(ts)` and `hour(ts)`.
//!
//! That is how Iceberg's Java library moves a table to finer partitions. The `iceberg` crate reads such a spec, but
//! its builder refuses to add one, or to finish while one is the default. So updates are applied while each time
//! transform is disguised as a bucket count that no valid table has.

use std::collections::HashSet;

use bytes::Bytes;
use iceberg::TableUpdate;
use iceberg::spec::{PartitionSpecRef, TableMetadata, Transform};
use serde_json::Value;

use super::{items_mut, parse_object, parse_table, unwritable, write_table};
use crate::error::Result;

/// Each transform, and its disguise.
const DISGUISES: [[&str; 2]; 4] = [
    ["year", "bucket[4000000001]"],
    ["month", "bucket[4000000002]"],
    ["day", "bucket[4000000003]"],
    ["hour", "bucket[4000000004]"],
];

#[derive(Clone, Copy)]
enum Way {
    Hide,
    Show,
}

/// Whether the table has such a spec, or the updates add one.
pub(crate) fn has_two_time_fields(table: &TableMetadata, updates: &[TableUpdate]) -> bool {
    let adds_two = |update: &TableUpdate| match update {
        TableUpdate::AddSpec { spec } => are_two(spec.fields().iter().map(|it| (it.source_id, it.transform))),
        _ => false,
    };
    table.partition_specs_iter().any(is_by_two_time_fields) || updates.iter().any(adds_two)
}

pub(super) fn is_by_two_time_fields(spec: &PartitionSpecRef) -> bool {
    are_two(spec.fields().iter().map(|it| (it.source_id, it.transform)))
}

fn are_two(fields: impl Iterator<Item = (i32, Transform)>) -> bool {
    let is_time = |it| matches!(it, Transform::Year | Transform::Month | Transform::Day | Transform::Hour);
    let mut sources = HashSet::new();
    !fields.filter(|(_, transform)| is_time(*transform)).all(|(source, _)| sources.insert(source))
}

/// What `apply` makes of the table with this text, if it could take two time fields.
pub(crate) fn with_time_fields_hidden(
    text: &[u8],
    mut updates: Vec<TableUpdate>,
    apply: impl FnOnce(TableMetadata, Vec<TableUpdate>) -> Result<TableMetadata>,
) -> Result<TableMetadata> {
    for update in &mut updates {
        if let TableUpdate::AddSpec { spec } = update {
            let mut hidden = serde_json::to_value(&*spec).map_err(unwritable)?;
            turn_fields(items_mut(&mut hidden, "fields"), Way::Hide);
            *spec = serde_json::from_value(hidden).map_err(unwritable)?;
        }
    }
    let text = turned(text, Way::Hide)?;
    let base = parse_table(&text)?;
    let next = write_table(Some((&text, &base)), &apply(base.clone(), updates)?)?;
    let next = parse_table(&turned(&next, Way::Show)?)?;
    // A bucket takes more types than the transform that it stood for.
    for spec in next.partition_specs_iter().filter(|it| base.partition_spec_by_id(it.spec_id()).is_none()) {
        spec.partition_type(next.current_schema())?;
    }
    Ok(next)
}

fn turned(text: &[u8], way: Way) -> Result<Bytes> {
    let mut table = parse_object(text)?;
    for spec in items_mut(&mut table, "partition-specs") {
        turn_fields(items_mut(spec, "fields"), way);
    }
    turn_fields(items_mut(&mut table, "partition-spec"), way);
    Ok(serde_json::to_vec(&table).map_err(unwritable)?.into())
}

fn turn_fields<'a>(fields: impl Iterator<Item = &'a mut Value>, way: Way) {
    for transform in fields.filter_map(|field| field.get_mut("transform")) {
        let mut pairs = DISGUISES.iter().map(|&[real, disguise]| match way {
            Way::Hide => (real, disguise),
            Way::Show => (disguise, real),
        });
        if let Some((_, to)) = pairs.find(|(from, _)| *transform == *from) {
            *transform = to.into();
        }
    }
}
