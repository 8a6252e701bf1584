//! A connection to a warehouse.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use datafusion::arrow::array::RecordBatch;
use nunatak_catalog::{Catalog, DEFAULT_NAMESPACE};
use nunatak_dialect::names::dotted;
use nunatak_dialect::{Executor, Result, parse_path, parse_statement};

use crate::activity::{Activity, CancelOnDrop, Progress};
use crate::backend::Backend;
use crate::connect::open_catalog;
use crate::hosting::{Rights, Witness};
use crate::impact::{Finding, Preview};
use crate::options::Options;
use crate::rows::Rows;
use crate::run::Run;
use crate::settings::Settings;
use crate::tables::Table;
use crate::transaction::Transaction;
use crate::views::TemporaryView;
use crate::{memory, runtime};

/// Runs SQL on a warehouse. Clones share their settings, their namespace and their temporary views.
#[derive(Clone)]
pub struct Session(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub catalog: Arc<dyn Catalog>,
    pub catalog_aliases: Vec<String>,
    pub executor: Arc<Executor>,
    pub backend: Option<Arc<dyn Backend>>,
    /// Whether commits are judged by the guard. They are not if the catalog is an overlay.
    pub is_guarded: bool,
    pub preview: Option<Arc<Preview>>,
    /// Set on a server, where other engines write and read too.
    pub witness: Option<Arc<dyn Witness>>,
    /// Set for the client of a server.
    pub rights: Option<Arc<Rights>>,
    pub state: Arc<Mutex<State>>,
    /// The statements that may still be running, oldest first.
    pub activities: Mutex<Vec<Weak<Activity>>>,
}

/// What statements change in a session. Each statement works on a copy taken when it starts.
#[derive(Clone)]
pub(crate) struct State {
    pub settings: Settings,
    pub namespace: Vec<String>,
    pub temporary_views: Vec<Arc<TemporaryView>>,
    pub transaction: Option<Arc<Transaction>>,
}

impl State {
    pub fn fail_transaction(&self) {
        if let Some(open) = &self.transaction {
            open.fail();
        }
    }
}

impl Default for State {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            namespace: vec![DEFAULT_NAMESPACE.into()],
            temporary_views: Vec::new(),
            transaction: None,
        }
    }
}

impl Session {
    /// Opens the warehouse in this folder. Nothing is created until the first write.
    pub async fn open(warehouse: impl AsRef<std::path::Path>) -> Result<Self> {
        Self::open_with(Options::new(warehouse)).await
    }

    /// Opens a warehouse with a catalog of another name or in another place.
    pub async fn open_with(options: Options) -> Result<Self> {
        Self::open_witnessed(options, None).await
    }

    pub(crate) async fn open_witnessed(options: Options, witness: Option<Arc<dyn Witness>>) -> Result<Self> {
        let (catalog_aliases, memory_limit) = (options.catalog_aliases.clone(), options.memory_limit);
        let backend = options.backend.clone();
        let catalog = runtime::run(open_catalog(options)).await?;
        Ok(Self(Arc::new(Shared {
            catalog,
            catalog_aliases,
            executor: Arc::new(memory::executor(memory_limit)?),
            backend,
            is_guarded: true,
            preview: None,
            witness,
            rights: None,
            state: Arc::default(),
            activities: Mutex::default(),
        })))
    }

    /// Runs one statement. A query's rows are computed as they are read; any other statement is complete on return.
    ///
    /// Dropping the future cancels the statement, as [`cancel`](Self::cancel) does.
    pub async fn sql(&self, statement: &str) -> Result<Rows> {
        let text = statement.to_owned();
        self.answered(|mut run| async move { run.answer(parse_statement(&text)?).await }).await
    }

    /// As [`sql`](Self::sql), with a column of `parameters` for each `?`, in order.
    ///
    /// With several rows, an `INSERT` is one commit, and an `UPDATE`, `DELETE` or `MERGE` is one for each row.
    pub async fn sql_with(&self, statement: &str, parameters: &RecordBatch) -> Result<Rows> {
        let (text, parameters) = (statement.to_owned(), parameters.clone());
        self.answered(|mut run| async move { run.answer_with(&text, &parameters).await }).await
    }

    pub(crate) async fn answered<F>(&self, work: impl FnOnce(Run) -> F) -> Result<Rows>
    where
        F: Future<Output = Result<Rows>> + Send + 'static,
    {
        let (mut rows, guard) = self.start(work).await.inspect_err(|_| self.state().fail_transaction())?;
        rows.guard = Some(guard);
        Ok(rows)
    }

