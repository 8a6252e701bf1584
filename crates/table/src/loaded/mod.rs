//! The record of the files that have been loaded into a table. `docs/architecture.md` describes its format.

mod pointer;
mod sources;

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::spec::TableMetadata;
use nunatak_catalog::{Storage, Table, UncommittedFiles, metadata_folder};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::pointer::LOADED_FILES_KEY;
pub(crate) use self::pointer::{NO_RECORD, record_of, updated_marks};
pub use self::sources::{SourceFile, SourceFilter, find_sources};
use crate::commit::branch_head;
use crate::{Error, ErrorKind, Result};

/// A file as it was when it was loaded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct LoadedFile {
    /// Its [real location](Storage::real_location).
    pub location: String,
    /// Its length in bytes.
    pub size: u64,
    /// When it was last written, in microseconds since 1970.
    pub modified_us: i64,
}

/// One file of the record. Each earlier part has at least twice the entries of the next, so that a record of
/// `n` entries has about `log n` parts, and an entry is written again about as often.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Part {
    earlier_parts: Vec<String>,
    files: Vec<LoadedFile>,
}

/// The files that have been loaded into one branch. Cheap to clone.
#[derive(Debug, Clone, Default)]
pub struct LoadedFiles(Arc<Contents>);

#[derive(Debug, Default)]
struct Contents {
    /// Where the branch said that the record is.
    pointer: Option<String>,
    /// Each part's location and entries, oldest first.
    parts: Vec<(String, Vec<LoadedFile>)>,
    /// The part and the place of each file's latest entry.
    places: HashMap<String, (usize, usize)>,
}

impl LoadedFiles {
    /// Reads the record of a branch.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::MissingFile`] or [`ErrorKind::CorruptFile`] if a part of it is lost.
    pub async fn read(storage: &Storage, table: &Table, branch: &str) -> Result<Self> {
        let Some(newest) = pointer_of(table, branch)? else { return Ok(Self::default()) };
        let Part { earlier_parts, files } = read_part(storage, &newest).await?;
        let mut parts = Vec::new();
        for location in earlier_parts {
            let files = read_part(storage, &location).await?.files;
            parts.push((location, files));
        }
        parts.push((newest.clone(), files));
        let mut places = HashMap::new();
        for (part, (_, files)) in parts.iter().enumerate() {
            places.extend(files.iter().enumerate().map(|(at, file)| (file.location.clone(), (part, at))));
        }
        Ok(Self(Arc::new(Contents { pointer: Some(newest), parts, places })))
    }

    /// An empty record that a load puts in place of the branch's own, for when that is lost.
    pub fn in_place_of(table: &Table, branch: &str) -> Result<Self> {
        Ok(Self(Arc::new(Contents { pointer: pointer_of(table, branch)?, ..Contents::default() })))
    }

    /// The latest load of the file at this real location.
    pub fn get(&self, location: &str) -> Option<&LoadedFile> {
        let (part, at) = self.0.places.get(location)?;
        self.0.parts.get(*part)?.1.get(*at)
    }

    /// The record as it is in a later version of the table. It is [stale](Error::is_stale) if that would have
    /// chosen other files than `new` to load.
    pub(crate) async fn by_now(
        &self,
        storage: &Storage,
        table: &Table,
        branch: &str,
        new: &[LoadedFile],
    ) -> Result<Self> {
        if pointer_of(table, branch)? == self.0.pointer {
            return Ok(self.clone());
        }
        let now = Self::read(storage, table, branch).await?;
        if new.iter().any(|file| now.get(&file.location) != self.get(&file.location))
            || self.0.places.keys().any(|location| now.get(location).is_none())
        {
            let message = format!("The files that {} has loaded changed during this load.", table.ident());
            return Err(Error::stale(message));
        }
        Ok(now)
    }

    /// Writes the record with more files, and returns its location.
    pub(crate) async fn write_with(
        &self,
        new: &[LoadedFile],
        table: &TableMetadata,
        uncommitted: &UncommittedFiles,
    ) -> Result<String> {
        let (mut kept, mut count) = (&self.0.parts[..], new.len());
        while let [earlier @ .., (_, last)] = kept
            && last.len() < count.saturating_mul(2)
        {
            (kept, count) = (earlier, count + last.len());
        }
        let merged = self.0.parts.iter().skip(kept.len()).flat_map(|(_, files)| files);
        let latest = merged.filter(|file| self.get(&file.location).is_some_and(|it| std::ptr::eq(it, *file)));
        let part = Part {
            earlier_parts: kept.iter().map(|(location, _)| location.clone()).collect(),
            files: latest.chain(new).cloned().collect(),
        };
        let json =
            serde_json::to_vec(&part).map_err(|cause| Error::new(ErrorKind::Internal, cause.to_string()))?;
        // The removal of orphan files, Spark's as well as ours, leaves names that start with `_`.
        let folder = metadata_folder(table.location(), table.properties());
        let location = format!("{folder}/_loaded-files-{}.json", Uuid::new_v4());
        uncommitted.write(&location, json.into()).await?;
        Ok(location)
    }
}

fn pointer_of(table: &Table, branch: &str) -> Result<Option<String>> {
    Ok(branch_head(table, branch)?.and_then(|head| record_of(table.metadata(), branch, head)))
}

async fn read_part(storage: &Storage, location: &str) -> Result<Part> {
    serde_json::from_slice(&storage.read(location).await?).map_err(|cause| {
        Error::new(ErrorKind::CorruptFile, format!("The file {location} is corrupt: {cause}."))
    })
}
