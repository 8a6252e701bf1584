//! From a snapshot to the data files that a scan must read.

mod entry;
mod header;
mod load;
mod nulls;
mod partition;
mod value;

use std::collections::HashMap;
use std::sync::Arc;

use futures::TryStreamExt;
use iceberg::spec::{self, ManifestFile, Schema, TableMetadata};
use nunatak_catalog::Storage;

use self::entry::Entry;
pub use self::nulls::NullEvidence;
use self::value::Typed;
use super::column::{Column, FieldPath};
use super::file::{FileHandle, Matching, ScanFile};
use super::metrics::ScanMetrics;
use super::prune::{Predicate, Summary};
use crate::Result;

/// A snapshot, and the schema that it is read under.
pub(super) struct Snapshot<'a> {
    pub storage: &'a Storage,
    pub metadata: &'a TableMetadata,
    /// `None` for a table that has never had one.
    pub snapshot: Option<&'a spec::Snapshot>,
    pub schema: &'a Schema,
    pub matching: &'a Matching,
}

impl Snapshot<'_> {
    /// The files that may hold a row that meets `predicate`, oldest first.
    pub async fn files(
        &self,
        columns: &[Arc<Column>],
        predicate: &Predicate,
        metrics: &ScanMetrics,
    ) -> Result<Vec<Arc<ScanFile>>> {
        let mut listed = self.data_manifests().await?;
        listed.retain(|manifest| {
            let keep = predicate.may_match(&|path| self.summary_of_manifest(manifest, &path.field));
            if keep {
                metrics.manifests_read.add(1);
            } else {
                metrics.manifests_pruned.add(1);
                metrics.files_pruned.add(load::live_files(manifest).unwrap_or(0));
            }
            keep
        });

        let filtered = predicate.fields();
        let produced: Vec<_> = columns.iter().map(FieldPath::top).collect();
        let outermost = filtered.iter().filter_map(|path| path.steps().next());
        let involved: Vec<_> = columns.iter().chain(outermost).cloned().collect();
        let mut files = Vec::new();
        let mut manifests = self.load_all(listed);
        while let Some(manifest) = manifests.try_next().await? {
            for listed in &manifest.live {
                let data_file = listed.data_file();
                let entry = Entry { snapshot: self, header: &manifest.header, file: data_file };
                let mut file = ScanFile {
                    handle: FileHandle::resolve(self.storage, data_file.file_path())?,
                    size: data_file.file_size_in_bytes().clamp(1, i64::MAX as u64),
                    rows: data_file.record_count(),
                    partition: entry.partition_values(&involved)?,
                    fields: HashMap::new(),
                };
                learn(&mut file, &entry, filtered.iter().copied());
                if !predicate.may_match(&|path| file.summary(path)) {
                    metrics.files_pruned.add(1);
                    continue;
                }
                learn(&mut file, &entry, produced.iter());
                files.push((listed.sequence_number().unwrap_or(manifest.sequence_number), Arc::new(file)));
            }
        }
        files.sort_by_key(|(sequence_number, _)| *sequence_number);
        Ok(files.into_iter().map(|(_, file)| file).collect())
    }

    /// `None` for a column that isn't a primitive.
    fn typed<'c>(&'c self, column: &'c Column) -> Option<Typed<'c>> {
        Some(Typed { column, primitive: self.schema.field_by_id(column.id)?.field_type.as_primitive_type()? })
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
    for path in paths {
        file.fields.entry(path.field.id).or_insert_with(|| entry.facts(path, &file.partition));
    }
}
