//! A schema change that waits for the rows with which it is committed.

use nunatak_catalog::Table;
use nunatak_dialect::{Offered, Result};
use nunatak_schema::{Difference, UpdateSchema, describe_changes};
use nunatak_table::SchemaEdit;

use super::evolve::{explain, refuse_emptied};
use super::growth::Growth;
use crate::errors::Classify;
use crate::inspect::in_words;
use crate::run::Run;

#[derive(Clone)]
pub(crate) struct Evolution {
    /// The table as the change leaves it.
    pub table: Table,
    pub edit: SchemaEdit,
    pub differences: Vec<Difference>,
    pub notices: Vec<String>,
}

impl Evolution {
    pub fn none(table: &Table) -> Self {
        Self {
            table: table.clone(),
            edit: SchemaEdit::default(),
            differences: Vec::new(),
            notices: Vec::new(),
        }
    }

    /// The update names columns exactly.
    pub fn of(base: &Table, update: &UpdateSchema) -> Result<Self> {
        if update.changes().is_empty() {
            return Ok(Self::none(base));
        }
        let before = base.metadata().current_schema();
        let evolved = update.apply(base.metadata()).map_err(|cause| explain(&cause, base))?;
        refuse_emptied(before, evolved.schema(), base)?;
        let edit = SchemaEdit::new(evolved.updates().to_vec(), evolved.requirements().to_vec());
        Ok(Self {
            table: edit.applied_to(base).classify()?,
            edit,
            differences: describe_changes(before, evolved.schema()),
            notices: evolved.notices().iter().map(ToString::to_string).collect(),
        })
    }

    /// Each change, as `SHOW SCHEMA HISTORY` words it.
    pub fn changes(&self) -> Result<Vec<String>> {
        self.differences.iter().map(in_words).collect()
    }
}

impl Run {
    /// What a statement `WITH SCHEMA EVOLUTION` does to its table.
    pub(super) async fn evolution_for(&self, table: &Table, offered: &[Offered]) -> Result<Evolution> {
        let mut growth = Growth::of(table.metadata(), self.context.case_sensitive)?;
        offered.iter().for_each(|values| growth.take(values));
        let evolution = Evolution::of(table, &growth.update()?)?;
        self.require_dates_fit(table, evolution.table.metadata().current_schema()).await?;
        Ok(evolution)
    }

    /// Tells what a statement with no result has done to the schema.
    pub(super) fn announce(&self, evolution: &Evolution) -> Result<()> {
        if !evolution.differences.is_empty() {
            self.activity.notify(vec![format!("The schema changed: {}.", evolution.changes()?.join("; "))]);
        }
        self.activity.notify(evolution.notices.clone());
        Ok(())
    }

    /// Makes the change without its rows, which only a preview may do.
    pub async fn rehearse_evolution(&self, base: &Table, evolution: &Evolution) -> Result<()> {
        if !evolution.differences.is_empty() {
            self.activity
                .notify(vec![format!("The schema would change: {}.", evolution.changes()?.join("; "))]);
        }
        evolution.edit.commit_alone(self.catalog(), base).await.classify().map(drop)
    }
}
