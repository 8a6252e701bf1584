//! The live files of a snapshot, and which delete files apply to which data file.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::{StreamExt, TryStreamExt};
use iceberg::spec::{
    DataContentType, DataFile, DataFileFormat, ManifestEntry, ManifestFile, Snapshot, TableMetadata,
};
use nunatak_catalog::Storage;

use crate::Result;
use crate::partition::PartitionKey;
use crate::write::FILE_PATH_ID;

const MANIFESTS_AT_ONCE: usize = 8;

/// A file's location, and the offset that tells the vectors in one Puffin file apart.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct FileId(String, Option<i64>);

impl FileId {
    pub(crate) fn of(file: &DataFile) -> Self {
        Self(file.file_path().to_owned(), file.content_offset())
    }
}

/// A spec's id, and a partition of that spec.
type Scope = (i32, PartitionKey);

/// A live entry, with all that it inherits filled in.
#[derive(Debug)]
pub(crate) struct LiveFile {
    pub(crate) entry: ManifestEntry,
    pub(crate) scope: Scope,
}

impl LiveFile {
    pub(crate) fn file(&self) -> &DataFile {
        &self.entry.data_file
    }

    pub(crate) fn id(&self) -> FileId {
        FileId::of(self.file())
    }

    pub(crate) fn spec_id(&self) -> i32 {
        self.scope.0
    }

    pub(crate) fn is_equality_delete(&self) -> bool {
        self.entry.content_type() == DataContentType::EqualityDeletes
    }

    /// The one data file that all the positions of a delete file are in, if that is known.
    pub(crate) fn only_target(&self) -> Option<String> {
        let by_bounds =
            || String::from_utf8(self.target_bounds().filter(|(lower, upper)| lower == upper)?.0).ok();
        let is_positional = self.entry.content_type() == DataContentType::PositionDeletes;
        self.file().referenced_data_file().or_else(by_bounds).filter(|_| is_positional)
    }

    fn target_bounds(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        let [lower, upper] = [self.file().lower_bounds(), self.file().upper_bounds()]
            .map(|bounds| Some(bounds.get(&FILE_PATH_ID)?.to_bytes().ok()?.into_vec()));
        lower.zip(upper)
    }

    fn sequence_number(&self) -> i64 {
        self.entry.sequence_number.unwrap_or_default()
    }

    /// Whether this delete file is new enough for a data file in its scope.
    fn reaches(&self, data_sequence_number: i64) -> bool {
        self.sequence_number().saturating_sub(self.is_equality_delete().into()) >= data_sequence_number
    }
}

/// Reads manifests, each at most once however often a commit is tried.
pub(crate) struct Manifests {
    storage: Storage,
    loaded: Mutex<HashMap<ManifestFile, Arc<[Arc<LiveFile>]>>>,
}

impl Manifests {
    pub(crate) fn new(storage: &Storage) -> Self {
        Self { storage: storage.clone(), loaded: Mutex::default() }
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.storage
    }

    /// The manifests of a snapshot that may have live files, newest first.
    pub(crate) async fn list(&self, snapshot: Option<&Snapshot>) -> Result<Vec<ManifestFile>> {
        let Some(snapshot) = snapshot else { return Ok(Vec::new()) };
        let mut listed = crate::scan::list_manifests(&self.storage, snapshot).await?;
        listed.retain(|manifest| manifest.has_added_files() || manifest.has_existing_files());
        Ok(listed)
    }

    pub(crate) async fn live(
        &self,
        table: &TableMetadata,
        listed: &ManifestFile,
    ) -> Result<Arc<[Arc<LiveFile>]>> {
        if let Some(loaded) = self.lock().get(listed) {
            return Ok(Arc::clone(loaded));
        }
        let live = |entry: ManifestEntry| {
            let scope = (listed.partition_spec_id, PartitionKey::of(entry.data_file.partition()));
            Arc::new(LiveFile { entry, scope })
        };
        let entries = crate::scan::read_manifest(&self.storage, table, listed).await?;
        let loaded: Arc<[_]> = entries.into_iter().filter(ManifestEntry::is_alive).map(live).collect();
        self.lock().insert(listed.clone(), Arc::clone(&loaded));
        Ok(loaded)
    }

    /// The live files of several manifests, in order.
    pub(crate) async fn all_live(
        &self,
        table: &TableMetadata,
        listed: Vec<ManifestFile>,
    ) -> Result<Vec<Arc<LiveFile>>> {
        let loads = futures::stream::iter(listed).map(|it| async move { self.live(table, &it).await });
        let loaded: Vec<_> = loads.buffered(MANIFESTS_AT_ONCE).boxed().try_collect().await?;
        Ok(loaded.concat())
    }

