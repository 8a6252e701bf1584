//! Runs a script on an overlay, and reports what it would do.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::common::ScalarValue;
use futures::FutureExt;
use futures::future::BoxFuture;
use nunatak_catalog::Table;
use nunatak_dialect::ast::{Path, RefChange, Statement, TableChange, ViewChange};
use nunatak_dialect::{Relation, Result, SqlType};
use uuid::Uuid;

use super::compare::compare;
use super::fate::{Fate, Outcome};
use super::losses::Losses;
use super::refusals::Refusals;
use super::tracker::{Graph, Tracker};
use super::{Effect, Finding, Trial};
use crate::errors::Classify;
use crate::lookup::sql_name;
use crate::run::{Run, text, typed_rows};

/// What a session that only previews knows about the rows that it has not written.
#[derive(Default)]
pub(crate) struct Preview(Mutex<Unwritten>);

#[derive(Default)]
struct Unwritten {
    tables: HashSet<Uuid>,
    /// Whether the present statement would have looked at the rows of one of them.
    was_consulted: bool,
}

impl Preview {
    pub fn changes_rows(&self, table: Uuid) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).tables.insert(table);
    }

    /// Whether the script has changed the table's rows, so that the statement's outcome can't be known.
    pub fn is_uncertain(&self, table: &Table) -> bool {
        let unwritten = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_uncertain = unwritten.tables.contains(&table.metadata().uuid());
        unwritten.was_consulted |= is_uncertain;
        is_uncertain
    }

    fn has_rows_pending(&self, table: &Table) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).tables.contains(&table.metadata().uuid())
    }

    fn take_uncertainty(&self) -> bool {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner).was_consulted)
    }
}

impl Run {
    /// What these statements would do. One that could not be parsed is given as its error.
    // Boxed, since `EXPLAIN` is a statement and runs statements.
    pub fn check<'a>(&'a self, script: &'a [Result<Statement>]) -> BoxFuture<'a, Result<Vec<Finding>>> {
        async move {
            let trial = Trial::new(self);
            let preview = Arc::new(Preview::default());
            let session = self.session.fork(
                Arc::clone(&trial.after.catalog),
                self.state.clone(),
                Some(Arc::clone(&preview)),
            );
            let (mut tracker, mut losses, mut findings) =
                (Tracker::new(&trial.before), Losses::default(), Vec::new());
            let mut refusals = Refusals::default();
            for (number, statement) in (1..).zip(script) {
                let mut run = Run::new(session.clone(), Arc::clone(&self.activity))?;
                let outcome = match statement {
                    Ok(statement) => run.rehearse(statement, &preview).await,
                    Err(error) => Err(error.clone()),
                };
                self.activity.check()?;
                if outcome.is_err() {
                    session.state().fail_transaction();
                }
                let object = statement
                    .as_ref()
                    .ok()
                    .and_then(subject)
                    .and_then(|name| run.ident(name).ok())
                    .map(|ident| sql_name(&ident));
                findings.extend(
                    own_finding(object.unwrap_or_default(), &outcome, preview.take_uncertainty())
                        .map(|finding| Finding { statement: Some(number), ..finding }),
                );
                if let Ok(Some(emptied)) = &outcome {
                    losses.emptied(number, &trial.before, emptied).await;
                }
                // Views are followed inside a transaction too, so that a finding names the statement and not the COMMIT.
                let now = Run::new(session.clone(), Arc::clone(&self.activity))?;
                let mut touched = trial.overlay.take_recent();
                if let Some(open) = &run.state.transaction {
                    touched.extend(if now.state.transaction.is_some() {
                        open.overlay.take_recent()
                    } else {
                        open.overlay.touched()
                    });
                }
                losses.step(number, &trial.before, &now, &touched).await;
                tracker.step(number, &now, touched).await?;
                if number < script.len() {
                    refusals.step(number, &now, &tracker).await?;
                }
            }
            if session.in_transaction() {
                let (message, fix) = (
                    "The script ends inside a transaction, so nothing since BEGIN is committed.".into(),
                    Some("COMMIT".into()),
                );
                findings.push(Finding {
                    statement: Some(script.len()),
                    ..Finding::new(String::new(), Effect::Invalid, message, fix)
                });
            }
            let can_cascade = self.session.0.catalog.is_transactional();
            findings.extend(tracker.findings().into_iter().map(|(finding, _)| match can_cascade {
                true => with_cascade_advice(finding, script),
                false => finding,
            }));
            findings.extend(refusals.findings(&findings));
            findings.extend(losses.findings(&trial.before).await?);
            findings.sort_by_cached_key(|finding| {
                (finding.statement, finding.through.len(), finding.effect, finding.object.clone())
            });
            Ok(findings)
        }
        .boxed()
    }

    /// The views that are broken now, or can't be analysed.
    pub async fn broken_views(&self) -> Result<Vec<Finding>> {
        let views: Vec<_> =
            self.catalog().all_views().await.classify()?.into_iter().map(|entry| entry.ident).collect();
        let (fates, analysis) = self.fates(&views)?;
        let mut graph = Graph::default();
        graph.add(analysis.reads);
        let finding = |(ident, fate): (_, Option<Fate>)| {
            let (name, fate) = (sql_name(ident), fate?);
            let mut finding = compare(&name, None, &fate)?;
            if let Outcome::Broken { culprit, .. } = fate.outcome {
                finding.through = graph.path(&name, &[culprit]).unwrap_or_default();
            }
            Some(finding)
        };
        Ok(views.iter().zip(fates).filter_map(finding).collect())
    }

