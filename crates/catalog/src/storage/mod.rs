//! The one storage layer: every Iceberg file is read and written through [`Storage`].

mod confinement;
mod file_io;
mod local;
mod parsed;
mod s3;
mod sweep;
mod uncommitted;
mod writer;

use std::collections::HashMap;
use std::fmt;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use bytes::Bytes;
use futures::TryStreamExt;
use iceberg::io::FileIO;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use tokio::sync::watch;

use self::confinement::Confinement;
use self::local::LocalPath;
pub(crate) use self::local::{absolute_location, create_folders};
pub use self::parsed::ParsedFiles;
pub use self::s3::is_s3;
use self::s3::{RangeReader, S3Path, Settings};
pub use self::uncommitted::{AbandonOnDrop, UncommittedFiles};
pub use self::writer::FileWriter;
use self::writer::Purpose;
use crate::catalog::Properties;
use crate::error::{Error, ErrorKind, Result, causes};

type Wrapper = dyn Fn(Arc<dyn ObjectStore>) -> Arc<dyn ObjectStore> + Send + Sync;

/// Reads and writes files by their Iceberg locations. Cheap to clone.
///
/// A location is an absolute path, bare or after `file:` or `file://`, or else `s3://bucket/key`. It is literal
/// text, as in Iceberg's Java library: `%20` is three characters, and `?` and `#` mean nothing.
#[derive(Clone)]
pub struct Storage {
    wrapper: Arc<Wrapper>,
    /// The stores opened so far, by the folder or the bucket that each is rooted at.
    stores: Arc<Mutex<HashMap<String, Arc<dyn ObjectStore>>>>,
    /// Has a receiver for each set of abandoned files that something may still write to.
    abandoned: watch::Sender<()>,
    parsed: Arc<ParsedFiles>,
    /// What overrides the environment.
    s3: Arc<Settings>,
    confinements: Arc<[Confinement]>,
}

/// A file found by [`Storage::list`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileInfo {
    /// The location, starting with the folder as it was spelled in the call.
    pub location: String,
    /// The length in bytes.
    pub size: u64,
    /// When the file was last written.
    pub modified: SystemTime,
}

impl Storage {
    /// Storage as this machine sees it: its file system, and S3 by the `AWS_*` environment variables, which are
    /// read when a bucket is first used.
    pub fn local() -> Self {
        let (stores, abandoned, parsed, s3, confinements) = Default::default();
        Self { wrapper: Arc::new(|store| store), stores, abandoned, parsed, s3, confinements }
    }

    /// The same storage with the S3 settings among Iceberg's properties, which override the environment's:
    /// `s3.endpoint`, `s3.access-key-id`, `s3.secret-access-key`, `s3.session-token`, `s3.region` or
    /// `client.region`, and `s3.path-style-access`. It has connections of its own if any setting changes.
    #[must_use]
    pub fn with_properties(&self, properties: &Properties) -> Self {
        let s3 = self.s3.with_properties(properties);
        if s3 == *self.s3 {
            return self.clone();
        }
        Self { s3: Arc::new(s3), stores: Arc::default(), ..self.clone() }
    }

    /// The same storage with every object store passed through `wrap`, to count requests or inject faults.
    #[must_use]
    pub fn wrapped(
        &self,
        wrap: impl Fn(Arc<dyn ObjectStore>) -> Arc<dyn ObjectStore> + Send + Sync + 'static,
    ) -> Self {
        let inner = Arc::clone(&self.wrapper);
        let (s3, confinements) = (Arc::clone(&self.s3), Arc::clone(&self.confinements));
        Self { wrapper: Arc::new(move |store| wrap(inner(store))), s3, confinements, ..Self::local() }
    }

    /// The object store that holds a location, and the path within it.
    ///
    /// Different locations may be in different stores. The same store is always the same `Arc`. The store
    /// knows of no [confinement](Self::confined), so resolve each location, even one that a listing gave.
    pub fn resolve(&self, location: &str) -> Result<(Arc<dyn ObjectStore>, Path)> {
        self.check_reach(location)?;
        if let Some(S3Path { bucket, key }) = S3Path::parse(location)? {
            return Ok((self.store(&format!("s3://{bucket}"), || self.s3.open(bucket))?, key));
        }
        let (root, path) = LocalPath::parse(location)?.split()?;
        let open = || match LocalFileSystem::new_with_prefix(&root) {
            Ok(store) => Ok(Arc::new(store) as _),
            Err(error) => Err(read_error(location, &error)),
        };
        Ok((self.store(&root, open)?, path))
    }

    fn store(
        &self,
        root: &str,
        open: impl FnOnce() -> Result<Arc<dyn ObjectStore>>,
    ) -> Result<Arc<dyn ObjectStore>> {
        let mut stores = self.stores.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(store) = stores.get(root) {
            return Ok(Arc::clone(store));
        }
        let store = (self.wrapper)(open()?);
        stores.insert(root.to_owned(), Arc::clone(&store));
        Ok(store)
    }

    /// This storage as the `iceberg` crate's `FileIO`. Its writes are durable too.
    pub fn file_io(&self) -> FileIO {
        file_io::over(self.clone())
    }

    /// What files that were read from here parsed to, within 64 MiB.
    pub fn parsed(&self) -> &ParsedFiles {
        &self.parsed
    }

    /// Reads a whole file.
    pub async fn read(&self, location: &str) -> Result<Bytes> {
        let (store, path) = self.resolve(location)?;
        let bytes = async { store.get(&path).await?.bytes().await };
        bytes.await.map_err(|error| read_error(location, &error))
    }

