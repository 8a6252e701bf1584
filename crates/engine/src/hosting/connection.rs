//! A remote client's session.

use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::RecordBatch;
use nunatak_catalog::{Entry, NamespaceIdent, Object};
use nunatak_dialect::names::dotted;
use nunatak_dialect::{Field, Result};

use super::Host;
use super::rights::{ReadOnly, Rights};
use crate::errors::Classify;
use crate::inspect::stored_columns;
use crate::rows::Rows;
use crate::run::Run;
use crate::session::{Session, Shared, State};

/// Settings, a namespace and temporary views. Each statement has a share of the host's memory, and is cancelled
/// by dropping its future or its rows.
pub struct Connection {
    host: Host,
    rights: Arc<Rights>,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Statement,
    /// Its rows arrive in this process, and so it uses no cluster.
    Ingestion,
    /// It stores nothing, whatever the client's rights.
    Look,
}

impl Host {
    /// A session of its own for a client.
    pub fn connect(&self, may_write: bool) -> Connection {
        let rights = Arc::new(Rights { may_write, warehouse: self.only_warehouse.clone() });
        Connection { host: self.clone(), rights, state: Arc::default() }
    }

    /// How many bytes one statement of a connection may hold.
    pub fn memory_share(&self) -> usize {
        self.memory.share()
    }
}

impl Connection {
    /// As [`Session::sql_with`].
    pub async fn sql(&self, statement: &str, parameters: &RecordBatch) -> Result<Rows> {
        self.session(Purpose::Statement)?.sql_with(statement, parameters).await
    }

    /// Keeps an open transaction from committing, after one of its statements was turned away.
    pub fn fail_transaction(&self) {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).fail_transaction();
    }

    /// The levels of the current namespace.
    pub fn namespace(&self) -> Vec<String> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).namespace.clone()
    }

    /// As `USE`.
    pub async fn use_namespace(&self, levels: &[String]) -> Result<()> {
        let name = dotted([self.host.catalog().name()].into_iter().chain(levels.iter().map(String::as_str)));
        self.session(Purpose::Look)?.sql(&format!("USE {name}")).await.map(drop)
    }

    /// Every namespace, at any depth.
    pub async fn namespaces(&self) -> Result<Vec<NamespaceIdent>> {
        self.look(|run| async move { run.all_namespaces().await }).await
    }

    /// The tables and views in these namespaces.
    pub async fn objects(&self, namespaces: Vec<NamespaceIdent>) -> Result<Vec<Entry>> {
        self.look(|run| async move {
            let mut entries = Vec::new();
            for namespace in namespaces {
                run.activity.check()?;
                match run.catalog().list(&namespace).await {
                    Err(error) if error.kind() == nunatak_catalog::ErrorKind::NoSuchNamespace => {}
                    listed => entries.extend(listed.classify()?),
                }
            }
            Ok(entries)
        })
        .await
    }

    /// The columns that a query would get from each. A broken view has those that it stored, and an object whose
    /// metadata can't be read has none.
    pub async fn columns(&self, entries: Vec<Entry>) -> Result<Vec<Vec<Field>>> {
        self.look(|run| async move {
            let mut all = Vec::new();
            for entry in entries {
                run.activity.check()?;
                let object = run.catalog().load(&entry.ident).await.ok().flatten();
                all.push(object.and_then(|object| present_columns(&run, &object).ok()).unwrap_or_default());
            }
            Ok(all)
        })
        .await
    }

    async fn look<T, F>(&self, work: impl FnOnce(Run) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        Ok(self.session(Purpose::Look)?.start(work).await?.0)
    }

    /// For one statement.
    pub(super) fn session(&self, purpose: Purpose) -> Result<Session> {
        let host = &self.host.session.0;
        let stores = self.rights.may_write && purpose != Purpose::Look;
        let catalog = Arc::clone(&host.catalog);
        Ok(Session(Arc::new(Shared {
            catalog: if stores { catalog } else { Arc::new(ReadOnly(catalog)) },
            catalog_aliases: host.catalog_aliases.clone(),
            executor: Arc::new(self.host.memory.executor()?),
            backend: host.backend.clone().filter(|_| purpose == Purpose::Statement),
            is_guarded: stores,
            preview: None,
            witness: host.witness.clone(),
            rights: Some(Arc::clone(&self.rights)),
            state: Arc::clone(&self.state),
            activities: Mutex::default(),
        })))
    }
}

fn present_columns(run: &Run, object: &Object) -> Result<Vec<Field>> {
    match object {
        Object::View(view) if let Ok((rows, _)) = run.analyze(|names| names.stored_view(view)) => {
            Ok(rows.fields())
        }
        _ => stored_columns(object),
    }
}
