//! Loads that write nothing: `VALIDATE`, and the preview of `check` and `EXPLAIN`.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt};
use nunatak_catalog::{Overlay, Table};
use nunatak_dialect::Result;
use nunatak_dialect::ast::{CopyInto, Validate};

use super::choice::Choice;
use super::options::LoadOptions;
use super::{Job, Pass, Streams};
use crate::errors::Classify;
use crate::impact::Guarded;
use crate::rows::Rows;
use crate::run::Run;
use crate::tables::Evolution;
use crate::types::sql_fields;

const ROWS_SHOWN: u64 = 50;

impl Run {
    pub(super) async fn validate_load(
        &self,
        copy: &CopyInto,
        options: &LoadOptions,
        limit: Validate,
    ) -> Result<Rows> {
        let (table, evolution, shown) = self.dry_load(copy, options, limit).await?;
        let overlay = self.on(Arc::new(Overlay::new(Arc::clone(&self.catalog))));
        self.on(Arc::new(Guarded::new(overlay))).rehearse_evolution(&table, &evolution).await?;
        Rows::known(sql_fields(evolution.table.metadata().current_schema())?, shown)
    }

    /// Reads every row and changes the schema, on the catalog of a preview. Gives the table if rows would change.
    pub async fn rehearse_load(&self, copy: &CopyInto) -> Result<Option<Table>> {
        let options = LoadOptions::parse(copy, &self.context)?;
        let (table, evolution, shown) =
            self.dry_load(copy, &options, copy.validate.unwrap_or(Validate::All)).await?;
        if copy.validate.is_some() {
            return Ok(None);
        }
        self.rehearse_evolution(&table, &evolution).await?;
        Ok((!shown.is_empty()).then_some(table))
    }

    /// The table, what would become of it, and the first rows.
    async fn dry_load(
        &self,
        copy: &CopyInto,
        options: &LoadOptions,
        limit: Validate,
    ) -> Result<(Table, Evolution, Vec<RecordBatch>)> {
        let target = self.target(&copy.table, "COPY INTO").await?;
        let Choice { files, skipped, mut notices, .. } = self.choose_files(copy, options, &target).await?;
        let limit = match limit {
            Validate::All => u64::MAX,
            Validate::Rows(count) => count,
        };
        let drain = |_, streams: Streams| async move {
            let (mut batches, mut count, mut shown) =
                (futures::stream::iter(streams).flatten(), 0, Vec::new());
            while count < limit
                && let Some(batch) = batches.try_next().await.classify()?
            {
                let wanted = limit.min(ROWS_SHOWN).saturating_sub(count) as usize;
                shown.extend((wanted > 0).then(|| batch.slice(0, wanted.min(batch.num_rows()))));
                count += batch.num_rows() as u64;
            }
            Ok((count, shown))
        };
        let job = Job { table: &target.table, files: &files, options, streams: 1 };
        let Pass { evolution, notices: of_reading, outcome } = match files.is_empty() {
            true => Pass { evolution: Evolution::none(&target.table), notices: Vec::new(), outcome: None },
            false => self.read_files(job, drain).await?,
        };
        let (count, shown) = outcome.unwrap_or_default();
        let counted = |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let (rows, from) = (counted(count.min(limit), "row"), counted(files.len() as u64, "file"));
        let at_least = if count >= limit { "at least " } else { "" };
        notices.extend(of_reading);
        notices.push(format!(
            "The load would add {at_least}{rows} from {from}, and skip {skipped} loaded earlier."
        ));
        self.activity.notify(notices);
        Ok((target.table, evolution, shown))
    }
}
