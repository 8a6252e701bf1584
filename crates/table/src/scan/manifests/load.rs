//! Reads manifest lists and manifests, and refuses what a scan would misread.

use std::num::NonZero;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::runtime::SpawnedTask;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use iceberg::spec::{
    DataContentType, DataFileFormat, FormatVersion, Manifest, ManifestContentType, ManifestEntryRef,
    ManifestFile, ManifestList,
};
use object_store::ObjectStoreExt;

use super::Snapshot;
use super::header::{self, Header};
use crate::scan::failure::{corrupt, unreadable};
use crate::{Error, ErrorKind, Result};

const MANIFEST_LIST: &str = "manifest list";
const MANIFEST: &str = "manifest";
const COMPACT: &str = "Rewrite its data files so that no delete files remain";

/// A manifest's live entries, whose bounds and partition values are raw: see [`header`].
pub(super) struct Loaded {
    pub header: Header,
    pub live: Vec<ManifestEntryRef>,
    /// What entries without one inherit.
    pub sequence_number: i64,
}

impl Snapshot<'_> {
    /// The manifests that may list live data files, oldest first.
    pub(super) async fn data_manifests(&self) -> Result<Vec<ManifestFile>> {
        let Some(snapshot) = self.snapshot else { return Ok(Vec::new()) };
        let location = snapshot.manifest_list();
        if snapshot.encryption_key_id().is_some() {
            let message = format!("The manifest list {location} is encrypted, which is not supported.");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let bytes = self.fetch(MANIFEST_LIST, location).await?;
        // A list may be older than its table's format. The newest parser reads any list that has its counts,
        // which the oldest would drop if they are under their newer names.
        let list = parse(MANIFEST_LIST, location, move || {
            ManifestList::parse_with_version(&bytes, FormatVersion::V3).or_else(|error| {
                ManifestList::parse_with_version(&bytes, FormatVersion::V1).map_err(|_| error)
            })
        })
        .await?;
        let (mut data, deletes): (Vec<_>, Vec<_>) = (list.consume_entries().into_iter())
            .filter(|manifest| live_files(manifest) != Some(0))
            .partition(|manifest| manifest.content == ManifestContentType::Data);

        // Avro that is cut between two blocks still parses, so the totals are the only sign of it.
        let falls_short = |key: &str, of: fn(&ManifestFile) -> Option<u64>| {
            let recorded =
                snapshot.summary().additional_properties.get(key).and_then(|n| n.parse::<u64>().ok());
            let listed = data.iter().try_fold(0u64, |total, manifest| total.checked_add(of(manifest)?));
            listed.zip(recorded).is_some_and(|(listed, recorded)| listed < recorded)
        };
        if falls_short("total-data-files", |manifest| live_files(manifest).map(|files| files as u64))
            && falls_short("total-records", |m| m.added_rows_count?.checked_add(m.existing_rows_count?))
        {
            return Err(corrupt(
                MANIFEST_LIST,
                location,
                "it lists fewer files and rows than its snapshot records",
            ));
        }

        // Loading a manifest refuses any live delete file in it.
        self.load_all(deletes).try_for_each(|_| async { Ok(()) }).await?;
        data.reverse();
        data.sort_by_key(|manifest| manifest.sequence_number);
        Ok(data)
    }

    /// Loads several at a time, and yields them in order.
    pub(super) fn load_all(&self, listed: Vec<ManifestFile>) -> BoxStream<'_, Result<Loaded>> {
        let at_once = 2 * std::thread::available_parallelism().map_or(1, NonZero::get);
        let fields =
            self.schema.field_id_to_fields().values().filter(|field| field.field_type.is_primitive());
        let field_ids: Arc<[i32]> = fields.map(|field| field.id).collect();
        stream::iter(listed)
            .map(move |manifest| self.load(manifest, Arc::clone(&field_ids)))
            .buffered(at_once)
            .boxed()
    }

    async fn load(&self, listed: ManifestFile, field_ids: Arc<[i32]>) -> Result<Loaded> {
        let location = &listed.manifest_path;
        let bytes = self.fetch(MANIFEST, location).await?;
        let is_shorter =
            u64::try_from(listed.manifest_length).is_ok_and(|length| (bytes.len() as u64) < length);
        let (header, bytes) = header::simplify(&bytes, &field_ids)
            .ok_or_else(|| corrupt(MANIFEST, location, "its header is not that of a manifest"))?;
        let (mut live, _) =
            parse(MANIFEST, location, move || Manifest::parse_avro(&bytes)).await?.into_parts();
        live.retain(|entry| entry.is_alive());

        // Tools that move a table rewrite its manifests and leave the lengths stale, so counts come first.
        if live_files(&listed).map_or(is_shorter, |expected| live.len() < expected) {
            return Err(corrupt(MANIFEST, location, "it holds less than the manifest list records"));
        }
        for entry in &live {
            refuse_unsupported(entry.content_type(), entry.file_format(), entry.file_path())?;
        }
        Ok(Loaded { header, live, sequence_number: listed.sequence_number })
    }

    async fn fetch(&self, what: &str, location: &str) -> Result<Bytes> {
        let (store, path) = self.storage.resolve(location)?;
        let fetched = async { store.get(&path).await?.bytes().await };
        fetched.await.map_err(|cause| unreadable(what, location, cause))
    }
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
    let (what, hint) = match (content, format) {
        (DataContentType::Data, DataFileFormat::Parquet) => return Ok(()),
        (DataContentType::Data, format) => (
            format!("the {} data file", format.to_string().to_uppercase()),
            "Rewrite its data files as Parquet",
        ),
        (_, DataFileFormat::Puffin) => ("a deletion vector in the delete file".into(), COMPACT),
        (DataContentType::PositionDeletes, _) => ("the position delete file".into(), COMPACT),
        (DataContentType::EqualityDeletes, _) => ("the equality delete file".into(), COMPACT),
    };
    Err(Error::new(
        ErrorKind::Unsupported,
        format!("The table has {what} {location}, which is not supported."),
    )
    .with_hint(format!("{hint}, in the engine that wrote the table.")))
}
