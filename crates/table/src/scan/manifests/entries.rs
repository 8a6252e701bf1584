//! Manifest entries for use outside a scan: to show, or to write into another manifest.

use std::collections::BTreeSet;

use iceberg::spec::{DataFileBuilder, ManifestEntry, ManifestFile, TableMetadata};
use nunatak_catalog::Storage;

use super::load::{Listed, Loaded, load};
use super::types::current_partition;
use crate::Result;
use crate::scan::failure;

/// Every entry of a manifest, those with the status `Deleted` too, whatever the format of their files.
///
/// - Snapshot ids, both sequence numbers and a data file's `first_row_id` are inherited.
/// - Partition values are of their [`partition_value_type`](super::partition_value_type).
/// - The bounds of the table's columns, dropped or not, are binary datums that hold the stored bytes. So
///   they are written back unchanged, but can't be compared.
pub(crate) async fn read_manifest(
    storage: &Storage,
    metadata: &TableMetadata,
    manifest: &ManifestFile,
) -> Result<Vec<ManifestEntry>> {
    let fields = metadata.schemas_iter().flat_map(|schema| schema.field_id_to_fields().values());
    let field_ids: BTreeSet<_> =
        fields.filter(|field| field.field_type.is_primitive()).map(|field| field.id).collect();
    let loaded = load(storage, manifest, &Vec::from_iter(field_ids)).await?;
    loaded.entries.iter().map(|listed| complete(metadata, manifest, &loaded, listed)).collect()
}

fn complete(
    metadata: &TableMetadata,
    manifest: &ManifestFile,
    loaded: &Loaded,
    listed: &Listed,
) -> Result<ManifestEntry> {
    let (entry, file) = (&listed.entry, listed.file());
    let mut copy = DataFileBuilder::default();
    copy.content(file.content_type())
        .file_path(file.file_path().to_owned())
        .file_format(file.file_format())
        .partition_spec_id(manifest.partition_spec_id)
        .partition(current_partition(metadata, &loaded.header, file))
        .record_count(file.record_count())
        .file_size_in_bytes(file.file_size_in_bytes())
        .column_sizes(file.column_sizes().clone())
        .value_counts(file.value_counts().clone())
        .null_value_counts(file.null_value_counts().clone())
        .nan_value_counts(file.nan_value_counts().clone())
        .lower_bounds(file.lower_bounds().clone())
        .upper_bounds(file.upper_bounds().clone())
        .key_metadata(file.key_metadata().map(<[u8]>::to_vec))
        .split_offsets(file.split_offsets().map(<[i64]>::to_vec))
        .equality_ids(file.equality_ids())
        .first_row_id(listed.first_row_id)
        .referenced_data_file(file.referenced_data_file())
        .content_offset(file.content_offset())
        .content_size_in_bytes(file.content_size_in_bytes());
    if let Some(id) = file.sort_order_id() {
        copy.sort_order_id(id);
    }
    Ok(ManifestEntry {
        status: entry.status,
        snapshot_id: entry.snapshot_id.or(Some(manifest.added_snapshot_id)),
        sequence_number: Some(listed.sequence_number),
        file_sequence_number: entry.file_sequence_number.or(Some(manifest.sequence_number)),
        data_file: copy.build().map_err(failure::internal)?,
    })
}