    pub(crate) async fn files(&self, table: &TableMetadata, snapshot: Option<&Snapshot>) -> Result<Files> {
        let oldest_first = self.list(snapshot).await?.into_iter().rev().collect();
        let mut files = Files::default();
        for file in self.all_live(table, oldest_first).await? {
            files.add(table, file);
        }
        Ok(files)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<ManifestFile, Arc<[Arc<LiveFile>]>>> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The live files of one snapshot.
#[derive(Default)]
pub(crate) struct Files {
    data: Vec<Arc<LiveFile>>,
    data_by_location: HashMap<String, Arc<LiveFile>>,
    deletes_by_target: HashMap<String, Vec<Arc<LiveFile>>>,
    /// The other delete files. Those under `None` apply to every partition.
    deletes_by_scope: HashMap<Option<Scope>, Vec<Arc<LiveFile>>>,
}

impl Files {
    fn add(&mut self, table: &TableMetadata, file: Arc<LiveFile>) {
        if file.entry.content_type() == DataContentType::Data {
            self.data_by_location.insert(file.entry.file_path().to_owned(), Arc::clone(&file));
            self.data.push(file);
        } else if let Some(target) = file.only_target() {
            self.deletes_by_target.entry(target).or_default().push(file);
        } else {
            let spec = table.partition_spec_by_id(file.spec_id());
            let is_global = file.is_equality_delete() && spec.is_none_or(|spec| spec.is_unpartitioned());
            self.deletes_by_scope.entry((!is_global).then(|| file.scope.clone())).or_default().push(file);
        }
    }

    /// The data files, oldest first.
    pub(crate) fn data(&self) -> impl Iterator<Item = &LiveFile> {
        self.data.iter().map(Arc::as_ref)
    }

    pub(crate) fn data_file(&self, location: &str) -> Option<&LiveFile> {
        self.data_by_location.get(location).map(Arc::as_ref)
    }

    pub(crate) fn equality_deletes(&self) -> HashSet<FileId> {
        let shared = self.deletes_by_scope.values().flatten();
        shared.filter(|delete| delete.is_equality_delete()).map(|delete| delete.id()).collect()
    }

    /// The delete files that may apply to a data file.
    pub(crate) fn deletes_of(&self, data: &LiveFile) -> Vec<&LiveFile> {
        let location = data.entry.file_path();
        let own = self.deletes_by_target.get(location).into_iter().flatten();
        let has_vector = own.clone().any(|delete| delete.entry.file_format() == DataFileFormat::Puffin);
        let may_list_it = |delete: &LiveFile| {
            let is_within =
                |(lower, upper): (Vec<u8>, Vec<u8>)| (&*lower..=&*upper).contains(&location.as_bytes());
            delete.is_equality_delete() || (!has_vector && delete.target_bounds().is_none_or(is_within))
        };
        let scopes = [Some(data.scope.clone()), None];
        let shared = scopes.iter().filter_map(|scope| self.deletes_by_scope.get(scope)).flatten();
        let shared = shared.filter(|delete| delete.reaches(data.sequence_number()) && may_list_it(delete));
        own.chain(shared).map(Arc::as_ref).collect()
    }

    /// Whether the same deletes apply to a data file of `self` in a later snapshot, which must still have it.
    pub(crate) fn is_unchanged_in(
        &self,
        later: &Self,
        data: &LiveFile,
        counts: impl Fn(&LiveFile) -> bool,
    ) -> bool {
        let ids = |deletes: Vec<&LiveFile>| -> HashSet<_> {
            deletes.into_iter().filter(|delete| counts(delete)).map(LiveFile::id).collect()
        };
        later.data_file(data.entry.file_path()).is_some_and(|same| {
            same.file().first_row_id() == data.file().first_row_id()
                && ids(self.deletes_of(data)) == ids(later.deletes_of(same))
        })
    }

    /// The delete files that apply to nothing once `removed` are gone, and data of `added_sequence_number` is there.
    pub(crate) fn dangling(
        &self,
        removed: &HashSet<FileId>,
        added_sequence_number: Option<i64>,
    ) -> Vec<FileId> {
        let stays = |data: &LiveFile| !removed.contains(&data.id());
        let mut oldest: HashMap<Option<Scope>, i64> = HashMap::new();
        for data in self.data().filter(|data| stays(data)) {
            for scope in [Some(data.scope.clone()), None] {
                let number = oldest.entry(scope).or_insert(i64::MAX);
                *number = data.sequence_number().min(*number);
            }
        }
        let targeted =
            self.deletes_by_target.iter().filter(|(target, _)| !self.data_file(target).is_some_and(stays));
        let mut dangling: Vec<_> =
            targeted.flat_map(|(_, deletes)| deletes).map(|delete| delete.id()).collect();
        for (scope, deletes) in &self.deletes_by_scope {
            let applies = |delete: &LiveFile| {
                let added = added_sequence_number.filter(|_| delete.is_equality_delete());
                [oldest.get(scope).copied(), added].into_iter().flatten().any(|number| delete.reaches(number))
            };
            dangling.extend(deletes.iter().filter(|delete| !applies(delete)).map(|delete| delete.id()));
        }
        dangling
    }
}
