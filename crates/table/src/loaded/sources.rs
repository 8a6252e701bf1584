//! Finds the files to load.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt};
use nunatak_catalog::{Storage, is_s3};
use object_store::ObjectStoreExt;

use super::LoadedFile;
use crate::scan::{Glob, Listed, PathGlob, find_files, folder_pairs, steps};
use crate::{Error, ErrorKind, Result};

const HEADS_AT_ONCE: usize = 16;

/// A file that can be loaded.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SourceFile {
    /// The file as it is now.
    pub state: LoadedFile,
    /// The keys and values of the `key=value` folders that lead to it.
    pub folder_values: Vec<(String, Option<String>)>,
}

/// Chooses among files by their path below the folder that was given.
#[derive(Debug, Clone, Copy)]
pub enum SourceFilter<'a> {
    /// Every file.
    All,
    /// These, which must all be there.
    Named(&'a [String]),
    /// Those that match this glob, or lie in a folder that does. `**` stands for any number of folders.
    Pattern(&'a str),
}

/// The files at a path that is read as by [`ParquetFiles::open`](crate::ParquetFiles::open), in order of name.
/// A file that several links lead to is given once.
///
/// # Errors
///
/// [`ErrorKind::MissingFile`] if the path is no folder and matches nothing, or a named file is not there.
pub async fn find_sources(
    storage: &Storage,
    path: &str,
    filter: SourceFilter<'_>,
) -> Result<Vec<SourceFile>> {
    let missing = |what: String| {
        Error::new(ErrorKind::MissingFile, what)
            .with_hint("Check the path. Names that start with `_` or `.` are skipped.")
    };
    let mut found = find_files(storage, path).await?;
    if found.is_empty() && !is_folder(storage, path) {
        return Err(missing(format!("No file matches {path}.")));
    }
    match filter {
        SourceFilter::All => {}
        SourceFilter::Named(names) => {
            let wanted: HashSet<Vec<_>> = names.iter().map(|name| steps(name).collect()).collect();
            found.retain(|file| wanted.contains(&file.steps()));
            let present: HashSet<_> = found.iter().map(Listed::steps).collect();
            if let Some(name) = names.iter().find(|name| !present.contains(&steps(name).collect::<Vec<_>>()))
            {
                return Err(missing(format!("There is no file {name} in {path}.")));
            }
        }
        SourceFilter::Pattern(pattern) => {
            let glob = PathGlob::parse(steps(pattern))?;
            found.retain(|file| glob.matches(&file.steps()));
        }
    }
    let source = |file: Listed| async move {
        storage.check_reach(&file.location)?;
        let state = LoadedFile::at(storage, storage.real_location(&file.location)?).await?;
        Ok::<_, Error>(SourceFile { state, folder_values: folder_pairs(&file) })
    };
    let mut files: Vec<_> =
        futures::stream::iter(found).map(source).buffered(HEADS_AT_ONCE).boxed().try_collect().await?;
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.state.location.clone()));
    Ok(files)
}

impl LoadedFile {
    /// The file at this real location, as it is now.
    pub async fn at(storage: &Storage, location: String) -> Result<Self> {
        let (store, path) = storage.resolve(&location)?;
        let found = store.head(&path).await.map_err(|cause| {
            let is_missing = matches!(cause, object_store::Error::NotFound { .. });
            let kind = if is_missing { ErrorKind::MissingFile } else { ErrorKind::Storage };
            Error::of_store(kind, format_args!("Cannot read {location}"), &cause)
        })?;
        Ok(Self { location, size: found.size, modified_us: found.last_modified.timestamp_micros() })
    }
}

fn is_folder(storage: &Storage, path: &str) -> bool {
    // S3 has no empty folders, so only the spelling can tell one from a file that is missing.
    if is_s3(path) {
        return path.ends_with('/') && !path.contains(Glob::SPECIAL);
    }
    std::path::Path::new(storage.real_location(path).as_deref().unwrap_or(path)).is_dir()
}
