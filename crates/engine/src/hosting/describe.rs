//! What a statement takes and gives, without running it.

use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::RecordBatch;
use nunatak_dialect::ast::{CopyInto, CopyTo, CreateTable, Parameter, Statement};
use nunatak_dialect::{Error, ErrorClass, Field, Result, SqlType};

use super::connection::{Connection, Purpose};
use crate::parameters::Parameters;
use crate::run::{Run, SETTING_COLUMNS};

const MAX_MARKERS: usize = 65_535;

/// A statement, as the catalog is now.
pub struct Description {
    /// For each `?` that has no value yet, the type that its place asks for, if it asks for one.
    pub parameters: Vec<Option<SqlType>>,
    /// Empty if the statement is no query, and `None` if it is one whose columns only running it can tell.
    pub columns: Option<Vec<Field>>,
}

impl Connection {
    /// Stores nothing. A fault that the missing values of parameters may have caused is left for the run to find.
    pub async fn describe(&self, statement: &str, parameters: Option<&RecordBatch>) -> Result<Description> {
        let (session, sql, given) = (self.session(Purpose::Look)?, statement.to_owned(), parameters.cloned());
        let described = session.start(|run| async move { run.description(&sql, given).await }).await;
        // A client that prepares each statement never runs this one, and must not commit the rest without it.
        Ok(described.inspect_err(|_| session.state().fail_transaction())?.0)
    }
}

impl Run {
    async fn description(&self, sql: &str, given: Option<RecordBatch>) -> Result<Description> {
        let count = if given.is_some() { 0 } else { Statement::count_markers(sql) };
        if count > MAX_MARKERS {
            let message = format!("The statement has more than {MAX_MARKERS} parameters.");
            return Err(Error::new(ErrorClass::LIMIT_EXCEEDED, message).with_hint("Send them as many rows."));
        }
        let open: Vec<_> = (0..count).map(|_| Arc::new(Parameter::Open(OnceLock::new()))).collect();
        let statement = match given {
            Some(given) => Parameters::of(&given)?.statement(sql, 0)?,
            None => Statement::parse_with(sql, &open)?,
        };
        self.permit(&statement)?;
        let columns = match self.result_columns(&statement).await {
            Err(error) if count > 0 && !is_unknown_name(&error) => None,
            columns => columns?,
        };
        // Left for the run, it would be hidden: JDBC refuses to bind a number where no type was found.
        if count > 0
            && let Err(error) = self.bind_for_parameters(&statement).await
            && is_unknown_name(&error)
            && !evolves(&statement)
        {
            return Err(error);
        }
        let wanted = |parameter: &Arc<Parameter>| match &**parameter {
            Parameter::Open(wanted) => wanted.get().cloned(),
            Parameter::Value(..) => None,
        };
        Ok(Description { parameters: open.iter().map(wanted).collect(), columns })
    }

    async fn result_columns(&self, statement: &Statement) -> Result<Option<Vec<Field>>> {
        let rows = match statement {
            Statement::Query(query) => self.query(query).await?,
            Statement::Explain { statement, .. } => self.explain(statement, false).await?,
            Statement::Describe(describe) => self.describe(describe).await?,
            Statement::Show(show) => self.show(show).await?,
            Statement::Set { .. } => crate::run::text_rows(&SETTING_COLUMNS, Vec::new())?,
            Statement::Call { .. } | Statement::CopyInto(CopyInto { validate: Some(_), .. }) => {
                return Ok(None);
            }
            _ => return Ok(Some(Vec::new())),
        };
        Ok(Some(rows.fields()))
    }

    /// Lets the binder note the types of the parameters, as far as it gets.
    async fn bind_for_parameters(&self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Insert(insert) => self.bind_insert(insert).await.map(drop),
            Statement::RowChange(change) => self.bind_rows(change).await.map(drop),
            Statement::CreateTable(CreateTable { query: Some(query), .. })
            | Statement::CopyTo(CopyTo { query, .. }) => self.query(query).await.map(drop),
            _ => Ok(()),
        }
    }
}

/// No value of a parameter mends it.
fn is_unknown_name(error: &Error) -> bool {
    matches!(
        error.class(),
        ErrorClass::TABLE_OR_VIEW_NOT_FOUND
            | ErrorClass::UNRESOLVED_COLUMN
            | ErrorClass::UNRESOLVED_COLUMN_WITHOUT_SUGGESTION
            | ErrorClass::UNRESOLVED_ROUTINE
    )
}

/// Whether the values may add columns to the table.
fn evolves(statement: &Statement) -> bool {
    match statement {
        Statement::Insert(insert) => insert.evolves,
        Statement::RowChange(change) => change.evolves,
        _ => false,
    }
}
