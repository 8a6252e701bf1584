//! Where an executor keeps its shuffle files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "nunatak-executor-";
const LOCK: &str = "lock";

/// A private folder. It is removed on drop or, if the process is killed, when the next one is made beside it.
pub(super) struct WorkFolder {
    folder: TempDir,
    _lock: File,
}

impl WorkFolder {
    pub fn create(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        for entry in fs::read_dir(parent)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX) && is_abandoned(&entry.path()) {
                // It may be another user's.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir_in(parent)?;
        let mut lock = File::create(folder.path().join(LOCK))?;
        lock.lock()?;
        writeln!(lock, "{}", std::process::id())?;
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// An empty lock file is one whose owner has yet to lock it.
fn is_abandoned(folder: &Path) -> bool {
    let path = folder.join(LOCK);
    let is_written = fs::symlink_metadata(&path).is_ok_and(|lock| lock.is_file() && lock.len() > 0);
    is_written && File::open(path).is_ok_and(|lock| lock.try_lock().is_ok())
}