    /// `EXPLAIN` of a statement that changes a schema.
    pub async fn explain_change(&self, statement: &Statement) -> Result<Relation> {
        let row = |finding: Finding| {
            let through: Vec<_> = finding.through.into_iter().map(text).collect();
            let through =
                ScalarValue::List(ScalarValue::new_list(&through, &SqlType::String.to_arrow(), true));
            vec![
                text(finding.object),
                text(finding.effect.name()),
                through,
                text(finding.message),
                ScalarValue::Utf8View(finding.fix),
            ]
        };
        let string = || SqlType::String;
        let columns = [
            ("object", string()),
            ("effect", string()),
            ("through", SqlType::array(string(), true)),
            ("message", string()),
            ("fix", string()),
        ];
        typed_rows(&columns, self.check(&[Ok(statement.clone())]).await?.into_iter().map(row).collect())
    }

    /// Runs what a statement does to schemas, and only binds what it does to rows. Gives the table that it empties, if any.
    async fn rehearse(&mut self, statement: &Statement, preview: &Preview) -> Result<Option<Table>> {
        self.admit(statement)?;
        let (table, is_emptied) = match statement {
            Statement::Query(query) => return self.query(query).await.map(|_| None),
            Statement::Explain { statement, .. } => {
                return if let Statement::Query(query) = &**statement {
                    self.query(query).await.map(|_| None)
                } else {
                    Ok(None)
                };
            }
            Statement::Insert(insert) => {
                let is_whole = insert.overwrite
                    && insert.partition.is_empty()
                    && !self.state.settings.overwrites_dynamically();
                let bound = self.bind_insert(insert).await?;
                self.rehearse_evolution(&bound.target.table, &bound.evolution).await?;
                (bound.target.table, is_whole && !bound.reads_target)
            }
            Statement::RowChange(change) => {
                let bound = self.bind_rows(change).await?;
                self.rehearse_evolution(&bound.target.table, &bound.evolution).await?;
                (bound.target.table, change.deletes_all())
            }
            Statement::CopyInto(copy) => match self.rehearse_load(copy).await? {
                Some(table) => (table, false),
                None => return Ok(None),
            },
            Statement::CopyTo(copy) => return self.bind_export(copy).await.map(|_| None),
            Statement::Truncate(name) => (self.target(name, "TRUNCATE TABLE").await?.table, true),
            Statement::Call { procedure, args } => match self.rehearse_call(procedure, args).await? {
                Some(table) => (table, false),
                None => return Ok(None),
            },
            Statement::DropTable { name, if_exists, .. } => {
                return self.drop_table(name, *if_exists, false).await.map(|()| None);
            }
            Statement::AlterTable(name, TableChange::Ref(change @ RefChange::Set { .. })) => {
                let table = self.table(name, "ALTER TABLE").await?;
                return self
                    .rehearse_ref(&table, change, preview.has_rows_pending(&table))
                    .await
                    .map(|()| None);
            }
            _ => return self.dispatch(statement).await.map(|_| None),
        };
        preview.changes_rows(table.metadata().uuid());
        Ok(is_emptied.then_some(table))
    }
}

/// The table or view that a statement is about.
fn subject(statement: &Statement) -> Option<&Path> {
    Some(match statement {
        Statement::AlterTable(name, _)
        | Statement::AlterView(name, _)
        | Statement::Truncate(name)
        | Statement::Refresh(name) => name,
        Statement::DropTable { name, .. } | Statement::DropView { name, .. } => name,
        Statement::CreateTable(create) => &create.name,
        Statement::CreateView(create) => &create.name,
        Statement::Insert(insert) => &insert.table,
        Statement::RowChange(change) => &change.table,
        Statement::CopyInto(copy) => &copy.table,
        _ => return None,
    })
}

fn own_finding<T>(object: String, outcome: &Result<T>, is_uncertain: bool) -> Option<Finding> {
    match outcome {
        Err(error) => {
            let message = format!("[{}] {}", error.class().name(), error.message());
            Some(Finding::new(object, Effect::Invalid, message, error.hint().map(str::to_owned)))
        }
        Ok(_) if is_uncertain => {
            let message = "Whether this succeeds depends on rows that the script changes first.".to_owned();
            Some(Finding::new(
                object,
                Effect::MayFail,
                message,
                Some("Make sure that the earlier statements leave no null behind.".into()),
            ))
        }
        Ok(_) => None,
    }
}

/// The best way out of a rename that harms a view is to let the view follow it.
fn with_cascade_advice(mut finding: Finding, script: &[Result<Statement>]) -> Finding {
    let statement = finding.statement.and_then(|number| script.get(number - 1)?.as_ref().ok());
    let cascading =
        match statement.filter(|_| matches!(finding.effect, Effect::Breaks | Effect::ChangesResults)) {
            Some(Statement::AlterTable(name, TableChange::RenameColumn { column, to, .. }))
                if finding.effect == Effect::Breaks =>
            {
                format!(
                    "ALTER TABLE {name} RENAME COLUMN {column} TO {} CASCADE",
                    nunatak_dialect::names::quoted_if_needed(&to.text)
                )
            }
            Some(Statement::AlterTable(name, TableChange::RenameTo { to, .. })) => {
                format!("ALTER TABLE {name} RENAME TO {to} CASCADE")
            }
            Some(Statement::AlterView(name, ViewChange::RenameTo { to, .. })) => {
                format!("ALTER VIEW {name} RENAME TO {to} CASCADE")
            }
            _ => return finding,
        };
    finding.fix = Some(cascading);
    finding
}
