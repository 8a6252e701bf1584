//! A commit: write the metadata files, then move every pointer in one transaction.

use std::time::Duration;

use async_trait::async_trait;
use futures::future::join;
use iceberg::{NamespaceIdent, TableIdent};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::SqlCatalog;
use super::database::CommitFailure;
use super::postgres::Locks;
use super::rows::Rows;
use super::search::{Search, Texts, read_texts};
use crate::catalog::Properties;
use crate::change::{Change, CommitOutcome};
use crate::error::Result;
use crate::mentions::words_of;
use crate::object::{Entry, Object, ObjectKind};
use crate::rules::{self, Ledger, Step, Stop, base_of};
use crate::storage::{Storage, UncommittedFiles};

/// How often a transaction starts again after the database surprised it.
const MAX_RESTARTS: usize = 2;
/// How long an open transaction waits for its files. Slower storage must not keep other writers waiting.
const MAX_WAIT_FOR_FILES: Duration = Duration::from_millis(20);

pub(super) async fn commit(catalog: &SqlCatalog, changes: Vec<Change>) -> Result<CommitOutcome> {
    if changes.is_empty() {
        return Ok(CommitOutcome::Committed(Vec::new()));
    }
    try_commit(catalog, changes).await.or_else(Stop::into_outcome)
}

async fn try_commit(catalog: &SqlCatalog, changes: Vec<Change>) -> Result<CommitOutcome, Stop> {
    catalog.database.check_writable()?;
    let storage = &catalog.storage;
    let steps = rules::prepare(storage, changes).await?;
    let texts = if catalog.gaps.is_repair_due(&steps) { catalog.repair_index().await? } else { Texts::new() };
    let transaction = Transaction { catalog, steps: &steps, texts: &texts };
    let (still_writing, written) = oneshot::channel::<()>();
    let writing = async {
        let _still_writing = still_writing;
        write_metadata_files(storage, &steps).await
    };
    let (files, begun) = join(writing, transaction.search_until(written)).await;
    let files = files?;
    let rows = transaction.finish(begun?).await?;
    files.keep();
    match rows.commit().await {
        Ok(()) => Ok(rules::committed(steps)),
        Err(CommitFailure::Unknown(error)) => Ok(CommitOutcome::Unknown(error)),
        Err(CommitFailure::NotApplied(error)) => {
            files.release();
            Err(error.into())
        }
    }
}

struct Transaction<'a, 's> {
    catalog: &'a SqlCatalog,
    steps: &'s [Step],
    texts: &'a Texts,
}

impl<'a> Transaction<'a, '_> {
    /// How many of the first steps are searches for views, whose cost grows with the catalog.
    fn searches(&self) -> usize {
        self.steps.iter().take_while(|step| matches!(step.change, Change::AssertMentions { .. })).count()
    }

    /// Takes the locks and does those searches while the files are being written.
    async fn search_until(&self, written: impl Future) -> Result<Option<SqlLedger<'a>>, Stop> {
        if self.searches() == 0 {
            return Ok(None);
        }
        let mut ledger = self.begin_with(&self.steps[..self.searches()]).await?;
        if timeout(MAX_WAIT_FOR_FILES, written).await.is_ok() {
            return Ok(Some(ledger));
        }
        ledger.rows.end().await;
        Ok(None)
    }

    /// Gives the rows with every step applied, to be committed.
    async fn finish(&self, begun: Option<SqlLedger<'a>>) -> Result<Rows<'a>, Stop> {
        if let Some(mut ledger) = begun {
            let Err(stop) = rules::apply(&mut ledger, &self.steps[self.searches()..]).await else {
                return Ok(ledger.rows);
            };
            ledger.rows.end().await;
            if !ledger.rows.was_surprised {
                return Err(stop);
            }
        }
        Ok(self.begin_with(self.steps).await?.rows)
    }

    /// Takes the locks of all the steps, and applies these.
    async fn begin_with(&self, steps: &[Step]) -> Result<SqlLedger<'a>, Stop> {
        let Self { catalog, texts, .. } = *self;
        let locks = Locks::for_commit(&catalog.database.catalog, self.steps);
        let mut restarts = 0;
        loop {
            let mut ledger = SqlLedger { rows: catalog.database.write(&locks).await?, catalog, texts };
            let Err(stop) = rules::apply(&mut ledger, steps).await else { return Ok(ledger) };
            ledger.rows.end().await;
            if !ledger.rows.was_surprised || restarts == MAX_RESTARTS {
                return Err(stop);
            }
            restarts += 1;
        }
    }
}