    /// Says what these statements would do to views and to data, and changes nothing.
    ///
    /// A statement that would fail is a finding too, and the rest still count. With no statements, it
    /// lists the views that are broken now.
    pub async fn check(&self, statements: &[String]) -> Result<Vec<Finding>> {
        Ok(self.check_with_notices(statements).await?.0)
    }

    /// As [`check`](Self::check), with the notices, which say what a load would add to its table.
    pub async fn check_with_notices(&self, statements: &[String]) -> Result<(Vec<Finding>, Vec<String>)> {
        let statements = statements.to_vec();
        let check = |run: Run| async move {
            let script: Vec<_> = statements.iter().map(|statement| parse_statement(statement)).collect();
            let findings =
                if script.is_empty() { run.broken_views().await } else { run.check(&script).await };
            Ok((findings?, run.activity.take_notices()))
        };
        Ok(self.start(check).await?.0)
    }

    /// Whether a `BEGIN` has had no `COMMIT` or `ROLLBACK`. Dropping the session rolls the transaction back.
    pub fn in_transaction(&self) -> bool {
        self.state().transaction.is_some()
    }

    /// Loads a table by its name in SQL, such as `shop.orders`.
    pub async fn table(&self, name: &str) -> Result<Table> {
        let name = name.to_owned();
        let (loaded, _) =
            self.start(|run| async move { run.table(&parse_path(&name)?, "Session::table").await }).await?;
        Ok(Table::new(self.clone(), loaded, Vec::new()))
    }

    /// Makes this session's running statements end with `QUERY_CANCELLED`, having changed nothing.
    ///
    /// A statement that has begun to commit finishes instead, and reports its true outcome.
    pub fn cancel(&self) {
        self.activities().iter().filter_map(Weak::upgrade).for_each(|activity| activity.cancel());
    }

    /// How far the latest running statement has come.
    pub fn progress(&self) -> Progress {
        let latest = self.activities().iter().rev().find_map(Weak::upgrade);
        latest.map(|activity| activity.progress()).unwrap_or_default()
    }

    /// The current namespace, as SQL.
    pub fn namespace(&self) -> String {
        dotted(&self.state().namespace)
    }

    /// Names for an editor to offer: namespaces, tables, views, functions, and the columns of these tables or views.
    pub async fn completions(&self, tables: &[String]) -> Vec<String> {
        let tables = tables.to_vec();
        self.start(|run| async move { Ok(run.completions(&tables).await) })
            .await
            .map(|(names, _)| names)
            .unwrap_or_default()
    }

    pub(crate) async fn start<T, F>(&self, work: impl FnOnce(Run) -> F) -> Result<(T, CancelOnDrop)>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let activity = Arc::new(Activity::default());
        {
            let mut activities = self.activities();
            activities.retain(|activity| activity.strong_count() > 0);
            activities.push(Arc::downgrade(&activity));
        }
        let guard = CancelOnDrop(Arc::clone(&activity));
        // Boxed, or a caller's future would be too deep for the compiler.
        let work = Box::pin(work(Run::new(self.clone(), activity)?));
        let storage = self.0.catalog.storage().clone();
        let leaving_nothing = async move {
            let outcome = work.await;
            if outcome.is_err() {
                storage.cleaned_up().await;
            }
            outcome
        };
        Ok((runtime::run(leaving_nothing).await?, guard))
    }

    /// A session on an overlay, which starts with this state and leaves ours alone.
    pub(crate) fn fork(
        &self,
        overlay: Arc<dyn Catalog>,
        state: State,
        preview: Option<Arc<Preview>>,
    ) -> Self {
        Self(Arc::new(Shared {
            catalog: overlay,
            catalog_aliases: self.0.catalog_aliases.clone(),
            executor: Arc::clone(&self.0.executor),
            backend: self.0.backend.clone(),
            is_guarded: false,
            preview,
            witness: None,
            rights: self.0.rights.clone(),
            state: Arc::new(Mutex::new(State { transaction: None, ..state })),
            activities: Mutex::default(),
        }))
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn activities(&self) -> MutexGuard<'_, Vec<Weak<Activity>>> {
        self.0.activities.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Session").field("catalog", &self.0.catalog.name()).finish_non_exhaustive()
    }
}
