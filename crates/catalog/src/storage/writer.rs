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
    unfinished: UncommittedFiles,
}

impl FileWriter {
    pub(super) async fn create(storage: &Storage, location: &str) -> Result<Self> {
        let path = LocalPath::parse(location)?.as_path().to_owned();
        let file = path.clone();
        blocking(move || file.parent().map_or(Ok(()), create_folders))
            .await
            .map_err(|error| write_error("write", location, &error))?;
        let (store, object) = storage.resolve(location)?;
        let buffer =
            BufWriter::with_capacity(store, object, PART_BYTES).with_max_concurrency(PARTS_IN_FLIGHT);
        let unfinished = UncommittedFiles::new(storage);
        unfinished.add(location);
        Ok(Self { location: location.to_owned(), path, buffer, size: 0, unfinished })
    }

    /// Appends bytes. After an error, drop the writer.
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.size += bytes.len() as u64;
        self.buffer.put(bytes).await.map_err(|error| write_error("write", &self.location, &error))
    }

    /// Completes the file, makes it durable and returns its length.
    pub async fn finish(self) -> Result<u64> {
        let Self { location, path, mut buffer, size, unfinished } = self;
        // A request cannot be called back. On a task of its own it ends before the clean-up does, even if
        // the caller is cancelled.
        let task = tokio::spawn(async move {
            buffer.shutdown().await?;
            blocking(move || sync_file(&path)).await?;
            Ok(unfinished)
        });
        let written = task.await.map_err(io::Error::other).flatten();
        written.map_err(|error| write_error("write", &location, &error))?.keep();
        Ok(size)
    }
}

async fn blocking(work: impl FnOnce() -> io::Result<()> + Send + 'static) -> io::Result<()> {
    spawn_blocking(work).await.map_err(io::Error::other)?
}
