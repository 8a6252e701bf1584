//! What deleting files safely needs of the local file system: where a location really is, and what is there.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use tokio::task::spawn_blocking;

use super::local::LocalPath;
use super::s3::{S3Path, is_s3};
use super::{FileInfo, Storage};
use crate::error::{Error, ErrorKind, Result};

impl Storage {
    /// The one spelling of a location: `s3://bucket/key`, or a bare path with links and `..` resolved.
    ///
    /// Nothing need exist there, nor be [within reach](Self::check_reach).
    pub fn real_location(&self, location: &str) -> Result<String> {
        if let Some(object) = S3Path::parse(location)? {
            return Ok(object.to_string());
        }
        let real =
            real_path(LocalPath::parse(location)?.as_path()).map_err(|error| unreadable(location, &error))?;
        real.into_os_string().into_string().map_err(|_| {
            Error::invalid(format!("The location {location} leads to a path that is not UTF-8."))
        })
    }

    /// Every regular file under a folder, at any depth, sorted by location. A missing folder is empty.
    ///
    /// Unlike [`list`](Self::list), it follows no link, not even one that `folder` is, and it includes what
    /// interrupted writes left. Names that are not UTF-8 are skipped, and so are empty objects on S3, which may
    /// stand for folders.
    pub async fn list_without_links(&self, folder: &str) -> Result<Vec<FileInfo>> {
        if is_s3(folder) {
            let mut files = self.list_store(folder).await?;
            files.retain(|file| file.size > 0);
            return Ok(files);
        }
        self.check_reach(folder)?;
        let root = LocalPath::parse(folder)?.as_path().to_owned();
        let found = spawn_blocking(move || walk(root)).await.map_err(io::Error::other).flatten();
        let mut files = found.map_err(|error| unreadable(folder, &error))?.files;
        files.retain(|file| self.reaches(&file.location));
        files.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(files)
    }

    /// Removes the folders that hold no file, from this one down, as far as it can.
    pub async fn remove_empty_folders(&self, folder: &str) {
        let Ok(root) = LocalPath::parse(folder).map(|path| path.as_path().to_owned()) else { return };
        if self.check_change(folder).is_err() {
            return;
        }
        let remove = move || {
            for folder in walk(root).unwrap_or_default().folders.iter().rev() {
                // Fails, as it should, on a folder that holds anything.
                let _ = fs::remove_dir(folder);
            }
        };
        let _ = spawn_blocking(remove).await;
    }
}

/// Resolves as much of the path as exists, and the rest by its text.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    for existing in path.ancestors() {
        let Some(mut real) = unless_missing(fs::canonicalize(existing))? else { continue };
        for component in path.components().skip(existing.components().count()) {
            if component == Component::ParentDir {
                real.pop();
            } else {
                real.push(component);
            }
            real = unless_missing(fs::canonicalize(&real))?.unwrap_or(real);
        }
        return Ok(real);
    }
    Err(io::ErrorKind::NotFound.into())
}

#[derive(Default)]
struct Tree {
    files: Vec<FileInfo>,
    /// Each comes before those in it.
    folders: Vec<PathBuf>,
}

fn walk(root: PathBuf) -> io::Result<Tree> {
    let (mut tree, mut pending) = (Tree::default(), vec![root]);
    while let Some(path) = pending.pop() {
        let Some(found) = unless_missing(fs::symlink_metadata(&path))? else { continue };
        if found.is_dir() {
            for entry in unless_missing(fs::read_dir(&path))?.into_iter().flatten() {
                pending.push(entry?.path());
            }
            tree.folders.push(path);
        } else if let (true, Some(location)) = (found.is_file(), path.to_str()) {
            tree.files.push(FileInfo {
                location: location.to_owned(),
                size: found.len(),
                modified: found.modified()?,
            });
        }
    }
    Ok(tree)
}

pub(super) fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

fn unreadable(location: &str, error: &io::Error) -> Error {
    Error::new(ErrorKind::Storage, format!("Cannot read {location}: {error}"))
}
