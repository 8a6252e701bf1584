//! Tables: creating, filling, evolving and dropping them.

mod alter;
mod columns;
mod create;
mod defaults;
mod evolve;
mod handle;
mod insert;
mod not_null;
mod procedures;
mod properties;

pub(crate) use defaults::default_sql;
pub use handle::{SchemaUpdate, Table};
use nunatak_catalog::ObjectKind;
use nunatak_dialect::ast::Path;
use nunatak_dialect::{Error, ErrorClass, Result};

use crate::lookup::wrong_kind;
use crate::run::Run;

impl Run {
    pub async fn drop_table(&self, name: &Path, if_exists: bool, purge: bool) -> Result<()> {
        if purge {
            return Err(Error::unsupported("DROP TABLE … PURGE")
                .with_hint("Leave PURGE out; the table's files then stay."));
        }
        if self.temporary_view(&name.parts).is_some() {
            let error = wrong_kind(
                ErrorClass::WRONG_COMMAND_FOR_OBJECT_TYPE,
                &name.to_string(),
                ObjectKind::View,
                "DROP TABLE",
            );
            return Err(error.at(name.place));
        }
        self.drop_object(name, ObjectKind::Table, if_exists).await
    }
}
