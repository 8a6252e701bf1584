//! Locations on the local file system, and what `object_store` leaves out there: durability.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

use super::s3::S3Path;
use crate::error::{Error, ErrorKind, Result};

/// The absolute path that a location names.
pub(super) struct LocalPath<'a>(&'a str);

impl<'a> LocalPath<'a> {
    pub(super) fn parse(location: &'a str) -> Result<Self> {
        let path = match scheme(location) {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => without_host(location, rest)?,
            Some((scheme, _)) => {
                let message = format!("Cannot use {location}: `{scheme}` storage is not supported.");
                return Err(
                    Error::new(ErrorKind::Unsupported, message).with_hint("Use a local path or s3://.")
                );
            }
            None => location,
        };
        if !path.starts_with('/') {
            return Err(Error::invalid(format!("The location {location} is not an absolute path.")));
        }
        if path.contains('\0') {
            return Err(Error::invalid(format!("The location {location:?} contains a NUL character.")));
        }
        Ok(Self(path))
    }

    pub(super) fn as_path(&self) -> &'a Path {
        Path::new(self.0)
    }

    /// `object_store` keeps names such as `file#1` for writes in progress, and allows no control character.
    pub(super) fn has_object_name(&self) -> bool {
        !self
            .0
            .rsplit('/')
            .next()
            .is_some_and(|name| name.contains(|c: char| c == '#' || c.is_ascii_control()))
    }

    /// Splits into a folder to root an object store at, and the path below it.
    ///
    /// An object path cannot hold `..` or a control character, so the root takes in every such segment.
    pub(super) fn split(&self) -> Result<(String, object_store::path::Path)> {
        let segments: Vec<_> = self.0.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
        let is_odd = |segment: &&str| *segment == ".." || segment.chars().any(|c| c.is_ascii_control());
        let (root, below) = segments.split_at(segments.iter().rposition(is_odd).map_or(0, |at| at + 1));
        let path = object_store::path::Path::parse(below.join("/"))
            .map_err(|error| Error::invalid(format!("Cannot use the location {}: {error}", self.0)))?;
        Ok((format!("/{}", root.join("/")), path))
    }
}

/// Splits `scheme:/rest` after the colon.
fn scheme(location: &str) -> Option<(&str, &str)> {
    location.split_once(':').filter(|(scheme, rest)| {
        rest.starts_with('/')
            && scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    })
}

fn without_host<'a>(location: &str, rest: &'a str) -> Result<&'a str> {
    let Some(host_and_path) = rest.strip_prefix("//") else { return Ok(rest) };
    let path = host_and_path.strip_prefix("localhost").unwrap_or(host_and_path);
    if path.starts_with('/') {
        return Ok(path);
    }
    Err(Error::invalid(format!("The location {location} names a host."))
        .with_hint("Write a local file as file:///path, with three slashes."))
}

/// A user's path or location as a bare absolute path, or as `s3://bucket/key`. Nothing need exist there.
pub(crate) fn absolute_location(text: &str) -> Result<String> {
    if let Some(object) = S3Path::parse(text)? {
        return Ok(object.to_string());
    }
    let path = if scheme(text).is_some() { LocalPath::parse(text)?.as_path() } else { Path::new(text) };
    let absolute = std::path::absolute(path)
        .map_err(|error| Error::invalid(format!("Cannot use the path {text:?}: {error}")))?;
    // Other engines resolve `..` by the text and the system by the links, so none may be stored.
    let mut resolved = PathBuf::new();
    for component in absolute.components() {
        if component == Component::ParentDir {
            resolved = fs::canonicalize(&resolved).unwrap_or(resolved);
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    let location = resolved.into_os_string().into_string().map_err(|path| {
        Error::invalid(format!("The path {} is not UTF-8, so Iceberg cannot store it.", path.display()))
    })?;
    LocalPath::parse(&location)?;
    Ok(location)
}

/// Creates a folder and its missing parents, durably.
pub(crate) fn create_folders(folder: &Path) -> io::Result<()> {
    let missing: Vec<_> = folder.ancestors().take_while(|ancestor| !ancestor.is_dir()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    match fs::create_dir_all(folder) {
        // Another writer's clean-up can remove the empty folder in between; the write then makes it again.
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    missing.iter().filter_map(|created| created.parent()).try_for_each(sync)
}

/// Makes a file's content and its name durable.
pub(super) fn sync_file(file: &Path) -> io::Result<()> {
    sync(file)?;
    file.parent().map_or(Ok(()), sync)
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Removes a file, and the copy that `object_store` stages while it writes one. Failures leave an orphan.
pub(super) fn discard_file(file: &Path) {
    let mut staged = file.as_os_str().to_owned();
    staged.push("#1");
    let _ = fs::remove_file(staged);
    let _ = fs::remove_file(file);
}
