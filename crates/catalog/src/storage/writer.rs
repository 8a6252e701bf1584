//! Durable writes.

use std::io;
use std::path::PathBuf;

use bytes::Bytes;
use object_store::buffered::BufWriter;
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;

use super::local::{LocalPath, create_folders, sync_file};
use super::s3::is_s3;
use super::{Storage, UncommittedFiles, write_error};
use crate::error::{Error, Result};

/// A file up to this size is written in one request, and a larger one in parts of this size.
const PART_BYTES: usize = 8 << 20;
const PARTS_IN_FLIGHT: usize = 2;

/// A new file being written. It appears whole on [`finish`](Self::finish), or not at all.
#[derive(Debug)]
pub struct FileWriter {
    location: String,
    /// `None` on S3.
    path: Option<PathBuf>,
    /// `None` after a write has failed.
    buffer: Option<BufWriter>,
    size: u64,
    claim: Claim,
}

/// Decides what becomes of the location if the write fails.
pub(super) enum Purpose {
    New,
    Member(UncommittedFiles),
    /// What was there stays.
    Replacement,
}

/// Held by whatever may still write the file, so that the clean-up comes after it.
#[derive(Debug, Clone)]
struct Claim {
    unfinished: UncommittedFiles,
    /// The set that the file belongs to. It is dropped last, since it removes folders.
    _owner: Option<UncommittedFiles>,
}

impl Claim {
    /// Runs a request that cannot be called back on a task of its own, which outlives a cancelled caller.
    async fn during<T: Send + 'static>(
        &self,
        request: impl Future<Output = io::Result<T>> + Send + 'static,
    ) -> io::Result<T> {
        let (claim, unless_done) = (self.clone(), self.unfinished.abandon_on_drop());
        let task = tokio::spawn(async move { (request.await, claim) });
        let (outcome, _) = task.await.map_err(io::Error::other)?;
        unless_done.disarm();
        outcome
    }
}

impl FileWriter {
    pub(super) async fn create(storage: &Storage, location: &str, purpose: Purpose) -> Result<Self> {
        storage.check_change(location)?;
        let path =
            if is_s3(location) { None } else { Some(LocalPath::parse(location)?.as_path().to_owned()) };
        let (is_removable, owner) = match purpose {
            Purpose::New => (true, None),
            // On S3 the set alone removes it, since each attempt is a request that may have to time out.
            Purpose::Member(owner) => (path.is_some(), Some(owner)),
            Purpose::Replacement => (false, None),
        };
        let claim = Claim { unfinished: UncommittedFiles::new(storage), _owner: owner };
        if let Some(file) = path.clone() {
            let folders = blocking(move || file.parent().map_or(Ok(()), create_folders));
            claim.during(folders).await.map_err(|error| write_error("write", location, &error))?;
        }
        let (store, object) = storage.resolve(location)?;
        if object.is_root() {
            return Err(Error::invalid(format!("The location {location} names no file.")));
        }
        let buffer =
            BufWriter::with_capacity(store, object, PART_BYTES).with_max_concurrency(PARTS_IN_FLIGHT);
        if is_removable {
            claim.unfinished.add(location);
        }
        Ok(Self { location: location.to_owned(), path, buffer: Some(buffer), size: 0, claim })
    }

    /// Appends bytes. After an error, the file cannot be finished.
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.append(bytes).await.map_err(|error| write_error("write", &self.location, &error))
    }

    async fn append(&mut self, mut bytes: Bytes) -> io::Result<()> {
        let mut buffer = self.buffer.take().ok_or_else(broken)?;
        // The buffer would send all the parts of one large write at once.
        while !bytes.is_empty() {
            let piece = bytes.split_to(bytes.len().min(PART_BYTES));
            let was_small = self.size < PART_BYTES as u64;
            self.size += piece.len() as u64;
            if was_small && self.size >= PART_BYTES as u64 {
                // This starts an upload, which can only be aborted once the answer has named it.
                buffer =
                    self.claim.during(async move { Ok(buffer.put(piece).await.map(|()| buffer)?) }).await?;
            } else {
                buffer.put(piece).await?;
            }
        }
        self.buffer = Some(buffer);
        Ok(())
    }

    /// Writes the file's whole content, and completes it.
    pub(super) async fn finish_with(mut self, content: Bytes) -> Result<()> {
        self.write(content).await?;
        self.finish().await.map(drop)
    }

    /// Completes the file, makes it durable and returns its length.
    pub async fn finish(self) -> Result<u64> {
        let Self { location, path, buffer, size, claim } = self;
        let complete = async move {
            buffer.ok_or_else(broken)?.shutdown().await?;
            let Some(path) = path else { return Ok(()) };
            blocking(move || sync_file(&path)).await
        };
        claim.during(complete).await.map_err(|error| write_error("write", &location, &error))?;
        claim.unfinished.keep();
        Ok(size)
    }
}

fn broken() -> io::Error {
    io::Error::other("an earlier write to it failed")
}

async fn blocking(work: impl FnOnce() -> io::Result<()> + Send + 'static) -> io::Result<()> {
    spawn_blocking(work).await.map_err(io::Error::other)?
}