async fn write_metadata_files(storage: &Storage, steps: &[Step]) -> Result<UncommittedFiles> {
    let files = UncommittedFiles::new(storage);
    for step in steps.iter().filter(|step| !matches!(step.change, Change::Register { .. })) {
        let Some(object) = &step.result else { continue };
        if base_of(&step.change).is_none() {
            files.add_empty_folders_of(object.location());
        }
        let content = object.file_content()?;
        files.write(object.metadata_location(), content.clone()).await?;
        object.remember(storage, content);
    }
    Ok(files)
}

/// The rows and the index in a write transaction.
///
/// A namespace may exist only through what is in it, so it is marked whenever that changes.
struct SqlLedger<'a> {
    rows: Rows<'a>,
    catalog: &'a SqlCatalog,
    /// The files that were read beforehand, and so need not be read with the lock held.
    texts: &'a Texts,
}

#[async_trait]
impl Ledger for SqlLedger<'_> {
    async fn entry(&mut self, ident: &TableIdent) -> Result<Option<Entry>> {
        self.rows.entry_to_change(ident).await
    }

    async fn asserted_entry(&mut self, ident: &TableIdent) -> Result<Option<Entry>> {
        self.rows.entry(ident).await
    }

    async fn asserted_mentions(&mut self, names: &[String]) -> Result<Vec<Entry>> {
        if let Some(views) = Search::at_once(&mut self.rows, names).await? {
            return Ok(views);
        }
        let search = Search::start(&mut self.rows, names).await?;
        self.catalog.gaps.note(&search.unindexed);
        let texts = read_texts(&self.catalog.storage, &search.unindexed, self.texts).await;
        Ok(search.finish(&texts))
    }

    async fn namespace_exists(&mut self, namespace: &NamespaceIdent) -> Result<bool> {
        self.rows.namespace_exists(namespace).await
    }

    async fn contents(&mut self, namespace: &NamespaceIdent) -> Result<(Vec<Entry>, Vec<NamespaceIdent>)> {
        Ok((self.rows.entries(namespace).await?, self.rows.child_namespaces(Some(namespace)).await?))
    }

    async fn set_namespace(
        &mut self,
        namespace: &NamespaceIdent,
        set: &Properties,
        remove: &[String],
    ) -> Result<()> {
        for key in remove {
            self.rows.remove_property(namespace, key).await?;
        }
        for (key, value) in set {
            self.rows.set_property(namespace, key, value).await?;
        }
        self.rows.mark_namespace(namespace).await
    }

    async fn delete_namespace(&mut self, namespace: &NamespaceIdent) -> Result<()> {
        if let Some(parent) = namespace.parent() {
            self.rows.mark_namespace(&parent).await?;
        }
        self.rows.delete_namespace(namespace).await
    }

    async fn insert(&mut self, _: &Change, object: &Object) -> Result<()> {
        self.rows.mark_namespace(&object.ident().namespace).await?;
        self.rows.insert(object.ident(), object.kind(), object.metadata_location()).await?;
        match object {
            Object::View(view) => self.rows.index_file(view.metadata_location(), &words_of(view)).await,
            Object::Table(_) => Ok(()),
        }
    }

    async fn swap(&mut self, _: &Change, from: &str, object: &Object) -> Result<bool> {
        let swapped = self.rows.swap(object.ident(), from, object.metadata_location()).await?;
        if let (true, Object::View(view)) = (swapped, object) {
            self.rows.index_file(view.metadata_location(), &words_of(view)).await?;
            self.rows.forget_file(from).await?;
        }
        Ok(swapped)
    }

    async fn rename(&mut self, from: &Entry, to: &TableIdent) -> Result<()> {
        self.rows.mark_namespace(&from.ident.namespace).await?;
        self.rows.mark_namespace(&to.namespace).await?;
        self.rows.rename(&from.ident, to).await
    }

    async fn delete(&mut self, entry: &Entry) -> Result<()> {
        self.rows.mark_namespace(&entry.ident.namespace).await?;
        self.rows.delete(&entry.ident).await?;
        match (entry.kind, &entry.metadata_location) {
            (ObjectKind::View, Some(file)) => self.rows.forget_file(file).await,
            _ => Ok(()),
        }
    }
}
