//! What a table's updates need beyond the `iceberg` crate: checks that it lacks, and Java's ways that it refuses.

use std::time::{SystemTime, UNIX_EPOCH};

use iceberg::TableUpdate;
use iceberg::spec::{
    FormatVersion, MAIN_BRANCH, PartitionField, Schema, Snapshot, TableMetadata, Transform,
    UnboundPartitionSpec,
};
use serde_json::json;

use super::App;
use super::failure::{Failure, Reply};

/// Iceberg's libraries refuse to load a table whose history goes back in time by more than this.
const CLOCK_SKEW_MS: i64 = 60_000;
/// Leaves later commits room to count on.
const MAX_NUMBER: i64 = 1 << 62;

/// The updates as Iceberg's Java library would apply them.
pub(super) fn as_in_java(base: &TableMetadata, updates: &[TableUpdate]) -> Reply<Vec<TableUpdate>> {
    let mut schemas: Vec<&Schema> = base.schemas_iter().map(|schema| &**schema).collect();
    let mut applied = Vec::new();
    for update in updates {
        match update {
            TableUpdate::AddSchema { schema } => schemas.push(schema),
            TableUpdate::AddSpec { spec } => {
                applied.push(TableUpdate::AddSpec { spec: with_void_fields_renamed(spec, &schemas)? });
                continue;
            }
            TableUpdate::RemoveSnapshots { snapshot_ids } => {
                applied.extend(snapshot_ids.iter().flat_map(|&snapshot_id| {
                    [
                        TableUpdate::RemoveStatistics { snapshot_id },
                        TableUpdate::RemovePartitionStatistics { snapshot_id },
                    ]
                }));
            }
            _ => {}
        }
        applied.push(update.clone());
    }
    Ok(applied)
}

/// Format 1 keeps a dropped partition field as `void`, and Java leaves it its column's name. Manifests go by ids.
fn with_void_fields_renamed(spec: &UnboundPartitionSpec, schemas: &[&Schema]) -> Reply<UnboundPartitionSpec> {
    let mut fields = spec.fields().to_vec();
    for field in fields.iter_mut().filter(|field| field.transform == Transform::Void) {
        if schemas.iter().any(|schema| schema.field_by_name(&field.name).is_some()) {
            field.name = format!("{}_{}", field.name, field.field_id.unwrap_or(field.source_id));
        }
    }
    // The crate's builder would refuse two time fields on one column.
    Ok(serde_json::from_value(json!({"fields": fields})).map_err(nunatak_dialect::Error::internal)?)
}

/// Before they are applied.
pub(super) fn check_each(app: &App, base: &TableMetadata, updates: &[TableUpdate]) -> Reply<()> {
    let mut numbers = Numbers::of(base);
    for update in updates {
        match update {
            TableUpdate::AssignUuid { uuid } if *uuid != base.uuid() => {
                return Err(Failure::bad_request("A table's UUID cannot change."));
            }
            TableUpdate::UpgradeFormatVersion { format_version } => numbers.format = *format_version,
            TableUpdate::AddSpec { spec } => {
                check_numbers(spec.fields().iter().map(|field| field.transform))?;
                if numbers.format > FormatVersion::V1 {
                    check_partition_ids(base, spec)?;
                }
            }
            TableUpdate::SetLocation { location } => app.check_location(location)?,
            TableUpdate::SetProperties { updates } => app.check_folder_properties(updates)?,
            TableUpdate::SetStatistics { statistics } => app.check_location(&statistics.statistics_path)?,
            TableUpdate::SetPartitionStatistics { partition_statistics } => {
                app.check_location(&partition_statistics.statistics_path)?;
            }
            TableUpdate::AddSnapshot { snapshot } => {
                app.check_location(snapshot.manifest_list())?;
                numbers.take(snapshot)?;
            }
            TableUpdate::SetSnapshotRef { ref_name, reference }
                if ref_name == MAIN_BRANCH && !reference.is_branch() =>
            {
                return Err(Failure::bad_request("main must be a branch."));
            }
            _ => {}
        }
    }
    Ok(())
}

