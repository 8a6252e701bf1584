//! Reads manifest lists and manifests, and refuses what a scan would misread.

use std::fmt::Display;
use std::num::NonZero;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::runtime::SpawnedTask;
use futures::stream::{self, BoxStream, StreamExt};
use iceberg::spec::{
    self, DataContentType, DataFileFormat, FormatVersion, ManifestContentType, ManifestFile, ManifestList,
};
use nunatak_catalog::Storage;
use object_store::ObjectStoreExt;

use super::Snapshot;
use super::header::Header;
use super::stored::{StoredEntry, StoredFile, StoredManifest};
use crate::scan::failure::{DATA_FILE, DELETE_FILE, corrupt, unreadable};
use crate::{Error, ErrorKind, Result};

const MANIFEST_LIST: &str = "manifest list";
const MANIFEST: &str = "manifest";

/// About how many times more memory a manifest list takes parsed than stored.
const PARSED_LIST_GROWTH: usize = 8;

pub(super) struct Loaded {
    stored: Arc<StoredManifest>,
    pub spec_id: i32,
    sequence_number: i64,
    /// For each entry.
    first_row_ids: Vec<Option<i64>>,
}

/// An entry, and what it inherits from its manifest.
#[derive(Clone, Copy)]
pub(super) struct Listed<'a> {
    pub entry: &'a StoredEntry,
    pub file: &'a StoredFile,
    pub sequence_number: i64,
    pub first_row_id: Option<i64>,
}

impl Loaded {
    pub fn header(&self) -> &Header {
        &self.stored.header
    }

    pub fn all(&self) -> impl Iterator<Item = Listed<'_>> {
        self.stored.entries.iter().zip(&self.first_row_ids).map(|(entry, &first_row_id)| {
            let sequence_number = entry.sequence_number.unwrap_or(self.sequence_number);
            Listed { entry, file: &entry.file, sequence_number, first_row_id }
        })
    }

    pub fn live(&self) -> impl Iterator<Item = Listed<'_>> {
        self.all().filter(|listed| listed.entry.is_alive())
    }
}

impl Snapshot<'_> {
    /// The manifests that may list live data files, oldest first, and those that may list live delete files.
    pub(super) async fn manifests(&self) -> Result<(Vec<ManifestFile>, Vec<ManifestFile>)> {
        let Some(snapshot) = self.snapshot else { return Ok(Default::default()) };
        let (mut data, deletes): (Vec<_>, Vec<_>) =
            (list_manifests(self.storage, snapshot).await?.into_iter())
                .filter(|manifest| live_files(manifest) != Some(0))
                .partition(|manifest| manifest.content == ManifestContentType::Data);
        data.reverse();
        data.sort_by_key(|manifest| manifest.sequence_number);
        Ok((data, deletes))
    }

    /// Loads several at a time, and yields them in order. Refuses live files that a scan can't read.
    pub(super) fn load_all(&self, listed: Vec<ManifestFile>) -> BoxStream<'_, Result<Loaded>> {
        let at_once = 2 * std::thread::available_parallelism().map_or(1, NonZero::get);
        stream::iter(listed).map(|manifest| self.load_readable(manifest)).buffered(at_once).boxed()
    }

    async fn load_readable(&self, manifest: ManifestFile) -> Result<Loaded> {
        let loaded = load(self.storage, &manifest).await?;
        for Listed { file, .. } in loaded.live() {
            if (file.content == DataContentType::Data) != (manifest.content == ManifestContentType::Data) {
                return Err(corrupt(MANIFEST, &manifest.manifest_path, "it mixes up data and delete files"));
            }
            refuse_unsupported(file.content, file.format, &file.location)?;
        }
        Ok(loaded)
    }
}

