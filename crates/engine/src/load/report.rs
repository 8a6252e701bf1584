//! What a load tells its user.

use datafusion::arrow::array::RecordBatch;
use datafusion::common::ScalarValue;
use nunatak_catalog::Table;
use nunatak_dialect::ast::CopyInto;
use nunatak_dialect::{Error, ErrorClass, Field, Result, SqlType};
use nunatak_schema::Difference;

use crate::inspect::{column_sql, stored_type_sql};
use crate::lookup::sql_name;
use crate::rows::Rows;
use crate::run::{Run, text};
use crate::tables::Evolution;
use crate::types::sql_primitive;

#[derive(Default)]
pub(super) struct Report {
    pub rows: u64,
    pub files: Vec<String>,
    pub skipped: usize,
    pub schema_changes: Vec<String>,
    pub notices: Vec<String>,
}

impl Report {
    /// The rows are known already, so that a cancellation after the commit can't make it look undone.
    pub fn into_rows(self, run: &Run, copy: &CopyInto) -> Result<Rows> {
        let here = std::env::current_dir().ok().filter(|_| std::path::Path::new(&copy.source).is_relative());
        let as_given = |location: &String| {
            let below = here.as_ref().and_then(|here| std::path::Path::new(location).strip_prefix(here).ok());
            below.map_or_else(|| location.clone(), |path| path.to_string_lossy().into_owned())
        };
        let count = |count: u64| ScalarValue::Int64(count.try_into().ok());
        let list = |items: Vec<String>| {
            let items: Vec<_> = items.into_iter().map(text).collect();
            ScalarValue::List(ScalarValue::new_list(&items, &SqlType::String.to_arrow(), true))
        };
        let texts = || SqlType::array(SqlType::String, true);
        let values = [
            ("num_inserted_rows", SqlType::BigInt, count(self.rows)),
            ("num_skipped_files", SqlType::BigInt, count(self.skipped as u64)),
            ("loaded_files", texts(), list(self.files.iter().map(as_given).collect())),
            ("schema_changes", texts(), list(self.schema_changes)),
        ];
        let arrays = values.iter().map(|(name, _, value)| Ok((name, value.to_array()?)));
        let batch = RecordBatch::try_from_iter(arrays.collect::<Result<Vec<_>>>()?)?;
        run.activity.notify(self.notices);
        let mut rows =
            Rows::known(values.map(|(name, ty, _)| Field::new(name, ty, true)).into(), vec![batch])?;
        rows.rows_written = Some(self.rows);
        Ok(rows)
    }
}

/// The refusal of a load that may not change the schema, if it would add more than the column for rescued values.
pub(super) fn drift_error(
    table: &Table,
    evolution: &Evolution,
    rescued: Option<&str>,
) -> Result<Option<Error>> {
    let (mut added, mut widened, mut facts) = (Vec::new(), Vec::new(), Vec::new());
    for difference in &evolution.differences {
        match difference {
            Difference::Added { column, .. } if Some(column.dotted().as_str()) == rescued => {}
            Difference::Added { column, field } => {
                let column = column_sql(column);
                added.push(format!("{column} {}", stored_type_sql(&field.field_type)?));
                facts.push(format!("{column} is new"));
            }
            Difference::Widened { column, from, to } => {
                let (column, from, to) =
                    (column_sql(column), sql_primitive(from).sql(), sql_primitive(to).sql());
                facts.push(format!("{column} needs a wider type than {from}"));
                widened.push(format!("{column} TYPE {to}"));
            }
            _ => {}
        }
    }
    let name = sql_name(table.ident());
    let mut statements = Vec::new();
    statements.extend(
        (!added.is_empty()).then(|| format!("ALTER TABLE {name} ADD COLUMNS ({})", added.join(", "))),
    );
    statements.extend(widened.iter().map(|change| format!("ALTER TABLE {name} ALTER COLUMN {change}")));
    Ok((!facts.is_empty()).then(|| {
        let message = format!("The files have drifted from the table {name}: {}.", facts.join("; "));
        Error::new(ErrorClass::COPY_INTO_SCHEMA_MISMATCH, message)
            .with_hint(alter_hint(&statements.join("; ")))
    }))
}

pub(super) fn alter_hint(statements: &str) -> String {
    format!("Add COPY_OPTIONS ('mergeSchema' = 'true'), or first run: {statements};")
}
