//! From the files to add and to remove, to a snapshot with its manifests.

use std::collections::HashSet;

use iceberg::spec::{
    DataContentType, DataFile, FormatVersion, ManifestContentType, ManifestEntry, ManifestFile,
    ManifestListWriter, ManifestStatus, Operation, Snapshot, TableMetadata, UnboundPartitionSpec,
};
use iceberg::{TableRequirement, TableUpdate};
use nunatak_catalog::{UncommittedFiles, metadata_folder};
use uuid::Uuid;

use super::files::{FileId, LiveFile, Manifests};
use super::merge::{MergeOptions, Planned, existing};
use super::retry::TableChange;
use super::summary::summary;
use crate::Result;
use crate::loaded::{NO_RECORD, record_of};
use crate::manifest::{self, Kind};
use crate::write::{WrittenFiles, refuse_encrypted};

/// What a snapshot changes.
pub(crate) struct Edit<'a> {
    pub(crate) operation: Operation,
    /// Data and delete files, each with the id of its spec.
    pub(crate) added: Vec<(i32, &'a DataFile)>,
    /// The data sequence number of the added files, if it is not the snapshot's own.
    pub(crate) sequence_number: Option<i64>,
    pub(crate) removed: HashSet<FileId>,
    pub(crate) replaces_partitions: bool,
    /// Where the record of loaded files is from now on, if it is not the parent's.
    pub(crate) loaded_files: Option<String>,
    /// The added files, to be kept if the commit may have landed.
    pub(crate) files: Vec<UncommittedFiles>,
}

impl<'a> Edit<'a> {
    pub(crate) fn new(operation: Operation, written: impl IntoIterator<Item = &'a WrittenFiles>) -> Self {
        let (mut added, mut files) = (Vec::new(), Vec::new());
        for written in written {
            added.extend(written.data_files.iter().map(|file| (written.spec.spec_id(), file)));
            files.push(written.uncommitted.clone());
        }
        Self {
            operation,
            added,
            sequence_number: None,
            removed: HashSet::new(),
            replaces_partitions: false,
            loaded_files: None,
            files,
        }
    }
}

/// The change that puts a snapshot on top of a branch.
pub(crate) async fn snapshot_change(
    manifests: &Manifests,
    table: &TableMetadata,
    branch: &str,
    mut edit: Edit<'_>,
) -> Result<TableChange> {
    let parent = table.snapshot_for_ref(branch).map(AsRef::as_ref);
    edit.loaded_files = match (edit.loaded_files, parent.and_then(|parent| record_of(table, branch, parent)))
    {
        (Some(given), None) if given == NO_RECORD => None,
        (given, inherited) => given.or(inherited),
    };
    let (snapshot, metadata_files) = write_snapshot(manifests, table, parent, &edit).await?;
    // The builder keeps the branch's retention settings, which the metadata has no getter for.
    let builder = table.clone().into_builder(None).set_branch_snapshot(snapshot, branch)?;
    // It would refuse to finish on a spec with both `day` and `hour` of a column.
    let mut updates = builder.add_default_partition_spec(UnboundPartitionSpec::default())?.build()?.changes;
    updates.retain(|it| !matches!(it, TableUpdate::AddSpec { .. } | TableUpdate::SetDefaultSpec { .. }));
    let requirements = vec![
        TableRequirement::CurrentSchemaIdMatch { current_schema_id: table.current_schema_id() },
        TableRequirement::RefSnapshotIdMatch {
            r#ref: branch.to_owned(),
            snapshot_id: parent.map(Snapshot::snapshot_id),
        },
    ];
    let files = edit.files.into_iter().chain([metadata_files]).collect();
    Ok(TableChange { files, ..TableChange::new(updates, requirements) })
}

