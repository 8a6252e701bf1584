//! The manifest, manifest list and summary of a snapshot that adds data files.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::spec::{
    FormatVersion, ManifestFile, ManifestList, ManifestListWriter, ManifestWriterBuilder, Operation,
    PartitionSpec, Snapshot, SnapshotSummaryCollector, Summary, TableMetadata, UNASSIGNED_SEQUENCE_NUMBER,
};
use nunatak_catalog::{Storage, UncommittedFiles, metadata_folder, without_defaults};
use uuid::Uuid;

use crate::write::WrittenFiles;
use crate::{Error, ErrorKind, Result};

/// Each total of a summary, and what an append adds to it.
const TOTALS: [(&str, &str); 6] = [
    ("total-records", "added-records"),
    ("total-files-size", "added-files-size"),
    ("total-data-files", "added-data-files"),
    ("total-delete-files", "added-delete-files"),
    ("total-position-deletes", "added-position-deletes"),
    ("total-equality-deletes", "added-equality-deletes"),
];

/// Written files with their manifest, ready to go on top of any version of the table.
pub(super) struct PendingSnapshot<'a> {
    written: &'a WrittenFiles,
    id: i64,
    manifest: ManifestFile,
    manifest_version: FormatVersion,
}

impl<'a> PendingSnapshot<'a> {
    /// Writes the manifest, which then shares the fate of the data files.
    pub(super) async fn new(table: &TableMetadata, written: &'a WrittenFiles) -> Result<Self> {
        let id = rand::random_range(1..=i64::MAX);
        let manifest = write_manifest(table, written, id, &written.uncommitted).await?;
        Ok(Self { written, id, manifest, manifest_version: table.format_version() })
    }

    /// The snapshot on top of the table's current one, and every new file that it refers to.
    pub(super) async fn on_top_of(&self, table: &TableMetadata) -> Result<(Snapshot, Vec<UncommittedFiles>)> {
        let storage = self.written.uncommitted.storage();
        let files = UncommittedFiles::new(storage);
        // A format 1 manifest cannot inherit a sequence number.
        let mut manifests = if table.format_version() == self.manifest_version {
            vec![self.manifest.clone()]
        } else {
            vec![write_manifest(table, self.written, self.id, &files).await?]
        };
        let parent = table.current_snapshot();
        if let Some(parent) = parent {
            let inherited =
                read_manifest_list(storage, parent.manifest_list(), table.format_version()).await?;
            manifests.extend(inherited.filter(|it| it.has_added_files() || it.has_existing_files()));
        }

        let location = new_metadata_file(table, &format!("snap-{}-{}.avro", self.id, Uuid::new_v4()), &files);
        let output = storage.file_io().new_output(&location)?.writer().await?;
        let (parent_id, sequence_number) = (table.current_snapshot_id(), table.next_sequence_number());
        let first_row_id = table.next_row_id();
        let mut list = match table.format_version() {
            FormatVersion::V1 => ManifestListWriter::v1(output, self.id, parent_id),
            FormatVersion::V2 => ManifestListWriter::v2(output, self.id, parent_id, sequence_number),
            FormatVersion::V3 => {
                ManifestListWriter::v3(output, self.id, parent_id, sequence_number, Some(first_row_id))
            }
        };
        list.add_manifests(manifests.into_iter())?;
        // More than the rows added, if older manifests got their row ids here, after an upgrade.
        let next_row_id = list.next_row_id();
        list.close().await?;

        let snapshot = Snapshot::builder()
            .with_snapshot_id(self.id)
            .with_parent_snapshot_id(parent_id)
            .with_sequence_number(sequence_number)
            // History must stay in order when another writer's clock is ahead.
            .with_timestamp_ms(chrono::Utc::now().timestamp_millis().max(table.last_updated_ms()))
            .with_manifest_list(location)
            .with_summary(summary(self.written, parent.map(|parent| parent.summary())))
            .with_schema_id(table.current_schema_id());
        let snapshot = match next_row_id {
            Some(next) => snapshot.with_row_range(first_row_id, next - first_row_id).build(),
            None => snapshot.build(),
        };
        Ok((snapshot, vec![files, self.written.uncommitted.clone()]))
    }
}

fn new_metadata_file(table: &TableMetadata, name: &str, files: &UncommittedFiles) -> String {
    let location = format!("{}/{name}", metadata_folder(table.location(), table.properties()));
    files.add(&location);
    location
}

async fn write_manifest(
    table: &TableMetadata,
    written: &WrittenFiles,
    snapshot_id: i64,
    files: &UncommittedFiles,
) -> Result<ManifestFile> {
    let location = new_metadata_file(table, &format!("{}-m0.avro", Uuid::new_v4()), files);
    let output = files.storage().file_io().new_output(location)?;
    // The schema that the files were written with, since their bounds are in its types.
    let schema = Arc::new(without_defaults(&written.schema)?);
    let builder =
        ManifestWriterBuilder::new(output, Some(snapshot_id), schema, PartitionSpec::clone(&written.spec));
    let mut writer = match table.format_version() {
        FormatVersion::V1 => builder.build_v1(),
        FormatVersion::V2 => builder.build_v2_data(),
        FormatVersion::V3 => builder.build_v3_data(),
    };
    for file in &written.data_files {
        writer.add_file(file.clone(), UNASSIGNED_SEQUENCE_NUMBER)?;
    }
    Ok(writer.write_manifest_file().await?)
}

async fn read_manifest_list(
    storage: &Storage,
    location: &str,
    version: FormatVersion,
) -> Result<impl Iterator<Item = ManifestFile> + use<>> {
    let bytes = storage.read(location).await?;
    // The format 1 parser knows only the old names of the file counts, and would drop those under the new.
    let list = ManifestList::parse_with_version(&bytes, version.max(FormatVersion::V2))
        .or_else(|error| match version {
            FormatVersion::V1 => ManifestList::parse_with_version(&bytes, version),
            _ => Err(error),
        })
        .map_err(|error| {
            Error::new(ErrorKind::CorruptFile, format!("Cannot read the manifest list {location}: {error}"))
        })?;
    Ok(list.consume_entries().into_iter())
}

fn summary(written: &WrittenFiles, parent: Option<&Summary>) -> Summary {
    let mut collector = SnapshotSummaryCollector::default();
    for file in &written.data_files {
        collector.add_file(file, Arc::clone(&written.schema), Arc::clone(&written.spec));
    }
    let mut properties = collector.build();
    let number = |properties: &HashMap<String, String>, key| properties.get(key)?.parse::<u64>().ok();
    for (total, added) in TOTALS {
        // A total that the parent lacks stays unknown.
        let before = parent.map_or(Some(0), |parent| number(&parent.additional_properties, total));
        if let Some(after) = before.and_then(|it| it.checked_add(number(&properties, added).unwrap_or(0))) {
            properties.insert(total.to_owned(), after.to_string());
        }
    }
    properties.insert("engine-name".to_owned(), "nunatak".to_owned());
    properties.insert("engine-version".to_owned(), env!("CARGO_PKG_VERSION").to_owned());
    Summary { operation: Operation::Append, additional_properties: properties }
}