/// From format 2 on, the id of a partition field means one thing in all specs.
fn check_partition_ids(base: &TableMetadata, spec: &UnboundPartitionSpec) -> Reply<()> {
    for new in spec.fields() {
        let fields = base.partition_specs_iter().flat_map(|spec| spec.fields());
        let owners: Vec<_> = fields.filter(|old| Some(old.field_id) == new.field_id).collect();
        let is_same = |old: &&PartitionField| {
            old.source_id == new.source_id
                && (old.transform == new.transform
                    || [old.transform, new.transform].contains(&Transform::Void))
        };
        if let Some(old) = owners.first().filter(|_| !owners.iter().any(is_same)) {
            return Err(Failure::bad_request(format!(
                "The partition field {} reuses the id {} of {}. Give it one above {}.",
                new.name,
                old.field_id,
                old.name,
                base.last_partition_id()
            )));
        }
    }
    Ok(())
}

/// After they are applied.
pub(super) fn check_result(next: &TableMetadata, updates: &[TableUpdate]) -> Reply<()> {
    let check_schema_of = |snapshot: &Snapshot| match snapshot.schema_id() {
        Some(id) if next.schema_by_id(id).is_none() => Err(Failure::bad_request(format!(
            "The snapshot {} needs the schema {id}, which the table would not have.",
            snapshot.snapshot_id()
        ))),
        _ => Ok(()),
    };
    updates.iter().try_for_each(|update| match update {
        TableUpdate::AddSnapshot { snapshot } => check_schema_of(snapshot),
        TableUpdate::RemoveSchemas { .. } => {
            next.snapshots().try_for_each(|snapshot| check_schema_of(snapshot))
        }
        TableUpdate::AddSortOrder { .. } => check_transforms(next),
        _ => Ok(()),
    })
}

pub(super) fn check_transforms(table: &TableMetadata) -> Reply<()> {
    let partitions = table.partition_specs_iter().flat_map(|spec| spec.fields()).map(|field| field.transform);
    let sorts = table.sort_orders_iter().flat_map(|order| &order.fields).map(|field| field.transform);
    check_numbers(partitions.chain(sorts))
}

fn check_numbers(mut transforms: impl Iterator<Item = Transform>) -> Reply<()> {
    let is_invalid = |transform: &Transform| match transform {
        Transform::Bucket(number) | Transform::Truncate(number) => {
            i32::try_from(*number).map_or(true, |it| it == 0)
        }
        _ => false,
    };
    match transforms.find(is_invalid) {
        Some(transform) => {
            Err(Failure::bad_request(format!("{transform} needs a number from 1 to {}.", i32::MAX)))
        }
        None => Ok(()),
    }
}

/// What a new snapshot must come after. One that doesn't was built on an older version, so the client must
/// build it again.
struct Numbers {
    format: FormatVersion,
    sequence: i64,
    next_row: u64,
    time_ms: i64,
}

impl Numbers {
    fn of(table: &TableMetadata) -> Self {
        Self {
            format: table.format_version(),
            sequence: table.last_sequence_number(),
            next_row: table.next_row_id(),
            time_ms: table.last_updated_ms(),
        }
    }

    fn take(&mut self, snapshot: &Snapshot) -> Reply<()> {
        let (id, sequence, time_ms) =
            (snapshot.snapshot_id(), snapshot.sequence_number(), snapshot.timestamp_ms());
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64);
        if time_ms > now + CLOCK_SKEW_MS {
            let message =
                format!("The snapshot {id} is dated more than a minute ahead. Check the client's clock.");
            return Err(Failure::bad_request(message));
        }
        let rows =
            snapshot.first_row_id().unwrap_or(0).saturating_add(snapshot.added_rows_count().unwrap_or(0));
        if sequence > MAX_NUMBER || rows > MAX_NUMBER as u64 {
            let message = format!("The snapshot {id} has a sequence number or a row id above {MAX_NUMBER}.");
            return Err(Failure::bad_request(message));
        }
        let is_first = sequence == 0 && self.sequence == 0 && snapshot.parent_snapshot_id().is_none();
        let behind = if self.format > FormatVersion::V1 && sequence <= self.sequence && !is_first {
            format!("its sequence number {sequence} is not above {}", self.sequence)
        } else if let Some(first) = snapshot.first_row_id().filter(|first| *first < self.next_row) {
            format!("its first row id {first} is below {}", self.next_row)
        } else if time_ms < self.time_ms - CLOCK_SKEW_MS {
            "it is dated more than a minute before the table's last change".to_owned()
        } else {
            self.sequence = sequence;
            self.time_ms = self.time_ms.max(time_ms);
            self.next_row = self.next_row.saturating_add(snapshot.added_rows_count().unwrap_or(0));
            return Ok(());
        };
        Err(Failure::conflict(format!("The snapshot {id} is out of date: {behind}.")))
    }
}
