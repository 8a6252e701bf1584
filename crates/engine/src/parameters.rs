//! Statements with `?` parameters.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::ScalarValue;
use nunatak_dialect::ast::{Insert, Parameter, Statement};
use nunatak_dialect::{Error, ErrorClass, Result, SqlType};

use crate::arrow_input;
use crate::rows::Rows;
use crate::run::Run;
use crate::runtime::blocking;

const MAX_VALUES: usize = 1_000_000;
/// A statement is parsed once for each row of parameters.
const MAX_REPEATED_BYTES: usize = 32 << 20;

/// Rows of parameters, with a column for each marker.
pub(crate) struct Parameters {
    columns: Vec<(ArrayRef, SqlType)>,
    rows: usize,
}

impl Parameters {
    pub fn of(batch: &RecordBatch) -> Result<Self> {
        if batch.num_rows().saturating_mul(batch.num_columns()) > MAX_VALUES {
            return Err(too_many(format!("There are more than {MAX_VALUES} values of parameters.")));
        }
        let mut columns = Vec::new();
        for (position, column) in arrow_input::columns(batch.schema_ref())?.into_iter().enumerate() {
            let field = batch.schema_ref().field(position);
            columns.push((arrow_input::convert(batch.column(position), field, &column)?, column.ty));
        }
        // Clients send no columns, and any number of rows, for a statement that takes no parameters.
        Ok(Self { rows: if columns.is_empty() { 1 } else { batch.num_rows() }, columns })
    }

    /// With no rows, the values are null.
    pub fn statement(&self, sql: &str, row: usize) -> Result<Statement> {
        let parameter = |(values, ty): &(ArrayRef, SqlType)| {
            let value = match row < self.rows {
                true => ScalarValue::try_from_array(values, row)?,
                false => ScalarValue::try_new_null(values.data_type())?,
            };
            Ok(Arc::new(Parameter::Value(value, ty.clone())))
        };
        Statement::parse_with(sql, &self.columns.iter().map(parameter).collect::<Result<Vec<_>>>()?)
    }
}

impl Run {
    pub async fn answer_with(&mut self, sql: &str, parameters: &RecordBatch) -> Result<Rows> {
        let parameters = Parameters::of(parameters)?;
        let first = parameters.statement(sql, 0)?;
        if parameters.rows == 1 {
            return self.answer(first).await;
        }
        self.permit(&first)?;
        if parameters.rows.saturating_mul(sql.len()) > MAX_REPEATED_BYTES {
            let limit = MAX_REPEATED_BYTES >> 20;
            return Err(too_many(format!(
                "Once for each row of parameters, the statement is over {limit} MiB."
            )));
        }
        match first {
            Statement::Insert(_) | Statement::RowChange(_) if parameters.rows == 0 => Ok(Rows::written(0)),
            Statement::Insert(first) => {
                let all = self.one_insert(first, sql, &parameters).await?;
                self.answer(Statement::Insert(all)).await
            }
            Statement::RowChange(_) => self.in_turn(sql, &parameters).await,
            _ => {
                let message = format!("This statement takes one row of parameters, not {}.", parameters.rows);
                Err(Error::new(ErrorClass::INVALID_INPUT, message)
                    .with_hint("Run it once for each. Only INSERT, UPDATE, DELETE and MERGE take many."))
            }
        }
    }

    async fn one_insert(&self, first: Insert, sql: &str, parameters: &Parameters) -> Result<Insert> {
        // Each row of parameters should see what those before it wrote, and in one commit it can't.
        if !first.lists_values() && self.bind_insert(&first).await?.reads_target {
            return Err(Error::unsupported("many rows of parameters for an INSERT that reads its own table")
                .with_hint("Run it once for each row, or use MERGE."));
        }
        let insert = |row| match self.activity.check().and_then(|()| parameters.statement(sql, row))? {
            Statement::Insert(insert) => Ok(insert),
            _ => Err(Error::internal("parameters changed a statement's kind")),
        };
        first.joined_by(blocking(|| (1..parameters.rows).map(insert).collect::<Result<_>>())?)
    }

    /// Each row may change what an earlier one wrote, so each is a commit.
    async fn in_turn(&mut self, sql: &str, parameters: &Parameters) -> Result<Rows> {
        let mut all = Rows::written(0);
        for row in 0..parameters.rows {
            let done = self.answer(parameters.statement(sql, row)?).await.map_err(|error| match row {
                0 => error,
                _ => {
                    error.within(format!("Row {} of the parameters, with those before it committed", row + 1))
                }
            })?;
            all.rows_written = all.rows_written.map(|count| count + done.rows_written.unwrap_or(0));
            all.notices.extend(done.notices);
        }
        Ok(all)
    }
}

fn too_many(message: String) -> Error {
    Error::new(ErrorClass::LIMIT_EXCEEDED, message)
        .with_hint("Send fewer rows at a time, or ingest them in bulk.")
}
