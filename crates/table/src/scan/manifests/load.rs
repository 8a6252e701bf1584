//! Reads manifest lists and manifests, and refuses what a scan would misread.

use std::num::NonZero;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::runtime::SpawnedTask;
use futures::stream::{self, BoxStream, StreamExt};
use iceberg::spec::{
    self, DataContentType, DataFile, DataFileFormat, FormatVersion, Manifest, ManifestContentType,
    ManifestEntryRef, ManifestFile, ManifestList,
};
use nunatak_catalog::Storage;
use object_store::ObjectStoreExt;

use super::Snapshot;
use super::header::{self, Header};
use crate::scan::failure::{DATA_FILE, DELETE_FILE, corrupt, unreadable};
use crate::{Error, ErrorKind, Result};

const MANIFEST_LIST: &str = "manifest list";
const MANIFEST: &str = "manifest";

/// A manifest's entries, whose bounds and partition values are raw: see [`header`].
pub(super) struct Loaded {
    pub header: Header,
    pub spec_id: i32,
    pub entries: Vec<Listed>,
}

/// An entry, and what it inherits from its manifest.
pub(super) struct Listed {
    pub entry: ManifestEntryRef,
    pub sequence_number: i64,
    pub first_row_id: Option<i64>,
}

impl Loaded {
    pub fn live(&self) -> impl Iterator<Item = &Listed> {
        self.entries.iter().filter(|listed| listed.entry.is_alive())
    }
}

impl Listed {
    pub fn file(&self) -> &DataFile {
        self.entry.data_file()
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
        let fields =
            self.schema.field_id_to_fields().values().filter(|field| field.field_type.is_primitive());
        let field_ids: Arc<[i32]> = fields.map(|field| field.id).collect();
        stream::iter(listed)
            .map(move |manifest| self.load_readable(manifest, Arc::clone(&field_ids)))
            .buffered(at_once)
            .boxed()
    }

    async fn load_readable(&self, manifest: ManifestFile, field_ids: Arc<[i32]>) -> Result<Loaded> {
        let loaded = load(self.storage, &manifest, &field_ids).await?;
        for file in loaded.live().map(Listed::file) {
            if (file.content_type() == DataContentType::Data)
                != (manifest.content == ManifestContentType::Data)
            {
                return Err(corrupt(MANIFEST, &manifest.manifest_path, "it mixes up data and delete files"));
            }
            refuse_unsupported(file.content_type(), file.file_format(), file.file_path())?;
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
    let list = parse(MANIFEST_LIST, location, move || {
        ManifestList::parse_with_version(&bytes, FormatVersion::V3)
            .or_else(|error| ManifestList::parse_with_version(&bytes, FormatVersion::V1).map_err(|_| error))
    })
    .await?;
    let manifests: Vec<_> = list.consume_entries().into_iter().collect();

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

/// Keeps the bounds of `field_ids`, and of the fields that Iceberg reserves.
pub(super) async fn load(storage: &Storage, manifest: &ManifestFile, field_ids: &[i32]) -> Result<Loaded> {
    let location = &manifest.manifest_path;
    let bytes = fetch(storage, MANIFEST, location).await?;
    let is_shorter =
        u64::try_from(manifest.manifest_length).is_ok_and(|length| (bytes.len() as u64) < length);
    let (header, bytes) = header::simplify(&bytes, field_ids)
        .ok_or_else(|| corrupt(MANIFEST, location, "its header is not that of a manifest"))?;
    let (entries, _) = parse(MANIFEST, location, move || Manifest::parse_avro(&bytes)).await?.into_parts();
    let entries =
        inherit(manifest, entries).ok_or_else(|| corrupt(MANIFEST, location, "its row ids overflow"))?;
    let loaded = Loaded { header, spec_id: manifest.partition_spec_id, entries };

    // Tools that move a table rewrite its manifests and leave the lengths stale, so counts come first.
    if live_files(manifest).map_or(is_shorter, |expected| loaded.live().count() < expected) {
        return Err(corrupt(MANIFEST, location, "it holds less than the manifest list records"));
    }
    Ok(loaded)
}

/// `None` if a row's id would not fit.
fn inherit(manifest: &ManifestFile, entries: Vec<ManifestEntryRef>) -> Option<Vec<Listed>> {
    let first = manifest.first_row_id.filter(|_| manifest.content == ManifestContentType::Data);
    let mut next_row_id = first.map(i64::try_from).transpose().ok()?;
    let listed = |entry: ManifestEntryRef| {
        let stored = entry.data_file().first_row_id();
        let first_row_id = stored.or(next_row_id.filter(|_| entry.is_alive()));
        if let Some(first) = first_row_id {
            let end = first.checked_add_unsigned(entry.record_count())?;
            if stored.is_none() {
                next_row_id = Some(end);
            }
        }
        let sequence_number = entry.sequence_number().unwrap_or(manifest.sequence_number);
        Some(Listed { entry, sequence_number, first_row_id })
    };
    entries.into_iter().map(listed).collect()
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

/// Parses on a thread of its own: it is slow enough to be worth every core, and a panic stays there.
async fn parse<T: Send + 'static>(
    what: &str,
    location: &str,
    parse: impl FnOnce() -> iceberg::Result<T> + Send + 'static,
) -> Result<T> {
    match SpawnedTask::spawn_blocking(parse).await {
        Ok(parsed) => parsed.map_err(|cause| corrupt(what, location, cause)),
        Err(_) => Err(corrupt(what, location, "it is not valid Avro")),
    }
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
