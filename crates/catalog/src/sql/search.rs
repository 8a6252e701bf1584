//! Finding views through the index, and making up for what it lacks.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::StreamExt;

use super::SqlCatalog;
use super::database::CommitFailure;
use super::postgres::Locks;
use super::rows::Rows;
use crate::change::Change;
use crate::error::Result;
use crate::mentions::{CONCURRENT_READS, Wanted, Words, sorted, words_of};
use crate::object::{Entry, Object, ObjectKind};
use crate::rules::Step;
use crate::storage::Storage;

/// How many files a repair indexes before it lets other writers in.
const FILES_PER_TRANSACTION: usize = 200;

/// The words of metadata files, by location. `None` is a file that could not be read.
pub(super) type Texts = HashMap<String, Option<Arc<Words>>>;

/// What this process knows of the index's gaps.
#[derive(Debug, Default)]
pub(super) struct Gaps {
    /// The readable files that were last found missing, so that each is read once.
    files: Mutex<Texts>,
    /// Whether the last search met a view that the index lacks, readable or not.
    were_met: AtomicBool,
    was_repaired: AtomicBool,
}

impl Gaps {
    fn files(&self) -> MutexGuard<'_, Texts> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Comparing in every commit would make filling a catalog quadratic.
    pub(super) fn is_repair_due(&self, steps: &[Step]) -> bool {
        let is_first = !self.was_repaired.load(Ordering::Relaxed);
        !self.files().is_empty()
            || steps.iter().any(|step| match (&step.change, &step.result) {
                (Change::AssertMentions { .. }, _) => is_first || self.were_met.load(Ordering::Relaxed),
                (Change::Drop { kind, .. } | Change::Rename { kind, .. }, _) => {
                    is_first && *kind == ObjectKind::View
                }
                (_, result) => is_first && matches!(result, Some(Object::View(_))),
            })
    }

    pub(super) fn note(&self, unindexed: &[Entry]) {
        self.were_met.store(!unindexed.is_empty(), Ordering::Relaxed);
    }

    async fn read(&self, storage: &Storage, views: &[Entry]) -> Texts {
        self.note(views);
        let known = self.files().clone();
        let texts = read_texts(storage, views, &known).await;
        let readable = texts.iter().filter(|(_, words)| words.is_some());
        *self.files() = readable.map(|(file, words)| (file.clone(), words.clone())).collect();
        texts
    }
}

/// The words of the views, from their files unless they are known.
pub(super) async fn read_texts(storage: &Storage, views: &[Entry], known: &Texts) -> Texts {
    let read = |view: Entry| async move {
        let file = view.metadata_location?;
        if let Some(words) = known.get(&file) {
            return Some((file, words.clone()));
        }
        let object = Object::read(storage, view.ident, view.kind, &file).await.ok();
        Some((file, object.and_then(Object::into_view).map(|view| Arc::new(words_of(&view)))))
    };
    let texts = futures::stream::iter(views.to_vec()).map(read).buffer_unordered(CONCURRENT_READS);
    texts.collect::<Vec<_>>().await.into_iter().flatten().collect()
}

/// What the database can say of a search.
pub(super) struct Search {
    wanted: Wanted,
    found: Vec<Entry>,
    /// The views that must be judged by their files.
    pub(super) unindexed: Vec<Entry>,
}

impl Search {
    /// The whole answer, in the common case that takes one statement and so no snapshot.
    pub(super) async fn at_once(rows: &mut Rows<'_>, names: &[String]) -> Result<Option<Vec<Entry>>> {
        match Vec::from_iter(Wanted::new(names).names())[..] {
            [words] if !words.is_empty() => Ok(rows.views_at_once(words).await?.map(sorted)),
            _ => Ok(None),
        }
    }

    pub(super) async fn start(rows: &mut Rows<'_>, names: &[String]) -> Result<Self> {
        let wanted = Wanted::new(names);
        if wanted.names().iter().any(Words::is_empty) {
            return Ok(Self { wanted, found: rows.views().await?, unindexed: Vec::new() });
        }
        let mut found = Vec::new();
        for words in wanted.names() {
            found.extend(rows.indexed_views_with(words).await?);
        }
        Ok(Self { wanted, found, unindexed: rows.unindexed_views().await? })
    }

    pub(super) fn finish(self, texts: &Texts) -> Vec<Entry> {
        let Self { wanted, mut found, unindexed } = self;
        let words = |view: &Entry| texts.get(view.metadata_location.as_ref()?)?.as_deref();
        found.extend(unindexed.into_iter().filter(|view| wanted.matches(words(view))));
        sorted(found)
    }
}

impl SqlCatalog {
    pub(super) async fn search(&self, names: &[String]) -> Result<Vec<Entry>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut rows = self.database.read().await?;
        match Search::at_once(&mut rows, names).await {
            Ok(Some(views)) => return Ok(views),
            Err(error) if !rows.was_surprised => return Err(error),
            _ => rows.end().await,
        }
        let mut rows = self.database.snapshot().await?;
        let search = Search::start(&mut rows, names).await?;
        rows.end().await;
        let texts = self.gaps.read(&self.storage, &search.unindexed).await;
        Ok(search.finish(&texts))
    }

    /// Brings the index up to date in short transactions, and gives the files that it read.
    ///
    /// A file that cannot be read stays out, since it may be readable later.
    pub(super) async fn repair_index(&self) -> Result<Texts> {
        let mut rows = self.database.snapshot().await?;
        let (unindexed, unused) = (rows.unindexed_views().await?, rows.unused_files().await?);
        rows.end().await;
        let texts = self.gaps.read(&self.storage, &unindexed).await;
        let mut work: Vec<_> = unused.iter().map(|file| (file, None)).collect();
        work.extend(texts.iter().filter_map(|(file, words)| Some((file, Some(words.as_deref()?)))));
        for batch in work.chunks(FILES_PER_TRANSACTION) {
            let mut rows = self.database.write(&Locks::default().restructuring()).await?;
            for (file, words) in batch {
                match words {
                    Some(words) => rows.index_file(file, words).await?,
                    None => rows.forget_file(file).await?,
                }
            }
            rows.commit().await.map_err(|(CommitFailure::NotApplied(it) | CommitFailure::Unknown(it))| it)?;
        }
        self.gaps.files().clear();
        self.gaps.was_repaired.store(true, Ordering::Relaxed);
        Ok(texts)
    }
}
