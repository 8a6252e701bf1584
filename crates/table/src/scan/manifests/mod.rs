//! From a snapshot to the data files that a scan must read.

mod absent;
mod avro;
mod deletes;
mod entries;
mod entry;
mod header;
mod id_map;
mod load;
mod nulls;
mod partition;
mod stored;
mod types;
mod value;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::common::ScalarValue;
use futures::TryStreamExt;
use iceberg::spec::{self, FormatVersion, ManifestFile, Schema, TableMetadata};
use nunatak_catalog::Storage;

pub(crate) use self::entries::read_manifest;
use self::entry::Entry;
pub(crate) use self::load::list_manifests;
pub use self::nulls::NullEvidence;
pub(super) use self::stored::StoredFile;
use self::types::last_schema_with;
pub(crate) use self::types::{partition_value_type, widened};
use self::value::Typed;
use super::column::{Column, FieldPath, PartitionValues};
use super::file::{FieldFacts, FileHandle, Matching, ScanFile, summary_in};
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
                let stored = listed.file;
                if !self.includes(stored) {
                    continue;
                }
                let entry = Entry::new(self, manifest.header(), listed);
                let (mut partition, mut fields) = (entry.partition_values(&involved)?, HashMap::new());
                if involved.iter().any(|column| column.id == row_metadata::FILE_ID) {
                    let location = ScalarValue::Utf8View(Some(stored.location.clone()));
                    partition.insert(row_metadata::FILE_ID, location.clone());
                    fields.insert(row_metadata::FILE_ID, FieldFacts::of_constant(location, stored.rows));
                }
                learn(&mut fields, &entry, &partition, filtered.iter().copied());
                if !predicate.may_match(&|path| summary_in(&fields, path)) {
                    metrics.files_pruned.add(1);
                    continue;
                }
                learn(&mut fields, &entry, &partition, produced.iter());
                let mut file = ScanFile {
                    partition,
                    fields,
                    sequence_number: listed.sequence_number,
                    has_lineage: self.metadata.format_version() >= FormatVersion::V3,
                    first_row_id: listed.first_row_id,
                    ..ScanFile::new(
                        FileHandle::resolve(self.storage, &stored.location)?,
                        stored.size,
                        stored.rows,
                    )
                };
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

    fn includes(&self, file: &StoredFile) -> bool {
        self.only_files.is_none_or(|only| only.contains(&file.location))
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

fn learn<'a>(
    fields: &mut HashMap<i32, FieldFacts>,
    entry: &Entry,
    partition: &PartitionValues,
    paths: impl Iterator<Item = &'a FieldPath>,
) {
    for path in paths.filter(|path| !row_metadata::is_computed(path.field.id)) {
        fields.entry(path.field.id).or_insert_with(|| entry.facts(path, partition));
    }
}
