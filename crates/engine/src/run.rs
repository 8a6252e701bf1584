//! One statement, from its syntax tree to its answer.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use nunatak_catalog::{Catalog, Change};
use nunatak_dialect::ast::{Query, Statement};
use nunatak_dialect::{Context, Error, Field, Relation, Result, SqlType, bind_query};

use crate::activity::Activity;
use crate::analysis::Analysis;
use crate::errors::{Classify, committed};
use crate::impact::{Guarded, Preview};
use crate::resolve::Names;
use crate::rows::Rows;
use crate::runtime;
use crate::session::{Session, State};

pub(crate) const SETTING_COLUMNS: [&str; 2] = ["key", "value"];

pub(crate) struct Run {
    pub session: Session,
    pub catalog: Arc<dyn Catalog>,
    pub state: State,
    pub context: Context,
    pub activity: Arc<Activity>,
    pub notices: Vec<String>,
}

impl Run {
    pub fn new(session: Session, activity: Arc<Activity>) -> Result<Self> {
        let state = session.state().clone();
        let catalog = match &state.transaction {
            Some(open) => Arc::clone(&open.overlay) as _,
            None => Arc::clone(&session.0.catalog),
        };
        let is_guarded = session.0.is_guarded && state.transaction.is_none();
        let run = Self {
            context: state.settings.context()?,
            session,
            catalog,
            state,
            activity,
            notices: Vec::new(),
        };
        Ok(if is_guarded { run.on(Arc::new(Guarded::new(run.on(Arc::clone(&run.catalog))))) } else { run })
    }

    /// The same statement on another catalog.
    pub fn on(&self, catalog: Arc<dyn Catalog>) -> Self {
        let (session, state, context) = (self.session.clone(), self.state.clone(), self.context.clone());
        Self { session, catalog, state, context, activity: Arc::clone(&self.activity), notices: Vec::new() }
    }

    pub fn catalog(&self) -> &dyn Catalog {
        &*self.catalog
    }

    /// Set while a script is only previewed, when no row may be written.
    pub fn preview(&self) -> Option<&Preview> {
        self.session.0.preview.as_deref()
    }

    pub fn take_notices(&mut self) -> Vec<String> {
        [std::mem::take(&mut self.notices), self.activity.take_notices()].concat()
    }

    pub async fn answer(&mut self, statement: Statement) -> Result<Rows> {
        self.permit(&statement)?;
        self.admit(&statement)?;
        let mut rows = self.dispatch(&statement).await?;
        rows.notices = self.take_notices();
        rows.zone = self.context.zone.clone();
        Ok(rows)
    }

    pub async fn dispatch(&mut self, statement: &Statement) -> Result<Rows> {
        match statement {
            Statement::Query(query) => return self.stream(self.query(query).await?).await,
            Statement::Explain { analyze, statement } => {
                return self.stream_here(self.explain(statement, *analyze).await?).await;
            }
            Statement::Describe(describe) => return self.stream_here(self.describe(describe).await?).await,
            Statement::Show(show) => return self.stream_here(self.show(show).await?).await,
            Statement::Set { key, value } => {
                return self.stream_here(self.set(key.as_deref(), value.as_deref())?).await;
            }
            Statement::Call { procedure, args } => {
                return self.stream_here(self.call(procedure, args).await?).await;
            }
            Statement::Insert(insert) => return self.insert(insert).await,
            Statement::RowChange(change) => return self.change_rows(change).await,
            Statement::CopyInto(copy) => return self.copy_into(copy).await,
            Statement::CopyTo(copy) => return self.copy_to(copy).await,
            Statement::Truncate(name) => self.truncate(name).await?,
            Statement::CreateTable(create) => return self.create_table(create).await,
            Statement::AlterTable(name, change) => self.alter_table(name, change).await?,
            Statement::DropTable { name, if_exists, purge } => {
                self.drop_table(name, *if_exists, *purge).await?
            }
            Statement::CreateView(create) => self.create_view(create).await?,
            Statement::AlterView(name, change) => self.alter_view(name, change).await?,
            Statement::DropView { name, if_exists } => self.drop_view(name, *if_exists).await?,
            Statement::CreateNamespace { name, if_not_exists, properties } => {
                self.create_namespace(name, *if_not_exists, properties).await?
            }
            Statement::AlterNamespace(name, change) => self.alter_namespace(name, change).await?,
            Statement::DropNamespace { name, if_exists, cascade } => {
                self.drop_namespace(name, *if_exists, *cascade).await?
            }
            Statement::Begin => self.begin(),
            Statement::Commit => self.commit_transaction().await?,
            Statement::Rollback => drop(self.end_transaction()?),
            Statement::Use(name) => self.use_namespace(name).await?,
            Statement::Refresh(name) => drop(self.reference(name).await?),
            Statement::Reset(key) => self.session.state().settings.reset(key.as_deref())?,
        }
        Ok(Rows::none())
    }

