//! Keeps an update from breaking the table's partitioning or sort order.

use iceberg::spec::{PartitionField, TableMetadata, Transform};

use crate::draft::{Attribute, Outcome};
use crate::index::{FieldId, Node};
use crate::promote::is_date_promotion;
use crate::{Error, ErrorKind, Result};

pub(crate) fn check(table: &TableMetadata, outcome: &Outcome) -> Result<()> {
    for field in table.default_partition_spec().fields() {
        let user = format!("the table is partitioned by it, in partition field {}", field.name);
        let hint = "Remove that field from the table's partitioning first.";
        check_source_stays(outcome, field.source_id, ErrorKind::PartitionField, &user, hint)?;
        check_name_is_free(outcome, field, |node| {
            field.transform == Transform::Identity && node.field.id == field.source_id
        })?;
    }
    // Files written under earlier partitionings are still pruned by their partition values.
    let mut specs: Vec<_> = table.partition_specs_iter().collect();
    specs.sort_by_key(|spec| spec.spec_id());
    for field in specs.into_iter().flat_map(|spec| spec.fields()) {
        if !survives_date_promotion(field.transform) {
            let user = format!("partition field {} ({})", field.name, field.transform);
            check_values_stay(outcome, field.source_id, ErrorKind::PartitionField, &user)?;
        }
        // The iceberg crate refuses any partition field's name, unless a column has had it before.
        check_name_is_free(outcome, field, |node| {
            node.path.dotted() != field.name
                || table.schemas_iter().any(|schema| schema.field_by_name(&field.name).is_some())
        })?;
    }
    for field in &table.default_sort_order().fields {
        let hint = "Remove it from the table's sort order first.";
        check_source_stays(
            outcome,
            field.source_id,
            ErrorKind::SortField,
            "the table is sorted by it",
            hint,
        )?;
        // Dates sort as their midnights do, but they hash differently.
        if matches!(field.transform, Transform::Bucket(_) | Transform::Unknown) {
            let user = format!("the sort order's {}", field.transform);
            check_values_stay(outcome, field.source_id, ErrorKind::SortField, &user)?;
        }
    }
    Ok(())
}

/// Whether a date and its midnight have the same partition value.
pub(crate) fn survives_date_promotion(transform: Transform) -> bool {
    matches!(transform, Transform::Year | Transform::Month | Transform::Day | Transform::Void)
}

fn check_source_stays(outcome: &Outcome, id: FieldId, kind: ErrorKind, user: &str, hint: &str) -> Result<()> {
    let Some(old) = outcome.old.get(id).filter(|_| outcome.new.get(id).is_none()) else { return Ok(()) };
    let change = outcome
        .old
        .lineage(id)
        .find_map(|n| outcome.trace.last_write(n.field.id, Some(Attribute::Existence)));
    Err(Error::new(kind, format!("Cannot drop {}: {user}.", old.path), hint).on(&old.path).at(change))
}

fn check_values_stay(outcome: &Outcome, id: FieldId, kind: ErrorKind, user: &str) -> Result<()> {
    let Some((old, new)) = outcome.old.get(id).zip(outcome.new.get(id)) else { return Ok(()) };
    let (from, to) = (&old.field.field_type, &new.field.field_type);
    if !is_date_promotion(from, to) {
        return Ok(());
    }
    Err(Error::new(
        kind,
        format!("Cannot change {} from {from} to {to}: {user} would differ for existing rows.", old.path),
        format!("Add a {to} column and fill it from this one."),
    )
    .on(&old.path)
    .at(outcome.trace.last_write(id, Some(Attribute::Type))))
}

/// Refuses a column that newly takes a partition field's name, unless it `may_share` it.
fn check_name_is_free(
    outcome: &Outcome,
    field: &PartitionField,
    may_share: impl Fn(&Node) -> bool,
) -> Result<()> {
    let name = field.name.as_str().into();
    let Some(node) = outcome.new.find(&name, true)? else { return Ok(()) };
    let had_name = outcome.old.find(&name, true)?.is_some_and(|old| old.field.id == node.field.id);
    if had_name || may_share(node) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::PartitionField,
        format!("Cannot name a column {name}: a partition field has that name."),
        "Choose another name.",
    )
    .on(&node.path)
    .at(outcome.new.lineage(node.field.id).find_map(|n| outcome.trace.last_write(n.field.id, None))))
}
