//! Finds the files that a path or a glob names.

use nunatak_catalog::{Storage, is_s3};
use object_store::{ListResult, ObjectStoreExt};

use super::glob::{Glob, PathGlob, steps};
use crate::scan::failure::unreadable;
use crate::{Error, ErrorKind, Result};

/// Deeper than this, a folder is taken to be a loop of links.
const MAX_FOLDER_DEPTH: usize = 64;

pub(crate) struct Listed {
    pub location: String,
    pub size: u64,
    /// The folders that lead to it from the part of the path that was spelled out.
    pub folders: Vec<String>,
}

impl Listed {
    /// Its folders, and then its name.
    pub fn steps(&self) -> Vec<&str> {
        self.folders.iter().map(String::as_str).chain(self.location.rsplit('/').next()).collect()
    }
}

/// In order of location.
pub(crate) async fn find(storage: &Storage, path: &str) -> Result<Vec<Listed>> {
    let before: String =
        path.split_inclusive('/').take_while(|step| step.trim_end_matches('/') != "**").collect();
    if before == path {
        return find_level_by_level(storage, path, &[]).await;
    }
    let glob = PathGlob::parse(steps(path).skip_while(|step| !step.contains(Glob::SPECIAL)))?;
    let spelled_out: Vec<_> = steps(&path[before.len()..]).collect();
    let mut found = find_level_by_level(storage, &format!("{before}*"), &spelled_out).await?;
    found.retain(|file| glob.matches(&file.steps()));
    Ok(found)
}

/// Names in `shown` are not hidden.
async fn find_level_by_level(storage: &Storage, path: &str, shown: &[&str]) -> Result<Vec<Listed>> {
    let (base, path) = split_base(path)?;
    // What exists under the very name wins, since a name may hold `[` or `*`.
    let location = format!("{base}{}", path.trim_end_matches('/'));
    // On S3, `a` can be a file and `a/` a folder.
    let may_be_file = !(is_s3(path) && path.ends_with('/'));
    if may_be_file && let Some(size) = file_size(storage, &location).await {
        return Ok(vec![Listed { location, size, folders: Vec::new() }]);
    }
    let mut found = match path.find(Glob::SPECIAL) {
        None => walk(storage, location, &[], &[]).await?,
        Some(special) => match walk(storage, location, &[], &[]).await {
            Ok(found) if !found.is_empty() => found,
            _ => {
                let (fixed, pattern) = path.split_at(path[..special].rfind('/').map_or(0, |slash| slash + 1));
                let globs = pattern.split('/').filter(|part| !part.is_empty()).map(Glob::parse);
                walk(storage, format!("{base}{fixed}"), &globs.collect::<Result<Vec<_>>>()?, shown).await?
            }
        },
    };
    found.sort_by(|a, b| a.location.cmp(&b.location));
    Ok(found)
}

/// The working folder that a relative path starts from, which is never a pattern, and the rest.
fn split_base(path: &str) -> Result<(String, &str)> {
    let invalid = |cause: &dyn std::fmt::Display| {
        Error::new(ErrorKind::InvalidValue, format!("Cannot read files at `{path}`: {cause}."))
    };
    if path.is_empty() {
        return Err(invalid(&"the path is empty"));
    }
    if path.starts_with('/') || path.starts_with("file:/") || path.contains("://") {
        return Ok((String::new(), path));
    }
    let folder = std::env::current_dir().map_err(|cause| invalid(&cause))?;
    let folder = folder.to_str().ok_or_else(|| invalid(&"the working folder's name is not UTF-8"))?;
    Ok((format!("{}/", folder.trim_end_matches('/')), path))
}

/// `None` if it is no file. Listing it as a folder then reports any fault of the storage, which S3 names only then.
async fn file_size(storage: &Storage, location: &str) -> Option<u64> {
    let (store, path) = storage.resolve(location).ok().filter(|(_, path)| !path.is_root())?;
    Some(store.head(&path).await.ok()?.size)
}

/// Goes down level by level, so that nothing is listed beneath a folder that is hidden or doesn't match.
async fn walk(storage: &Storage, root: String, globs: &[Glob], shown: &[&str]) -> Result<Vec<Listed>> {
    let mut found = Vec::new();
    let mut pending = vec![(root, Vec::new())];
    while let Some((folder, folders)) = pending.pop() {
        let depth = folders.len();
        if depth > MAX_FOLDER_DEPTH {
            let message = format!("The folder {folder} is nested more than {MAX_FOLDER_DEPTH} deep.");
            return Err(Error::new(ErrorKind::Unsupported, message).with_hint("Look for a loop of links."));
        }
        let Some(entries) = list(storage, &folder).await? else { continue };
        let is_hidden = |name: &str| is_hidden(name) && !shown.contains(&name);
        let is_wanted = |name: &&str| match globs.get(depth) {
            Some(glob) => glob.matches(name) && (!is_hidden(name) || glob.is_literally(name)),
            None => !is_hidden(name),
        };
        let inside = |name: &str| format!("{}/{name}", folder.trim_end_matches('/'));
        for name in entries.common_prefixes.iter().filter_map(|path| path.filename()).filter(is_wanted) {
            pending.push((inside(name), [folders.as_slice(), &[name.to_owned()]].concat()));
        }
        for file in entries.objects.iter().filter(|_| depth + 1 >= globs.len()) {
            if let Some(name) = file.location.filename().filter(is_wanted) {
                found.push(Listed { location: inside(name), size: file.size, folders: folders.clone() });
            }
        }
    }
    Ok(found)
}

async fn list(storage: &Storage, folder: &str) -> Result<Option<ListResult>> {
    let (store, path) = match storage.resolve(folder) {
        Err(error) if error.kind() == nunatak_catalog::ErrorKind::MissingFile => return Ok(None),
        resolved => resolved?,
    };
    store
        .list_with_delimiter(Some(&path))
        .await
        .map(Some)
        .map_err(|cause| unreadable("folder", folder, cause))
}

/// As in Spark, `_key=value` is a partition's folder and not hidden.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}
