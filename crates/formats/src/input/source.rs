//! Where bytes come from, and the handle that counts and stops them.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::{Error, ErrorKind, Result};

/// A file that can be opened again for each pass.
pub trait Source: Send + Sync {
    /// What messages and `_file_path` call the file.
    fn name(&self) -> &str;

    /// The stored bytes from the start. They are opened and read on threads that may block.
    ///
    /// # Errors
    ///
    /// Whatever keeps the file from being opened.
    fn open(&self) -> io::Result<Box<dyn Read + Send>>;
}

/// A file on this machine.
#[derive(Debug)]
pub struct LocalFile {
    path: PathBuf,
    name: String,
}

impl LocalFile {
    /// The file at `path`, which is not opened yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { name: path.display().to_string(), path }
    }
}

impl Source for LocalFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(File::open(&self.path)?))
    }
}

/// A file whose bytes are in memory.
#[derive(Debug)]
pub struct MemoryFile {
    name: String,
    bytes: Arc<[u8]>,
}

impl MemoryFile {
    /// A file with this name and content.
    pub fn new(name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }
}

impl Source for MemoryFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(Cursor::new(Arc::clone(&self.bytes))))
    }
}

/// Shows the progress of a pass, and stops it. Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct Control {
    bytes_read: Arc<AtomicU64>,
    is_cancelled: Arc<AtomicBool>,
}

impl Control {
    /// How many stored bytes were read, by all the passes that were given this control.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    /// Makes the passes end with [`ErrorKind::Cancelled`], within one chunk.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Cancelled, "Reading was cancelled."));
        }
        Ok(())
    }
}

/// A source's bytes, counted. Its errors hold an [`Error`], which tells them from a decompressor's.
pub(super) struct Counted {
    bytes: Box<dyn Read + Send>,
    control: Control,
}

impl Counted {
    pub fn open(source: &dyn Source, control: &Control) -> Result<Self> {
        control.check()?;
        let bytes = source
            .open()
            .map_err(|cause| Error::new(ErrorKind::Io, format!("Cannot open {}: {cause}.", source.name())))?;
        Ok(Self { bytes, control: control.clone() })
    }
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.control.check().map_err(io::Error::other)?;
            match self.bytes.read(buffer) {
                Ok(count) => {
                    self.control.bytes_read.fetch_add(count as u64, Ordering::Relaxed);
                    return Ok(count);
                }
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => {
                    let message = format!("the file can't be read: {cause}.");
                    return Err(io::Error::other(Error::new(ErrorKind::Io, message)));
                }
            }
        }
    }
}
