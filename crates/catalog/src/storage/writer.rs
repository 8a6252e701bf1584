//! Durable writes.

use std::io;
use std::path::PathBuf;

use bytes::Bytes;
use object_store::buffered::BufWriter;
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;

use super::local::{LocalPath, create_folders, sync_file};
use super::{Storage, UncommittedFiles, write_error};
use crate::error::Result;

/// A file up to this size is written in one request, and a larger one in parts of this size.
const PART_BYTES: usize = 8 << 20;
const PARTS_IN_FLIGHT: usize = 2;

/// A new file being written. It appears whole on [`finish`](Self::finish), or not at all.
#[derive(Debug)]
pub struct FileWriter {
    location: String,
    path: PathBuf,
    buffer: BufWriter,
    size: u64,
    claim: Claim,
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
    async fn during(&self, request: impl Future<Output = io::Result<()>> + Send + 'static) -> io::Result<()> {
        let (claim, unless_done) = (self.clone(), self.unfinished.abandon_on_drop());
        let task = tokio::spawn(async move { (request.await, claim) });
        let (outcome, _) = task.await.map_err(io::Error::other)?;
        unless_done.disarm();
        outcome
    }
}

impl FileWriter {
    pub(super) async fn create(
        storage: &Storage,
        location: &str,
        owner: Option<UncommittedFiles>,
    ) -> Result<Self> {
        let path = LocalPath::parse(location)?.as_path().to_owned();
        let claim = Claim { unfinished: UncommittedFiles::new(storage), _owner: owner };
        let file = path.clone();
        let folders = blocking(move || file.parent().map_or(Ok(()), create_folders));
        claim.during(folders).await.map_err(|error| write_error("write", location, &error))?;
        let (store, object) = storage.resolve(location)?;
        let buffer =
            BufWriter::with_capacity(store, object, PART_BYTES).with_max_concurrency(PARTS_IN_FLIGHT);
        claim.unfinished.add(location);
        Ok(Self { location: location.to_owned(), path, buffer, size: 0, claim })
    }

    /// Appends bytes. After an error, drop the writer.
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.size += bytes.len() as u64;
        self.buffer.put(bytes).await.map_err(|error| write_error("write", &self.location, &error))
    }

    /// Writes the file's whole content, and completes it.
    pub(super) async fn finish_with(mut self, content: Bytes) -> Result<()> {
        self.write(content).await?;
        self.finish().await.map(drop)
    }

    /// Completes the file, makes it durable and returns its length.
    pub async fn finish(self) -> Result<u64> {
        let Self { location, path, mut buffer, size, claim } = self;
        let complete = async move {
            buffer.shutdown().await?;
            blocking(move || sync_file(&path)).await
        };
        claim.during(complete).await.map_err(|error| write_error("write", &location, &error))?;
        claim.unfinished.keep();
        Ok(size)
    }
}

async fn blocking(work: impl FnOnce() -> io::Result<()> + Send + 'static) -> io::Result<()> {
    spawn_blocking(work).await.map_err(io::Error::other)?
}