    /// Reads a part of a file.
    pub async fn read_range(&self, location: &str, range: Range<u64>) -> Result<Bytes> {
        let (store, path) = self.resolve(location)?;
        store.get_range(&path, range).await.map_err(|error| read_error(location, &error))
    }

    /// Opens a file to be read from start to end, a little at a time. Opening and reading block the thread.
    pub fn blocking_reader(&self, location: &str) -> io::Result<Box<dyn Read + Send>> {
        if is_s3(location) {
            let (store, key) = self.resolve(location).map_err(io::Error::other)?;
            return Ok(Box::new(RangeReader::open(store, key)?));
        }
        let path = self.check_reach(location).and_then(|()| LocalPath::parse(location));
        Ok(Box::new(std::fs::File::open(path.map_err(io::Error::other)?.as_path())?))
    }

    /// The length of a file in bytes.
    pub async fn size(&self, location: &str) -> Result<u64> {
        let (store, path) = self.resolve(location)?;
        Ok(store.head(&path).await.map_err(|error| read_error(location, &error))?.size)
    }

    /// Whether a file exists.
    pub async fn exists(&self, location: &str) -> Result<bool> {
        Ok(unless_missing(self.size(location).await)?.is_some())
    }

    /// Writes a new file, which is durable when this returns. A failed or cancelled write leaves no file.
    pub async fn write(&self, location: &str, bytes: Bytes) -> Result<()> {
        self.writer(location).await?.finish_with(bytes).await
    }

    /// Starts a new file that is written in pieces.
    pub async fn writer(&self, location: &str) -> Result<FileWriter> {
        FileWriter::create(self, location, Purpose::New).await
    }

    /// Starts a file that takes the place of any that is there. A failed or cancelled write deletes nothing.
    pub async fn replacing_writer(&self, location: &str) -> Result<FileWriter> {
        FileWriter::create(self, location, Purpose::Replacement).await
    }

    /// Waits until the writes that were cancelled have ended, and their files are gone.
    ///
    /// A request cannot be called back, so a process that exits sooner can leave its file behind.
    pub async fn cleaned_up(&self) {
        self.abandoned.closed().await;
    }

    /// Deletes a file. One that does not exist counts as deleted.
    pub async fn delete(&self, location: &str) -> Result<()> {
        self.check_change(location)?;
        if let Some(local) = LocalPath::parse(location).ok().filter(|local| !local.has_object_name()) {
            let removed = sweep::unless_missing(tokio::fs::remove_file(local.as_path()).await);
            return removed.map(drop).map_err(|error| write_error("delete", location, &error));
        }
        let Some((store, path)) = unless_missing(self.resolve(location))? else { return Ok(()) };
        match store.delete(&path).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(write_error("delete", location, &error)),
        }
    }

    /// Every file under a folder, at any depth, sorted by location. A missing folder is empty.
    ///
    /// A confined storage follows no link within the folder.
    pub async fn list(&self, folder: &str) -> Result<Vec<FileInfo>> {
        if !self.is_confined() || is_s3(folder) {
            return self.list_store(folder).await;
        }
        self.check_reach(folder)?;
        let real = self.real_location(folder)?;
        let respelled = |file: FileInfo| {
            let below = file.location.strip_prefix(real.trim_end_matches('/')).filter(|it| !it.is_empty())?;
            Some(FileInfo { location: format!("{}{below}", folder.trim_end_matches('/')), ..file })
        };
        Ok(self.list_without_links(&real).await?.into_iter().filter_map(respelled).collect())
    }

    async fn list_store(&self, folder: &str) -> Result<Vec<FileInfo>> {
        let Some((store, prefix)) = unless_missing(self.resolve(folder))? else { return Ok(Vec::new()) };
        let found: Vec<_> =
            store.list(Some(&prefix)).try_collect().await.map_err(|error| read_error(folder, &error))?;
        let mut files: Vec<_> = found
            .into_iter()
            .filter_map(|file| {
                let below = file.location.as_ref().strip_prefix(prefix.as_ref())?.trim_start_matches('/');
                let location = format!("{}/{below}", folder.trim_end_matches('/'));
                let modified = file.last_modified.into();
                (!below.is_empty()).then_some(FileInfo { location, size: file.size, modified })
            })
            .collect();
        files.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(files)
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}

fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::MissingFile => Ok(None),
        other => other.map(Some),
    }
}

type Cause = dyn std::error::Error + 'static;

/// The operating system's own error, which says the most in the fewest words.
fn os_error(error: &Cause) -> Option<&io::Error> {
    causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>()).last()
}

/// What S3's store made of a failure.
fn own_error(error: &Cause) -> Option<&Error> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

fn failed(kind: ErrorKind, action: &str, location: &str, error: &Cause) -> Error {
    let own = own_error(error);
    let reason = own.map(|own| own as &Cause).or_else(|| os_error(error).map(|os| os as _)).unwrap_or(error);
    let failed = Error::new(kind, format!("Cannot {action} {location}: {reason}"));
    own.and_then(Error::hint).into_iter().fold(failed, Error::with_hint)
}

fn read_error(location: &str, error: &object_store::Error) -> Error {
    let missing = matches!(error, object_store::Error::NotFound { .. })
        || os_error(error).is_some_and(|error| error.kind() == io::ErrorKind::NotFound);
    if missing {
        Error::new(ErrorKind::MissingFile, format!("The file {location} does not exist."))
    } else {
        failed(ErrorKind::Storage, "read", location, error)
    }
}

pub(crate) fn write_error(action: &str, location: &str, error: &Cause) -> Error {
    let kind = match os_error(error).map(io::Error::kind) {
        Some(io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem) => ErrorKind::ReadOnly,
        _ => own_error(error).map_or(ErrorKind::Storage, Error::kind),
    };
    failed(kind, action, location, error)
}
