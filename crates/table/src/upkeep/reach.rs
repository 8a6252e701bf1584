//! The files that a table's metadata leads to.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt};
use iceberg::spec::{DataContentType, ManifestFile, Snapshot, TableMetadata};
use nunatak_catalog::{Storage, Table};

use crate::Result;
use crate::scan::{list_manifests, read_manifest};

const READS_AT_ONCE: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Content(DataContentType),
    Manifest,
    ManifestList,
    Statistics,
    Metadata,
}

/// Locations as the metadata spells them.
#[derive(Default)]
pub(super) struct Reach(pub(super) HashMap<String, Role>);

impl Reach {
    /// Every file that a version of a table needs. Fails if a manifest or a manifest list cannot be read.
    pub(super) async fn of_table(storage: &Storage, table: &Table) -> Result<Self> {
        let mut reach = Self::of_snapshots(storage, table.metadata(), |_| true, &Self::default()).await?;
        reach.add_metadata_files(table);
        Ok(reach)
    }

    /// The files of the chosen snapshots and of their statistics, but for the manifests that `known` has.
    pub(super) async fn of_snapshots(
        storage: &Storage,
        table: &TableMetadata,
        is_chosen: impl Fn(i64) -> bool,
        known: &Self,
    ) -> Result<Self> {
        let mut reach = Self::default();
        let statistics = table.statistics_iter().map(|it| (it.snapshot_id, &it.statistics_path));
        let of_partitions = table.partition_statistics_iter().map(|it| (it.snapshot_id, &it.statistics_path));
        for (_, location) in statistics.chain(of_partitions).filter(|(id, _)| is_chosen(*id)) {
            reach.0.insert(location.clone(), Role::Statistics);
        }

        let chosen: Vec<&Snapshot> =
            table.snapshots().map(AsRef::as_ref).filter(|it| is_chosen(it.snapshot_id())).collect();
        reach.0.extend(chosen.iter().map(|it| (it.manifest_list().to_owned(), Role::ManifestList)));
        let reads: Vec<_> = chosen.into_iter().map(|snapshot| list_manifests(storage, snapshot)).collect();
        let mut lists = futures::stream::iter(reads).buffer_unordered(READS_AT_ONCE).boxed();
        let mut manifests: Vec<ManifestFile> = Vec::new();
        while let Some(list) = lists.try_next().await? {
            manifests.extend(list.into_iter().filter(|manifest| {
                !known.0.contains_key(&manifest.manifest_path)
                    && reach.0.insert(manifest.manifest_path.clone(), Role::Manifest).is_none()
            }));
        }

        let reads = futures::stream::iter(manifests)
            .map(|it| async move { read_manifest(storage, table, &it).await });
        let mut manifests = reads.buffer_unordered(READS_AT_ONCE).boxed();
        while let Some(entries) = manifests.try_next().await? {
            let live = entries.iter().filter(|entry| entry.is_alive());
            reach.0.extend(
                live.map(|entry| (entry.file_path().to_owned(), Role::Content(entry.content_type()))),
            );
        }
        Ok(reach)
    }

    pub(super) fn add_metadata_files(&mut self, table: &Table) {
        let logged = table.metadata().metadata_log().iter().map(|entry| entry.metadata_file.clone());
        self.0.extend(logged.chain([table.metadata_location().to_owned()]).map(|it| (it, Role::Metadata)));
    }
}
