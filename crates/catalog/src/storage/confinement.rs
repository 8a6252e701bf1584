//! Keeps a storage within some folders.

use std::fs;
use std::path::{Path, PathBuf};

use super::local::LocalPath;
use super::s3::S3Path;
use super::{Storage, absolute_location};
use crate::error::{Error, ErrorKind, Result};

/// A file, and those that SQLite keeps beside it.
const COMPANIONS: [&str; 4] = ["", "-wal", "-shm", "-journal"];

/// By real locations, which compare step by step as paths, so that `/w` does not hold `/w2`.
#[derive(Clone)]
pub(super) struct Confinement {
    folders: Vec<PathBuf>,
    /// In lower case, as some file systems ignore case.
    except: Vec<PathBuf>,
}

impl Confinement {
    fn allows(&self, real: &Path) -> bool {
        let folded = lower_case(real);
        self.folders.iter().any(|folder| real.starts_with(folder))
            && !self.except.iter().any(|file| folded.starts_with(file))
    }
}

impl Storage {
    /// The same storage, which refuses every location outside `folders`, and the files in `except` along with
    /// their `-wal`, `-shm` and `-journal` companions. Any earlier confinement still holds.
    ///
    /// A folder is a path, which may be relative and need not exist, or a prefix on S3. A link counts as where it
    /// leads. A location with a step `..` is always refused.
    pub fn confined(&self, folders: &[String], except: &[String]) -> Result<Self> {
        let real = |text: &String| self.real_location(&absolute_location(text)?);
        let folders = folders.iter().map(|folder| real(folder).map(PathBuf::from)).collect::<Result<_>>()?;
        let files = except.iter().map(real).collect::<Result<Vec<_>>>()?;
        let except = files.iter().flat_map(|file| COMPANIONS.map(|suffix| format!("{file}{suffix}")));
        let except = except.map(|file| lower_case(Path::new(&file))).collect();
        let all = self.confinements.iter().cloned().chain([Confinement { folders, except }]);
        Ok(Self { confinements: all.collect(), ..self.clone() })
    }

    /// Fails with [`ErrorKind::OutOfBounds`] if the storage is [confined](Self::confined) and the location is
    /// outside. The error is the same whether or not anything is there.
    pub fn check_reach(&self, location: &str) -> Result<()> {
        if self.reaches(location) { Ok(()) } else { Err(out_of_bounds(location)) }
    }

    /// As [`check_reach`](Self::check_reach), for writing or deleting, which change the enclosing folder too.
    pub fn check_change(&self, location: &str) -> Result<()> {
        let folder = Path::new(location).parent().and_then(Path::to_str).unwrap_or_default();
        if self.reaches(location) && self.reaches(folder) { Ok(()) } else { Err(out_of_bounds(location)) }
    }

    pub(super) fn is_confined(&self) -> bool {
        !self.confinements.is_empty()
    }

    pub(super) fn reaches(&self, location: &str) -> bool {
        !self.is_confined()
            || destination(location).is_some_and(|real| self.confinements.iter().all(|it| it.allows(&real)))
    }
}

/// Where a location leads, if that is certain.
fn destination(location: &str) -> Option<PathBuf> {
    // A path that leaves and comes back shows what exists on its way. Some S3 servers take `\` for `/`.
    if location.split(['/', '\\']).any(|step| step == "..") {
        return None;
    }
    if let Some(object) = S3Path::parse(location).ok()? {
        return Some(object.to_string().into());
    }
    let path: PathBuf = LocalPath::parse(location).ok()?.as_path().components().collect();
    for existing in path.ancestors() {
        match fs::canonicalize(existing) {
            Ok(real) => return Some(real.join(path.strip_prefix(existing).ok()?)),
            Err(_) if existing.is_symlink() => return None,
            Err(_) => {}
        }
    }
    None
}

fn lower_case(path: &Path) -> PathBuf {
    path.as_os_str().to_ascii_lowercase().into()
}

fn out_of_bounds(location: &str) -> Error {
    // What stands before a host may be a key.
    let has_user = location.contains("://") && !location.starts_with("file:");
    let location = location.rsplit_once('@').filter(|_| has_user).map_or(location, |(_, rest)| rest);
    Error::new(ErrorKind::OutOfBounds, format!("The location {location} is out of bounds.")).with_hint(
        "Use one within the warehouse or another allowed folder, with no `..` and no link that leads out.",
    )
}
