//! The types that a prepared statement announces for its parameters. JDBC forces each value into them.

use datafusion::arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use nunatak_dialect::SqlType;

use super::output::data_type;

/// `wanted` has the type that each parameter's place asks for, if it asks for one.
pub(super) fn parameter_schema(wanted: &[Option<SqlType>], is_adbc: bool) -> Schema {
    let field = |(ty, number): (&Option<SqlType>, usize)| {
        let ty = announced(ty.as_ref().unwrap_or(&SqlType::String), is_adbc);
        Field::new(format!("parameter_{number}"), ty, true)
    };
    Schema::new(wanted.iter().zip(1..).map(field).collect::<Vec<_>>())
}

fn announced(ty: &SqlType, is_adbc: bool) -> DataType {
    match ty {
        // JDBC cuts a number that is too large for its type without a word.
        _ if ty.is_integral() => DataType::Int64,
        _ if ty.is_floating() => DataType::Float64,
        SqlType::Array { element, .. } => DataType::new_list(announced(element, is_adbc), true),
        _ if is_adbc => data_type(ty),
        // JDBC writes a count of milliseconds, whatever the unit. Any client but ADBC may be a release of it.
        _ => match data_type(ty) {
            DataType::Timestamp(_, zone) => DataType::Timestamp(TimeUnit::Millisecond, zone),
            DataType::Time64(_) => DataType::Time32(TimeUnit::Millisecond),
            other => other,
        },
    }
}
