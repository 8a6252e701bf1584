//! A schema change that is committed together with rows.

use iceberg::{TableRequirement, TableUpdate};
use nunatak_catalog::{Catalog, Table};

use super::retry::{TableChange, commit_table};
use crate::{Error, Result};

/// The updates of a schema change, and what they rely on. The default changes nothing.
#[derive(Debug, Clone, Default)]
pub struct SchemaEdit {
    updates: Vec<TableUpdate>,
    requirements: Vec<TableRequirement>,
}

impl SchemaEdit {
    /// A change that the `nunatak-schema` crate has found sound.
    pub fn new(updates: Vec<TableUpdate>, requirements: Vec<TableRequirement>) -> Self {
        Self { updates, requirements }
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.updates.is_empty()
    }

    /// The table as the change would leave it, for writing rows. Nothing is stored.
    ///
    /// # Errors
    ///
    /// It is [stale](Error::is_stale) if this version is not what the change relies on.
    pub fn applied_to(&self, table: &Table) -> Result<Table> {
        if self.is_empty() {
            return Ok(table.clone());
        }
        if self.requirements.iter().any(|requirement| requirement.check(Some(table.metadata())).is_err()) {
            return Err(Error::stale(format!("The schema of {} changed during this write.", table.ident())));
        }
        Ok(table.next_version(&table.apply(self.updates.iter().cloned())?)?)
    }

    /// Commits the change with no rows.
    pub async fn commit_alone(&self, catalog: &dyn Catalog, base: &Table) -> Result<Table> {
        let build = |table| self.applied_to(&table).map(|_| self.followed_by(TableChange::default()));
        commit_table(catalog, base, |table| std::future::ready(build(table))).await
    }

    /// This change, and then one that was made on top of [`applied_to`](Self::applied_to).
    pub(crate) fn followed_by(&self, mut change: TableChange) -> TableChange {
        if !self.is_empty() {
            change.updates.splice(..0, self.updates.iter().cloned());
            change.requirements.retain(|it| !matches!(it, TableRequirement::CurrentSchemaIdMatch { .. }));
            change.requirements.extend(self.requirements.iter().cloned());
        }
        change
    }
}
