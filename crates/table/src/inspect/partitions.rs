//! The metadata table `partitions`.

use std::collections::HashMap;

use datafusion::arrow::array::RecordBatch;
use iceberg::spec::PrimitiveType::{Int, Long, Timestamptz};
use iceberg::spec::{DataContentType, Literal, SnapshotRef, Struct, TableMetadata};

use super::columns::{Columns, count, instant};
use super::listing::Listing;
use crate::Result;

struct Partition<'a> {
    values: &'a Struct,
    /// That of the file that was added last.
    spec_id: i32,
    last_updated: Option<&'a SnapshotRef>,
    data: Totals,
    position_deletes: Totals,
    equality_deletes: Totals,
}

#[derive(Default)]
struct Totals {
    records: u64,
    files: i32,
    bytes: u64,
}

pub(super) fn partitions(metadata: &TableMetadata, listing: &Listing) -> Result<RecordBatch> {
    let rows = gather(metadata, listing);
    let mut columns = Columns::of(&rows);
    if let Some(kind) = &listing.partition_type {
        columns.add("partition", kind.clone(), |row| Literal::Struct(row.values.clone()))?.add(
            "spec_id",
            Int,
            |row| Literal::int(row.spec_id),
        )?;
    }
    columns
        .add("record_count", Long, |row| count(row.data.records))?
        .add("file_count", Int, |row| Literal::int(row.data.files))?
        .add("total_data_file_size_in_bytes", Long, |row| count(row.data.bytes))?
        .add("position_delete_record_count", Long, |row| count(row.position_deletes.records))?
        .add("position_delete_file_count", Int, |row| Literal::int(row.position_deletes.files))?
        .add("equality_delete_record_count", Long, |row| count(row.equality_deletes.records))?
        .add("equality_delete_file_count", Int, |row| Literal::int(row.equality_deletes.files))?
        .add("last_updated_at", Timestamptz, |row| Some(instant(row.last_updated?.timestamp_ms())))?
        .add("last_updated_snapshot_id", Long, |row| Some(Literal::long(row.last_updated?.snapshot_id())))?
        .finish()
}

/// In the order in which the listing first names them.
fn gather<'a>(metadata: &'a TableMetadata, listing: &'a Listing) -> Vec<Partition<'a>> {
    let mut partitions: HashMap<&Struct, (usize, Partition)> = HashMap::new();
    for (place, file) in listing.files.iter().enumerate() {
        let (_, partition) = partitions.entry(&file.partition).or_insert_with(|| {
            let (data, position_deletes, equality_deletes) = Default::default();
            let (values, spec_id) = (&file.partition, file.spec_id);
            (
                place,
                Partition { values, spec_id, last_updated: None, data, position_deletes, equality_deletes },
            )
        });
        let added_by = file.entry.snapshot_id.and_then(|id| metadata.snapshot_by_id(id));
        let age = |snapshot: Option<&SnapshotRef>| snapshot.map(|s| (s.timestamp_ms(), s.sequence_number()));
        if age(added_by) > age(partition.last_updated) {
            (partition.last_updated, partition.spec_id) = (added_by, file.spec_id);
        }
        let totals = match file.entry.content_type() {
            DataContentType::Data => &mut partition.data,
            DataContentType::PositionDeletes => &mut partition.position_deletes,
            DataContentType::EqualityDeletes => &mut partition.equality_deletes,
        };
        totals.records = totals.records.saturating_add(file.entry.record_count());
        totals.files = totals.files.saturating_add(1);
        totals.bytes = totals.bytes.saturating_add(file.entry.file_size_in_bytes());
    }
    let mut partitions: Vec<_> = partitions.into_values().collect();
    partitions.sort_by_key(|(place, _)| *place);
    partitions.into_iter().map(|(_, partition)| partition).collect()
}
