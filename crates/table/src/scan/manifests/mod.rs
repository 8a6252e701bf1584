//! From a snapshot to the data files that a scan must read.

mod absent;
mod deletes;
mod entries;
mod entry;
mod header;
mod load;
mod nulls;
mod partition;
mod types;
mod value;

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use futures::TryStreamExt;
use iceberg::spec::{self, DataFile, FormatVersion, ManifestFile, Schema, TableMetadata};
use nunatak_catalog::Storage;

pub(crate) use self::entries::read_manifest;
use self::entry::Entry;
pub(crate) use self::load::list_manifests;
pub use self::nulls::NullEvidence;
use self::types::last_schema_with;
pub(crate) use self::types::{partition_value_type, widened};
use self::value::Typed;
use super::column::{Column, FieldPath};
use super::file::{FieldFacts, FileHandle, Matching, ScanFile};
use super::metrics::ScanMetrics;
use super::prune::{Predicate, Summary};
use super::row_metadata;
use crate::Result;

/// A snapshot, and the schema that it is read under.
pub(super) struct Snapshot<'a> {
    pub storage: &'a Storage,
    pub metadata: &'a TableMetadata,
    /// `None` for a table that has never had one.
    pub snapshot: Option<&'a spec::Snapshot>,
    pub schema: &'a Schema,
    pub matching: &'a Matching,
    /// The locations of the only data files to read.
    pub only_files: Option<&'a HashSet<String>>,
}

impl Snapshot<'_> {
    /// The files that may hold a row that meets `predicate`, oldest first.
    pub async fn files(
        &self,
        columns: &[Arc<Column>],
        predicate: &Predicate,
        metrics: &ScanMetrics,
    ) -> Result<Vec<Arc<ScanFile>>> {
        let (mut listed, mut deletes) = self.manifests().await?;
        let may_match = |manifest: &ManifestFile| {
            predicate.may_match(&|path| self.summary_of_manifest(manifest, &path.field))
        };
        listed.retain(|manifest| {
            let keep = may_match(manifest);
            if keep {
                metrics.manifests_read.add(1);
            } else {
                metrics.manifests_pruned.add(1);
                metrics.files_pruned.add(load::live_files(manifest).unwrap_or(0));
            }
            keep
        });

        // A delete file reaches only rows of its own partition, unless it has none to be pruned by.
        deletes.retain(|manifest| !listed.is_empty() && may_match(manifest));
        metrics.manifests_read.add(deletes.len());
        let mut deletes = self.delete_index(deletes).await?;

        let filtered = predicate.fields();
        let produced: Vec<_> = columns.iter().map(FieldPath::top).collect();
        let outermost = filtered.iter().filter_map(|path| path.steps().next());
        let involved: Vec<_> = columns.iter().chain(outermost).cloned().collect();
        let mut files = Vec::new();
        let mut manifests = self.load_all(listed);
        while let Some(manifest) = manifests.try_next().await? {
            for listed in manifest.live() {
                let data_file = listed.file();
                if !self.includes(data_file) {
                    continue;
                }
                let entry = Entry::new(self, &manifest.header, listed);
                let handle = FileHandle::resolve(self.storage, data_file.file_path())?;
                let mut file = ScanFile {
                    partition: entry.partition_values(&involved)?,
                    sequence_number: listed.sequence_number,
                    has_lineage: self.metadata.format_version() >= FormatVersion::V3,
                    first_row_id: listed.first_row_id,
                    ..ScanFile::new(handle, data_file.file_size_in_bytes(), data_file.record_count())
                };
                if involved.iter().any(|column| column.id == row_metadata::FILE_ID) {
                    let location = ScalarValue::Utf8View(Some(file.handle.location.clone()));
                    file.partition.insert(row_metadata::FILE_ID, location.clone());
                    file.fields.insert(row_metadata::FILE_ID, FieldFacts::of_constant(location, file.rows));
                }
                learn(&mut file, &entry, filtered.iter().copied());
                if !predicate.may_match(&|path| file.summary(path)) {
                    metrics.files_pruned.add(1);
                    continue;
                }
                learn(&mut file, &entry, produced.iter());
                file.deletes = self.deletes_of(&mut deletes, &manifest, listed)?;
                for key in file.deletes.equality.iter().flat_map(|group| &group.fields) {
                    file.partition.extend(entry.partition_values(std::slice::from_ref(&key.field))?);
                }
                files.push(Arc::new(file));
            }
        }
        files.sort_by_key(|file| file.sequence_number);
        Ok(files)
    }

    fn includes(&self, file: &DataFile) -> bool {
        self.only_files.is_none_or(|only| only.contains(file.file_path()))
    }

    /// The schema being read if it has the field, or else the last one that had.
    fn schema_with(&self, field_id: i32) -> Option<&Schema> {
        let has_field = self.schema.field_by_id(field_id).is_some();
        if has_field { Some(self.schema) } else { last_schema_with(self.metadata, field_id) }
    }

    /// `None` for a column that isn't a primitive.
    fn typed<'c>(&'c self, column: &'c Column) -> Option<Typed<'c>> {
        let field = self.schema_with(column.id)?.field_by_id(column.id)?;
        Some(Typed { column, primitive: field.field_type.as_primitive_type()? })
    }

    fn summary_of_manifest(&self, manifest: &ManifestFile, column: &Column) -> Summary {
        let unknown = Summary::unknown(&column.data_type);
        let spec = self.metadata.partition_spec_by_id(manifest.partition_spec_id);
        match (spec, &manifest.partitions) {
            (Some(spec), Some(summaries)) if spec.fields().len() == summaries.len() => (spec.fields().iter())
                .zip(summaries)
                .filter(|(field, _)| field.source_id == column.id)
                .filter_map(|(field, summary)| self.partitioning(field.transform, column)?.of_many(summary))
                .fold(unknown, |all, next| all.and(&next)),
            _ => unknown,
        }
    }
}

fn learn<'a>(file: &mut ScanFile, entry: &Entry, paths: impl Iterator<Item = &'a FieldPath>) {
    for path in paths.filter(|path| !row_metadata::is_computed(path.field.id)) {
        file.fields.entry(path.field.id).or_insert_with(|| entry.facts(path, &file.partition));
    }
}
