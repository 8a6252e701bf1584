//! A table as Rust programs see it.

use nunatak_dialect::{Error, ErrorClass, Field, Result};
use nunatak_schema::{EditSchema, SchemaChange, UpdateSchema};

use crate::lookup::sql_name;
use crate::session::Session;
use crate::types::sql_fields;

/// A table as it was when it was loaded.
#[derive(Debug, Clone)]
pub struct Table {
    session: Session,
    loaded: nunatak_catalog::Table,
    notices: Vec<String>,
}

impl Table {
    pub(crate) fn new(session: Session, loaded: nunatak_catalog::Table, notices: Vec<String>) -> Self {
        Self { session, loaded, notices }
    }

    /// The name with its namespace, as SQL.
    pub fn name(&self) -> String {
        sql_name(self.loaded.ident())
    }

    /// The metadata file of this version, by which other engines can read it.
    pub fn metadata_location(&self) -> &str {
        self.loaded.metadata_location()
    }

    /// The columns, with their SQL types.
    pub fn columns(&self) -> Result<Vec<Field>> {
        sql_fields(self.loaded.metadata().current_schema())
    }

    /// What the user should know about the commit that made this version.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Starts a schema change. Its methods are those of [`EditSchema`].
    pub fn update_schema(&self) -> SchemaUpdate {
        SchemaUpdate { table: self.clone(), changes: UpdateSchema::new() }
    }
}

/// Changes to a table's schema, which take effect together on [`commit`](Self::commit).
#[derive(Debug, Clone)]
#[must_use = "nothing changes until the update is committed"]
pub struct SchemaUpdate {
    table: Table,
    changes: UpdateSchema,
}

impl EditSchema for SchemaUpdate {
    fn with_change(self, change: SchemaChange) -> Self {
        Self { changes: self.changes.with_change(change), ..self }
    }
}

impl SchemaUpdate {
    /// Commits the changes, and gives the table as it then is. No data file is rewritten.
    ///
    /// If the table has changed since it was loaded, the changes are applied to the newer schema,
    /// provided that they still mean the same columns.
    pub async fn commit(self) -> Result<Table> {
        let Self { table: Table { session, loaded, .. }, changes } = self;
        let commit = |mut run: crate::run::Run| async move {
            if run.state.transaction.is_some() {
                let error = Error::new(
                    ErrorClass::INVALID_TRANSACTION_STATE,
                    "This session has a transaction open, which takes only SQL.",
                );
                return Err(error.with_hint("Use ALTER TABLE, or end the transaction first."));
            }
            // A change that does nothing to the loaded version may do something to the present one.
            let current = run.reload(&loaded).await?;
            let evolved = run.evolve(&loaded, &current, |_| Ok(changes.clone())).await?;
            Ok((evolved, run.take_notices()))
        };
        let ((evolved, notices), _) = session.start(commit).await?;
        Ok(Table::new(session, evolved, notices))
    }
}