/// The snapshot, and the manifests and manifest list that were written for it.
pub(super) async fn write_snapshot(
    manifests: &Manifests,
    table: &TableMetadata,
    parent: Option<&Snapshot>,
    edit: &Edit<'_>,
) -> Result<(Snapshot, UncommittedFiles)> {
    refuse_encrypted(table)?;
    let id = rand::random_range(1..=i64::MAX);
    let mut planned = added_manifests(id, edit);
    for listed in manifests.list(parent).await? {
        planned.push(inherited_manifest(manifests, table, id, listed, &edit.removed).await?);
    }
    let summary = summary(edit, &planned, parent.map(Snapshot::summary));

    let files = UncommittedFiles::new(manifests.storage());
    let (commit, mut listed) = (Uuid::new_v4(), Vec::new());
    for planned in MergeOptions::new(table.properties()).apply(manifests, table, planned).await? {
        listed.push(match planned {
            Planned::Kept(manifest) => manifest,
            Planned::New(kind, entries) => {
                let location = new_metadata_file(table, &format!("{commit}-m{}.avro", listed.len()), &files);
                let (content, manifest) = manifest::encode(table, id, location, kind, &entries)?;
                manifests.storage().write(&manifest.manifest_path, content).await?;
                manifest
            }
        });
    }

    let location = new_metadata_file(table, &format!("snap-{id}-{commit}.avro"), &files);
    let output = manifests.storage().file_io().new_output(&location)?.writer().await?;
    let (parent_id, sequence_number) = (parent.map(Snapshot::snapshot_id), table.next_sequence_number());
    let first_row_id = table.next_row_id();
    let mut list = match table.format_version() {
        FormatVersion::V1 => ManifestListWriter::v1(output, id, parent_id),
        FormatVersion::V2 => ManifestListWriter::v2(output, id, parent_id, sequence_number),
        FormatVersion::V3 => {
            ManifestListWriter::v3(output, id, parent_id, sequence_number, Some(first_row_id))
        }
    };
    list.add_manifests(listed.into_iter())?;
    // More than the rows added, if a new manifest has older files too, or older manifests had no row ids.
    let next_row_id = list.next_row_id();
    list.close().await?;

    let snapshot = Snapshot::builder()
        .with_snapshot_id(id)
        .with_parent_snapshot_id(parent_id)
        .with_sequence_number(sequence_number)
        // History must stay in order when another writer's clock is ahead.
        .with_timestamp_ms(chrono::Utc::now().timestamp_millis().max(table.last_updated_ms()))
        .with_manifest_list(location)
        .with_summary(summary)
        .with_schema_id(table.current_schema_id());
    let snapshot = match next_row_id {
        Some(next) => snapshot.with_row_range(first_row_id, next - first_row_id).build(),
        None => snapshot.build(),
    };
    Ok((snapshot, files))
}

fn added_manifests(snapshot_id: i64, edit: &Edit<'_>) -> Vec<Planned> {
    let mut manifests: Vec<(Kind, Vec<ManifestEntry>)> = Vec::new();
    for &(spec_id, file) in &edit.added {
        let content = match file.content_type() {
            DataContentType::Data => ManifestContentType::Data,
            _ => ManifestContentType::Deletes,
        };
        let kind = Kind { content, spec_id };
        let entry = ManifestEntry {
            status: ManifestStatus::Added,
            snapshot_id: Some(snapshot_id),
            sequence_number: edit.sequence_number,
            file_sequence_number: None,
            data_file: file.clone(),
        };
        match manifests.iter_mut().find(|(other, _)| *other == kind) {
            Some((_, entries)) => entries.push(entry),
            None => manifests.push((kind, vec![entry])),
        }
    }
    manifests.into_iter().map(|(kind, entries)| Planned::New(kind, entries)).collect()
}

/// A manifest of the parent, rewritten if it loses a file or lacks the counts that only format 1 may omit.
async fn inherited_manifest(
    manifests: &Manifests,
    table: &TableMetadata,
    snapshot_id: i64,
    listed: ManifestFile,
    removed: &HashSet<FileId>,
) -> Result<Planned> {
    let files = [listed.added_files_count, listed.existing_files_count, listed.deleted_files_count];
    let rows = [listed.added_rows_count, listed.existing_rows_count, listed.deleted_rows_count];
    let is_valid =
        table.format_version() == FormatVersion::V1 || !(files.contains(&None) || rows.contains(&None));
    if is_valid && removed.is_empty() {
        return Ok(Planned::Kept(listed));
    }
    let live = manifests.live(table, &listed).await?;
    if is_valid && !live.iter().any(|file| removed.contains(&file.id())) {
        return Ok(Planned::Kept(listed));
    }
    let entry = |file: &LiveFile| {
        if removed.contains(&file.id()) {
            ManifestEntry {
                status: ManifestStatus::Deleted,
                snapshot_id: Some(snapshot_id),
                ..existing(file)
            }
        } else {
            existing(file)
        }
    };
    Ok(Planned::New(Kind::of(&listed), live.iter().map(|file| entry(file)).collect()))
}

fn new_metadata_file(table: &TableMetadata, name: &str, files: &UncommittedFiles) -> String {
    let location = format!("{}/{name}", metadata_folder(table.location(), table.properties()));
    files.add(&location);
    location
}
