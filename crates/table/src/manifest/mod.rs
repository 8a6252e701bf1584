//! Writing manifests.
//!
//! The `iceberg` crate's writer cannot be used: it refuses partition names that Avro does not allow, fails on a
//! spec whose source was dropped, and wants each bound in its column's present type.

mod avro;
mod entry;
mod tuple;

use bytes::Bytes;
use iceberg::spec::{
    FormatVersion, ManifestContentType, ManifestEntry, ManifestFile, ManifestStatus, PartitionSpec, Schema,
    TableMetadata, UNASSIGNED_SEQUENCE_NUMBER,
};
use nunatak_catalog::without_defaults;
use serde_json::json;

use self::avro::Container;
use self::tuple::TupleWriter;
use crate::{Error, ErrorKind, Result};

/// What the entries of one manifest share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    pub(crate) content: ManifestContentType,
    pub(crate) spec_id: i32,
}

impl Kind {
    pub(crate) fn of(manifest: &ManifestFile) -> Self {
        Self { content: manifest.content, spec_id: manifest.partition_spec_id }
    }
}

/// The content of a manifest of the snapshot `snapshot_id`, and its row in the manifest list.
pub(crate) fn encode(
    table: &TableMetadata,
    snapshot_id: i64,
    location: String,
    kind: Kind,
    entries: &[ManifestEntry],
) -> Result<(Bytes, ManifestFile)> {
    let version = table.format_version();
    let spec = table.partition_spec_by_id(kind.spec_id).ok_or_else(|| {
        let message = format!("The table has files of the partition spec {}, which it lacks.", kind.spec_id);
        Error::new(ErrorKind::CorruptFile, message)
    })?;
    let schema = schema_for(table, spec);
    let mut tuples = TupleWriter::new(spec, table, entries);
    let mut header = vec![
        ("avro.schema", entry::avro_schema(version, tuples.avro_schema()).to_string()),
        ("schema", json!(without_defaults(schema)?).to_string()),
        ("schema-id", schema.schema_id().to_string()),
        ("partition-spec", json!(spec.fields()).to_string()),
        ("partition-spec-id", spec.spec_id().to_string()),
        ("format-version", (version as u8).to_string()),
    ];
    if version > FormatVersion::V1 {
        header.push(("content", kind.content.to_string()));
    }
    let mut container = Container::new(&header);
    for entry in entries {
        entry::encode(container.next_record(), version, entry, &mut tuples)?;
    }
    let content = container.finish();

    let with = |status| entries.iter().filter(move |entry| entry.status == status);
    let files = |status| u32::try_from(with(status).count()).ok();
    let rows = |status| Some(with(status).map(ManifestEntry::record_count).fold(0, u64::saturating_add));
    let live = entries.iter().filter(|entry| entry.is_alive());
    let listed = ManifestFile {
        manifest_path: location,
        manifest_length: content.len() as i64,
        partition_spec_id: kind.spec_id,
        content: kind.content,
        sequence_number: UNASSIGNED_SEQUENCE_NUMBER,
        min_sequence_number: live
            .filter_map(|it| it.sequence_number)
            .min()
            .unwrap_or(UNASSIGNED_SEQUENCE_NUMBER),
        added_snapshot_id: snapshot_id,
        added_files_count: files(ManifestStatus::Added),
        existing_files_count: files(ManifestStatus::Existing),
        deleted_files_count: files(ManifestStatus::Deleted),
        added_rows_count: rows(ManifestStatus::Added),
        existing_rows_count: rows(ManifestStatus::Existing),
        deleted_rows_count: rows(ManifestStatus::Deleted),
        partitions: Some(tuples.summaries()),
        key_metadata: None,
        first_row_id: None,
    };
    Ok((content.into(), listed))
}

/// About how many bytes an entry takes in a manifest.
pub(crate) fn estimated_size(entry: &ManifestEntry) -> u64 {
    let file = &entry.data_file;
    (64 + file.file_path().len() + 12 * file.column_sizes().len() + 24 * file.lower_bounds().len()) as u64
}

/// The current schema, or else the newest that has every source of the spec.
fn schema_for<'a>(table: &'a TableMetadata, spec: &PartitionSpec) -> &'a Schema {
    let has_sources =
        |schema: &Schema| spec.fields().iter().all(|field| schema.field_by_id(field.source_id).is_some());
    let rank = |schema: &Schema| (schema.schema_id() == table.current_schema_id(), schema.schema_id());
    let usable = table.schemas_iter().filter(|schema| has_sources(schema));
    usable.max_by_key(|schema| rank(schema)).unwrap_or(table.current_schema())
}
