//! Statements that tell what the catalog holds. None of them changes it, or needs a view to be sound.

mod completions;
mod create_statement;
mod describe;
mod history;
mod information_schema;
mod show;

pub(crate) use create_statement::{stored_type as stored_type_sql, type_definition};
pub(crate) use history::{in_words, name as column_sql};
pub(crate) use information_schema::is_information_schema;
use nunatak_catalog::{Object, Properties};
use nunatak_dialect::{Field, Result};
use nunatak_table::LOADED_FILES_KEY;

use crate::types::sql_fields;
use crate::views::{Definition, is_reserved_property};

/// The columns that an object has stored.
pub(crate) fn stored_columns(object: &Object) -> Result<Vec<Field>> {
    match object {
        Object::Table(table) => sql_fields(table.metadata().current_schema()),
        Object::View(view) => Definition::columns_of(view),
    }
}

fn properties_of(object: &Object) -> &Properties {
    match object {
        Object::Table(table) => table.metadata().properties(),
        Object::View(view) => view.metadata().properties(),
    }
}

/// The properties that a statement would set to make the same object, sorted. The comment has a clause of its own.
fn user_properties(object: &Object) -> Vec<(String, String)> {
    let mut properties: Vec<_> =
        properties_of(object).clone().into_iter().filter(|(key, _)| key != "comment").collect();
    match object {
        Object::Table(table) => {
            properties.retain(|(key, _)| key != LOADED_FILES_KEY);
            properties.push(("format-version".into(), (table.metadata().format_version() as u8).to_string()))
        }
        Object::View(_) => properties.retain(|(key, value)| {
            !is_reserved_property(key)
                && (key.as_str(), value.as_str()) != ("version.history.num-entries", "1000")
        }),
    }
    properties.sort();
    properties
}