/// All of a snapshot's manifests, in the order of its list.
pub(crate) async fn list_manifests(
    storage: &Storage,
    snapshot: &spec::Snapshot,
) -> Result<Vec<ManifestFile>> {
    let location = snapshot.manifest_list();
    if snapshot.encryption_key_id().is_some() {
        let message = format!("The manifest list {location} is encrypted, which is not supported.");
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let bytes = fetch(storage, MANIFEST_LIST, location).await?;
    // A list may be older than its table's format. The newest parser reads any list that has its counts,
    // which the oldest would drop if they are under their newer names.
    let list = parse(storage, MANIFEST_LIST, location, bytes, |bytes| {
        let list = ManifestList::parse_with_version(bytes, FormatVersion::V3)
            .or_else(|error| ManifestList::parse_with_version(bytes, FormatVersion::V1).map_err(|_| error));
        list.map(|list| (list, PARSED_LIST_GROWTH * bytes.len()))
    });
    let manifests = list.await?.entries().to_vec();

    // Avro that is cut between two blocks still parses, so the totals are the only sign of it.
    let totals = &snapshot.summary().additional_properties;
    let falls_short = |content, keys: &[&str], of: fn(&ManifestFile) -> Option<u64>| {
        let recorded =
            keys.iter().filter_map(|key| totals.get(*key)?.parse().ok()).fold(0, u64::saturating_add);
        let mut of_kind = manifests.iter().filter(|manifest| manifest.content == content);
        let listed = of_kind.try_fold(0u64, |total, manifest| total.checked_add(of(manifest)?));
        listed.is_some_and(|listed| listed < recorded)
    };
    let is_cut = |content, files, rows: &[&str]| {
        falls_short(content, &[files], |manifest| live_files(manifest).map(|files| files as u64))
            && falls_short(content, rows, |m| m.added_rows_count?.checked_add(m.existing_rows_count?))
    };
    if is_cut(ManifestContentType::Data, "total-data-files", &["total-records"])
        || is_cut(
            ManifestContentType::Deletes,
            "total-delete-files",
            &["total-position-deletes", "total-equality-deletes"],
        )
    {
        return Err(corrupt(
            MANIFEST_LIST,
            location,
            "it lists fewer files and rows than its snapshot records",
        ));
    }
    Ok(manifests)
}

pub(super) async fn load(storage: &Storage, manifest: &ManifestFile) -> Result<Loaded> {
    let location = &manifest.manifest_path;
    let bytes = fetch(storage, MANIFEST, location).await?;
    let is_shorter =
        u64::try_from(manifest.manifest_length).is_ok_and(|length| (bytes.len() as u64) < length);
    let stored = parse(storage, MANIFEST, location, bytes, StoredManifest::parse).await?;
    let first_row_ids = first_row_ids(manifest, &stored.entries)
        .ok_or_else(|| corrupt(MANIFEST, location, "its row ids overflow"))?;
    let (spec_id, sequence_number) = (manifest.partition_spec_id, manifest.sequence_number);
    let loaded = Loaded { stored, spec_id, sequence_number, first_row_ids };

    // Tools that move a table rewrite its manifests and leave the lengths stale, so counts come first.
    if live_files(manifest).map_or(is_shorter, |expected| loaded.live().count() < expected) {
        return Err(corrupt(MANIFEST, location, "it holds less than the manifest list records"));
    }
    Ok(loaded)
}

/// `None` if a row's id would not fit.
fn first_row_ids(manifest: &ManifestFile, entries: &[StoredEntry]) -> Option<Vec<Option<i64>>> {
    let first = manifest.first_row_id.filter(|_| manifest.content == ManifestContentType::Data);
    let mut next_row_id = first.map(i64::try_from).transpose().ok()?;
    let inherit = |entry: &StoredEntry| {
        let stored = entry.file.first_row_id;
        let first_row_id = stored.or(next_row_id.filter(|_| entry.is_alive()));
        if let Some(first) = first_row_id {
            let end = first.checked_add_unsigned(entry.file.rows)?;
            if stored.is_none() {
                next_row_id = Some(end);
            }
        }
        Some(first_row_id)
    };
    entries.iter().map(inherit).collect()
}

async fn fetch(storage: &Storage, what: &str, location: &str) -> Result<Bytes> {
    let (store, path) = storage.resolve(location)?;
    let fetched = async { store.get(&path).await?.bytes().await };
    fetched.await.map_err(|cause| unreadable(what, location, cause))
}

/// The number of live files in a manifest, which format 1 need not record.
pub(super) fn live_files(manifest: &ManifestFile) -> Option<usize> {
    usize::try_from(u64::from(manifest.added_files_count?) + u64::from(manifest.existing_files_count?)).ok()
}

/// Parses on a thread of its own, so that every core takes part and a panic stays there, unless these bytes were
/// parsed before. `parse` also tells how much memory its result takes.
async fn parse<T: Send + Sync + 'static, E: Display + Send + 'static>(
    storage: &Storage,
    what: &str,
    location: &str,
    bytes: Bytes,
    parse: fn(&Bytes) -> std::result::Result<(T, usize), E>,
) -> Result<Arc<T>> {
    if let Some(known) = storage.parsed().get(location, &bytes) {
        return Ok(known);
    }
    let content = bytes.clone();
    let (parsed, weight) = match SpawnedTask::spawn_blocking(move || parse(&content)).await {
        Ok(parsed) => parsed.map_err(|cause| corrupt(what, location, cause))?,
        Err(_) => return Err(corrupt(what, location, "it is not valid Avro")),
    };
    let parsed = Arc::new(parsed);
    storage.parsed().insert(location, bytes, Arc::clone(&parsed), weight);
    Ok(parsed)
}

fn refuse_unsupported(content: DataContentType, format: DataFileFormat, location: &str) -> Result<()> {
    let kind = match (content, format) {
        (_, DataFileFormat::Parquet) | (DataContentType::PositionDeletes, DataFileFormat::Puffin) => {
            return Ok(());
        }
        (DataContentType::Data, _) => DATA_FILE,
        _ => DELETE_FILE,
    };
    let format = format.to_string().to_uppercase();
    let message = format!("The table has the {format} {kind} {location}, which is not supported.");
    Err(Error::new(ErrorKind::Unsupported, message)
        .with_hint("Rewrite its data files as Parquet, in the engine that wrote the table."))
}
