//! Tables: creating, filling, evolving and dropping them.

mod alter;
mod columns;
mod compact;
mod create;
mod defaults;
mod evolution;
mod evolve;
mod growth;
mod handle;
mod insert;
mod layout;
mod not_null;
mod properties;
mod row_change;
mod undrop;
mod versions;
mod watched;
mod write;

pub(crate) use columns::{find as find_column, lineage};
pub(crate) use defaults::default_sql;
pub(crate) use evolution::Evolution;
pub(crate) use growth::{Growth, widening};
pub use handle::{SchemaUpdate, Table};
pub(crate) use layout::partitioning_sql;
use nunatak_catalog::{Object, ObjectKind};
use nunatak_dialect::ast::Path;
use nunatak_dialect::{ErrorClass, Result};
use nunatak_table::PurgeOptions;
pub(crate) use versions::{Target, Version, field_provenance, selector};
pub(crate) use write::{Attempt, attempted};

use crate::errors::Classify;
use crate::lookup::wrong_kind;
use crate::run::Run;

impl Run {
    pub async fn drop_table(&self, name: &Path, if_exists: bool, purge: bool) -> Result<()> {
        if self.temporary_view(&name.parts).is_some() {
            let error = wrong_kind(
                ErrorClass::WRONG_COMMAND_FOR_OBJECT_TYPE,
                &name.to_string(),
                ObjectKind::View,
                "DROP TABLE",
            );
            return Err(error.at(name.place));
        }
        if purge
            && let Some(Object::Table(table)) =
                self.find(&self.ident(name)?, self.context.case_sensitive).await?
        {
            let mut options = PurgeOptions::default();
            options.allow_registered = self.state.settings.deletes_registered_files();
            self.activity.check()?;
            return nunatak_table::purge(self.catalog(), &table, &options).await.classify().map(drop);
        }
        self.drop_object(name, ObjectKind::Table, if_exists).await
    }
}