    /// Runs the binder. Nothing is stored until the analysis is [adopted](Self::adopt).
    pub fn analyze<T>(&self, bind: impl FnOnce(&mut Names<'_>) -> Result<T>) -> Result<(T, Analysis)> {
        let mut analysis = Analysis::default();
        let bound = runtime::blocking(|| bind(&mut Names::new(self, &mut analysis)))?;
        analysis.check_adoptions()?;
        Ok((bound, analysis))
    }

    /// Binds a query, and lets the views that it uses adopt their schemas.
    pub async fn query(&self, query: &Query) -> Result<Relation> {
        let (relation, analysis) = self.analyze(|names| bind_query(query, &self.context, names))?;
        self.adopt(&analysis).await;
        Ok(relation)
    }

    /// Commits changes that need no second try.
    pub async fn commit(&self, changes: Vec<Change>) -> Result<()> {
        self.activity.check()?;
        committed(self.catalog().commit(changes).await.classify()?)
    }

    pub async fn explain(&self, statement: &Statement, analyze: bool) -> Result<Relation> {
        let relation = match statement {
            Statement::Query(query) => self.query(query).await?,
            Statement::Insert(insert) if !analyze && !insert.evolves => self.bind_insert(insert).await?.rows,
            Statement::RowChange(change) if !analyze && !change.evolves => {
                self.bind_rows(change).await?.effects.rows
            }
            Statement::CopyTo(copy) if !analyze => self.bind_export(copy).await?.rows,
            Statement::AlterTable(..)
            | Statement::AlterView(..)
            | Statement::CopyInto(_)
            | Statement::Insert(_)
            | Statement::RowChange(_)
            | Statement::CreateTable(_)
            | Statement::CreateView(_)
            | Statement::DropTable { .. }
            | Statement::DropView { .. }
            | Statement::DropNamespace { .. }
            | Statement::Truncate(_)
                if !analyze =>
            {
                return self.explain_change(statement).await;
            }
            _ => {
                return Err(
                    Error::unsupported("explaining this kind of statement").with_hint("Explain its query.")
                );
            }
        };
        self.explain_plan(relation, analyze).await
    }

    fn set(&self, key: Option<&str>, value: Option<&str>) -> Result<Relation> {
        let settings = &mut self.session.state().settings;
        if let (Some(key), Some(value)) = (key, value) {
            let mut changed = settings.clone();
            changed.set(key, value)?;
            self.may_delete_registered(changed.deletes_registered_files())?;
            *settings = changed;
        }
        let shown =
            key.map_or_else(|| Ok(settings.all()), |key| settings.get(key).map(|setting| vec![setting]))?;
        text_rows(
            &SETTING_COLUMNS,
            shown.into_iter().map(|(key, value)| vec![Some(key.into()), Some(value.into())]).collect(),
        )
    }
}

/// An answer whose columns are all strings.
pub(crate) fn text_rows(columns: &[&str], rows: Vec<Vec<Option<String>>>) -> Result<Relation> {
    let fields = columns.iter().map(|name| Field::new(*name, SqlType::String, true)).collect();
    Relation::from_rows(
        fields,
        rows.into_iter().map(|row| row.into_iter().map(ScalarValue::Utf8View).collect()).collect(),
    )
}

/// An answer with these columns.
pub(crate) fn typed_rows(columns: &[(&str, SqlType)], rows: Vec<Vec<ScalarValue>>) -> Result<Relation> {
    Relation::from_rows(columns.iter().map(|(name, ty)| Field::new(*name, ty.clone(), true)).collect(), rows)
}

pub(crate) fn text(value: impl Into<String>) -> ScalarValue {
    ScalarValue::Utf8View(Some(value.into()))
}
