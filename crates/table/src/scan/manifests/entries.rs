//! Manifest entries for use outside a scan: to show, or to write into another manifest.

use iceberg::spec::{DataFileBuilder, Datum, ManifestEntry, ManifestFile, TableMetadata};
use nunatak_catalog::Storage;

use super::id_map::IdMap;
use super::load::{Listed, Loaded, load};
use super::types::current_partition;
use crate::Result;
use crate::scan::failure;

/// Every entry of a manifest, those with the status `Deleted` too, whatever the format of their files.
///
/// - Snapshot ids, both sequence numbers and a data file's `first_row_id` are inherited.
/// - Partition values are of their [`partition_value_type`](super::partition_value_type).
/// - Bounds are binary datums that hold the stored bytes. So they are written back unchanged, but can't be
///   compared.
pub(crate) async fn read_manifest(
    storage: &Storage,
    metadata: &TableMetadata,
    manifest: &ManifestFile,
) -> Result<Vec<ManifestEntry>> {
    let loaded = load(storage, manifest).await?;
    loaded.all().map(|listed| complete(metadata, manifest, &loaded, listed)).collect()
}

fn complete(
    metadata: &TableMetadata,
    manifest: &ManifestFile,
    loaded: &Loaded,
    listed: Listed<'_>,
) -> Result<ManifestEntry> {
    let Listed { entry, file, .. } = listed;
    let datums =
        |bounds: &IdMap| bounds.bounds().map(|(id, bytes)| (id, Datum::binary(bytes.to_vec()))).collect();
    let mut copy = DataFileBuilder::default();
    copy.content(file.content)
        .file_path(file.location.clone())
        .file_format(file.format)
        .partition_spec_id(manifest.partition_spec_id)
        .partition(current_partition(metadata, loaded.header(), file))
        .record_count(file.rows)
        .file_size_in_bytes(file.size)
        .column_sizes(file.column_sizes.counts())
        .value_counts(file.value_counts.counts())
        .null_value_counts(file.null_counts.counts())
        .nan_value_counts(file.nan_counts.counts())
        .lower_bounds(datums(&file.lower_bounds))
        .upper_bounds(datums(&file.upper_bounds))
        .key_metadata(file.key_metadata.clone())
        .split_offsets(file.split_offsets.clone())
        .equality_ids(file.equality_ids.clone())
        .first_row_id(listed.first_row_id)
        .referenced_data_file(file.referenced_data_file.clone())
        .content_offset(file.content_offset)
        .content_size_in_bytes(file.content_size);
    if let Some(id) = file.sort_order_id {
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
