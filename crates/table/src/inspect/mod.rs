//! A table's metadata as tables, with the columns that Iceberg's Spark integration gives them.

mod columns;
mod files;
mod listing;
mod partitions;
mod snapshots;

use std::collections::HashMap;

use datafusion::arrow::array::RecordBatch;
use iceberg::spec::{MAIN_BRANCH, SnapshotReference, SnapshotRetention};
use nunatak_catalog::{Storage, Table};
use serde_json::value::RawValue;

use self::listing::Listing;
use crate::{Error, ErrorKind, Result};

/// The metadata table `snapshots`, `history`, `refs`, `files` or `partitions`, or `None` for another name.
///
/// The name's case is ignored. `files` and `partitions` describe the snapshot `snapshot_id`, or else the
/// current one. The other three describe the whole table.
///
/// # Errors
///
/// If the table has no such snapshot, or one of its manifests can't be read.
pub async fn metadata_table(
    storage: &Storage,
    table: &Table,
    name: &str,
    snapshot_id: Option<i64>,
) -> Result<Option<RecordBatch>> {
    let metadata = table.metadata();
    let batch = match name.to_ascii_lowercase().as_str() {
        "snapshots" => snapshots::snapshots(metadata),
        "history" => snapshots::history(metadata),
        "refs" => snapshots::refs(table_refs(table)?),
        "files" => files::files(metadata, &Listing::read(storage, metadata, snapshot_id).await?),
        "partitions" => {
            partitions::partitions(metadata, &Listing::read(storage, metadata, snapshot_id).await?)
        }
        _ => return Ok(None),
    };
    batch.map(Some)
}

/// The table's branches and tags, by name. `main` is among them whenever there is a current snapshot.
///
/// # Errors
///
/// If the references in the table's metadata are not valid.
pub fn table_refs(table: &Table) -> Result<HashMap<String, SnapshotReference>> {
    let invalid = |cause: serde_json::Error| {
        let location = table.metadata_location();
        Error::new(
            ErrorKind::CorruptFile,
            format!("The branches and tags in {location} are not valid: {cause}."),
        )
    };
    let keys: HashMap<String, &RawValue> = serde_json::from_slice(table.json()).map_err(invalid)?;
    let refs: Option<HashMap<_, _>> =
        serde_json::from_str(keys.get("refs").map_or("null", |refs| refs.get())).map_err(invalid)?;
    let mut refs = refs.unwrap_or_default();
    if let Some(current) = table.metadata().current_snapshot_id() {
        let main = SnapshotReference::new(current, SnapshotRetention::branch(None, None, None));
        refs.entry(MAIN_BRANCH.to_owned()).or_insert(main);
    }
    Ok(refs)
}
