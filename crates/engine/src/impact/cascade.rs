//! `RENAME … CASCADE`: the rename, and the views that follow it, in one commit.

use nunatak_catalog::{CommitOutcome, Entry, TableIdent, View};
use nunatak_dialect::ast::{Ident, Path, TableChange};
use nunatak_dialect::{Error, ErrorClass, Rename, Result, follow_rename};

use super::compare::compare;
use super::fate::{Fate, Outcome};
use super::tracker::Tracker;
use super::{Effect, Trial};
use crate::errors::{Classify, committed};
use crate::lookup::sql_name;
use crate::run::Run;
use crate::tables::{field_provenance, find_column};
use crate::views::Definition;

const MAX_ATTEMPTS: usize = 100;

/// What a statement renames.
pub(crate) enum Renaming<'a> {
    Column { table: &'a Path, column: &'a Path, to: &'a Ident },
    Object { from: &'a Entry, to: &'a Path },
}

impl Run {
    pub async fn rename_with_views(&mut self, renaming: Renaming<'_>) -> Result<()> {
        for attempt in 1..=MAX_ATTEMPTS {
            let mut trial = Trial::new(self);
            let (subject, rename) = trial.rename(&renaming).await?;
            let mut tracker = Tracker::new(&trial.before);
            let views = tracker.candidates(&trial.before, std::slice::from_ref(&subject)).await?;
            tracker.judge(&trial.before, &views, (0, Vec::new()), false)?;
            let mut dependents: Vec<_> = tracker
                .views
                .iter()
                .filter_map(|(ident, tracked)| Some((ident, tracked.before.as_ref()?)))
                .collect();
            dependents.retain(|(ident, _)| {
                **ident != subject && tracker.graph.path(&sql_name(ident), &[sql_name(&subject)]).is_some()
            });
            // A view reaches more objects than any that it reads, so this puts the inner ones first.
            dependents.sort_by_cached_key(|(ident, _)| tracker.graph.reach([sql_name(ident).as_str()]).len());
            let mut rewritten = Vec::new();
            for (ident, fate) in dependents {
                rewritten.extend(trial.follow(ident, fate, &rename).await?.then(|| sql_name(ident)));
            }
            let Some(no_new_dependents) = tracker.no_new_dependents().await? else { continue };
            self.activity.check()?;
            let outcome = self
                .catalog()
                .commit([vec![no_new_dependents], trial.overlay.changes()].concat())
                .await
                .classify()?;
            if attempt == MAX_ATTEMPTS || !matches!(outcome, CommitOutcome::Conflict(_)) {
                committed(outcome)?;
                self.notices.append(&mut trial.after.notices);
                self.notices.extend((!rewritten.is_empty()).then(|| {
                    format!("These views were rewritten to follow the rename: {}.", rewritten.join(", "))
                }));
                return Ok(());
            }
        }
        Err(Error::new(ErrorClass::COMMIT_CONFLICT, "Views kept changing during the rename.")
            .with_hint("Nothing was changed. Run the statement again."))
    }
}

impl Trial {
    /// Makes the plain rename, and says what was renamed in which table or view.
    async fn rename(&mut self, renaming: &Renaming<'_>) -> Result<(TableIdent, Rename)> {
        match *renaming {
            Renaming::Column { table: name, column, to } => {
                let table = self.before.table(name, "ALTER TABLE").await?;
                self.after
                    .change_columns(
                        &table,
                        &TableChange::RenameColumn { column: column.clone(), to: to.clone(), cascade: false },
                    )
                    .await?;
                let field = find_column(
                    table.metadata().current_schema(),
                    &column.parts,
                    self.before.context.case_sensitive,
                )?
                .field;
                Ok((
                    table.ident().clone(),
                    Rename::Field {
                        id: field_provenance(table.metadata().uuid(), field.id),
                        to: to.text.clone(),
                    },
                ))
            }
            Renaming::Object { from, to } => {
                let to = self.after.rename(from.clone(), to).await?;
                let parts =
                    |ident: &TableIdent| ident.namespace.iter().chain([&ident.name]).cloned().collect();
                Ok((from.ident.clone(), Rename::Relation { from: parts(&from.ident), to: parts(&to) }))
            }
        }
    }

    /// Rewrites one view if it needs that, and proves that it then reads the same data as before.
    async fn follow(&self, ident: &TableIdent, fate: &Fate, rename: &Rename) -> Result<bool> {
        let name = sql_name(ident);
        let view = match (&fate.outcome, &fate.view) {
            (Outcome::Sound(_), Some(view)) => view,
            (Outcome::Unknown(error), _) => return Err(cannot_follow(&name, error.message())),
            // It was broken already, so there are no rows to keep.
            _ => return Ok(false),
        };
        let (mut current, mut problem) = (view.clone(), String::new());
        let stored = Definition::stored(view)?;
        for candidate in self.rewrites(view, rename)? {
            let is_rewritten = (&candidate.sql, &candidate.sources) != (&stored.sql, &stored.sources);
            if is_rewritten {
                self.after
                    .commit(vec![candidate.following_rename(&current)?])
                    .await
                    .map_err(|error| cannot_follow(&name, error.message()))?;
            }
            let after = self
                .after
                .fates(std::slice::from_ref(ident))?
                .0
                .pop()
                .flatten()
                .ok_or_else(|| Error::internal("a view vanished"))?;
            match compare(&name, Some(fate), &after).filter(|finding| finding.effect <= Effect::MayFail) {
                None => return Ok(is_rewritten),
                Some(finding) => (problem, current) = (finding.message, after.view.unwrap_or(current)),
            }
        }
        Err(cannot_follow(&name, &problem))
    }

    fn rewrites(&self, view: &View, rename: &Rename) -> Result<Vec<Definition>> {
        let definition = Definition::of(view, &self.before)?;
        let context = definition.context(&self.before.context);
        let ((outputs, texts), _) = self.before.analyze(|names| {
            follow_rename(
                &definition.sql,
                rename,
                &definition.namespace,
                &context,
                &mut names.inside(&definition),
            )
        })?;
        // A column that came through a star keeps its name in the view, and is fed by the output of the new name.
        let mut sources = definition.sources.clone();
        if let (Some(sources), Rename::Field { id, to }) = (&mut sources, rename) {
            let outputs = outputs.fields();
            for (source, position) in sources
                .iter_mut()
                .zip(definition.source_positions(&outputs, context.case_sensitive).unwrap_or_default())
            {
                if outputs[position]
                    .provenance
                    .is_some_and(|stored| stored.id == *id && stored.is_named_after)
                {
                    source.clone_from(to);
                }
            }
        }
        Ok(texts
            .into_iter()
            .map(|sql| Definition { sql, sources: sources.clone(), ..definition.clone() })
            .collect())
    }
}

fn cannot_follow(view: &str, reason: &str) -> Error {
    Error::new(
        ErrorClass::VIEW_CANNOT_FOLLOW,
        format!("The view {view} can't be rewritten to follow the rename, so nothing was changed. {reason}"),
    )
    .with_hint(format!(
        "Between BEGIN and COMMIT, rename without CASCADE and mend the views with ALTER VIEW {view} AS …."
    ))
}
