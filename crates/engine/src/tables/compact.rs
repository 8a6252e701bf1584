//! Chooses the files for `rewrite_data_files`, and repeats it if it loses to a row change.

use std::collections::HashSet;
use std::sync::Arc;

use nunatak_dialect::ast::Path;
use nunatak_dialect::{Joins, Relation, Result, bind_filter, parse_expression};
use nunatak_table::{RewriteOptions, RewriteResult, rewrite_data_files};

use super::versions::Target;
use super::watched::Watched;
use super::write::attempted;
use crate::errors::Classify;
use crate::run::Run;
use crate::types::sql_fields;

impl Run {
    pub async fn compact(
        &self,
        name: &Path,
        options: &RewriteOptions,
        condition: Option<&str>,
    ) -> Result<RewriteResult> {
        let attempt = || async move {
            let target = Target {
                table: self.table(name, "rewrite_data_files").await?,
                branch: options.branch.clone(),
            };
            let mut options = options.clone();
            if let Some(condition) = condition {
                options.candidates = Some(
                    self.files_that_may_match(&target, condition)
                        .await
                        .map_err(|error| error.within("The parameter where"))?,
                );
            }
            self.activity.check()?;
            attempted(
                rewrite_data_files(
                    self.catalog(),
                    self.session.0.executor.session(),
                    &target.table,
                    &options,
                )
                .await,
            )
        };
        self.until_fresh(attempt).await
    }

    async fn files_that_may_match(&self, target: &Target, condition: &str) -> Result<HashSet<String>> {
        let version = target.version()?;
        let watched = Watched::new(self.reader(&target.table, &version)?.with_pruning(true));
        let rows = Relation::scan("table", Arc::clone(&watched) as _, sql_fields(&version.schema)?)?;
        self.plan(bind_filter(rows, &parse_expression(condition)?, &self.context)?, Joins::InMemory).await?;
        match watched.filters() {
            Some(filters) => {
                watched.reader().may_match(self.session.0.executor.session(), &filters).await.classify()
            }
            None => Ok(HashSet::new()),
        }
    }
}
