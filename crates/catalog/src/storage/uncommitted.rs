//! Files that are removed unless a commit takes them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use futures::{StreamExt, stream};
use tokio::sync::watch;

use super::local::{LocalPath, discard_file};
use super::s3::{clean_up, is_s3};
use super::{FileWriter, Purpose, Storage};
use crate::error::Result;

const DELETES_AT_ONCE: usize = 32;

/// New files that no table refers to yet. They are removed when the last clone is dropped, unless kept.
///
/// Call [`keep`](Self::keep) *before* a commit that refers to them, so that a commit which is cancelled or
/// whose outcome is unknown deletes nothing, and [`release`](Self::release) if it certainly failed.
#[derive(Debug, Clone)]
pub struct UncommittedFiles {
    storage: Storage,
    state: Arc<Mutex<State>>,
}

#[derive(Debug)]
struct State {
    storage: Storage,
    files: Vec<String>,
    folders: Vec<String>,
    kept: bool,
    /// Set once the files are abandoned. [`Storage::cleaned_up`] waits until it is dropped.
    awaited: Option<watch::Receiver<()>>,
}

/// Abandons some files if it is dropped before [`disarm`](Self::disarm), as a cancelled future's locals are.
#[derive(Debug)]
#[must_use]
pub struct AbandonOnDrop(Option<UncommittedFiles>);

impl AbandonOnDrop {
    /// Leaves the files alone.
    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        if let Some(files) = &self.0 {
            let mut state = files.state();
            state.awaited = Some(files.storage.abandoned.subscribe());
            state.discard_local();
        }
    }
}

impl UncommittedFiles {
    /// An empty set of files in `storage`.
    pub fn new(storage: &Storage) -> Self {
        let (files, folders, kept, awaited) = Default::default();
        let state = State { storage: storage.clone(), files, folders, kept, awaited };
        Self { storage: storage.clone(), state: Arc::new(Mutex::new(state)) }
    }

    /// The storage that holds the files.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// Adds a file. Call it before writing the file.
    pub fn add(&self, location: impl Into<String>) {
        self.state().files.push(location.into());
    }

    /// Adds a file and starts it. The set's last clean-up comes after any request that writes the file.
    pub async fn writer(&self, location: &str) -> Result<FileWriter> {
        self.add(location);
        FileWriter::create(&self.storage, location, Purpose::Member(self.clone())).await
    }

    /// Adds a file and writes it whole, as [`Storage::write`] does.
    pub async fn write(&self, location: &str, bytes: Bytes) -> Result<()> {
        self.writer(location).await?.finish_with(bytes).await
    }

    /// Adds a table's or a view's folders, to be removed after the files if that leaves them empty.
    pub fn add_empty_folders_of(&self, location: &str) {
        let folders = [format!("{location}/data"), format!("{location}/metadata"), location.to_owned()];
        self.state().folders.extend(folders);
    }

    /// Keeps the files.
    pub fn keep(&self) {
        self.state().kept = true;
    }

    /// Undoes [`keep`](Self::keep).
    pub fn release(&self) {
        self.state().kept = false;
    }

    /// A guard for work whose tasks hold clones, and may write on for a moment after it is cancelled.
    ///
    /// Abandoned files that aren't kept are removed when the last clone is dropped, and local ones also at once.
    pub fn abandon_on_drop(&self) -> AbandonOnDrop {
        AbandonOnDrop(Some(self.clone()))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    // Blocking, so that it is over before an interrupted process exits.
    fn discard_local(&self) {
        if self.kept {
            return;
        }
        for file in self.local(&self.files) {
            discard_file(file.as_path());
        }
        for folder in self.local(&self.folders) {
            // Fails, as it should, on a folder that holds anything.
            let _ = std::fs::remove_dir(folder.as_path());
        }
    }

    fn local<'a>(&'a self, locations: &'a [String]) -> impl Iterator<Item = LocalPath<'a>> {
        let within_reach = locations.iter().filter(|location| self.storage.check_change(location).is_ok());
        within_reach.flat_map(|location| LocalPath::parse(location))
    }

    fn discard_objects(&mut self) {
        self.files.retain(|location| is_s3(location));
        if self.kept || self.files.is_empty() {
            return;
        }
        let storage = self.storage.clone();
        let delete = move |location: String| {
            let storage = storage.clone();
            // A failure leaves an orphan.
            async move { storage.delete(&location).await.unwrap_or_default() }
        };
        clean_up(stream::iter(std::mem::take(&mut self.files)).for_each_concurrent(DELETES_AT_ONCE, delete));
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.discard_local();
        self.discard_objects();
    }
}
