//! The statements of a script that the guard would refuse, although later ones mend the views.

use std::collections::BTreeMap;

use nunatak_dialect::Result;

use super::policy::{Level, Policies};
use super::tracker::Tracker;
use super::{Effect, Finding};
use crate::run::Run;

#[derive(Default)]
pub(super) struct Refusals {
    /// The last statement that left no transaction open.
    committed: usize,
    /// For each guarded view, the first statement that would be refused, and what it does to the view.
    first: BTreeMap<String, (usize, Effect)>,
}

impl Refusals {
    pub async fn step(&mut self, statement: usize, now: &Run, tracker: &Tracker<'_>) -> Result<()> {
        if now.state.transaction.is_some() {
            return Ok(());
        }
        let since = Some(std::mem::replace(&mut self.committed, statement));
        let mut policies = Policies::new(now.catalog());
        for (finding, view) in tracker.findings() {
            let Some(view) = view.filter(|_| finding.statement > since) else { continue };
            let policy = policies.of(view.ident(), Some(view)).await?;
            if policy.level == Level::Enforce && finding.has_any(&policy.fail_on) {
                self.first.entry(finding.object).or_insert((statement, finding.effect));
            }
        }
        Ok(())
    }

    /// Leaves out the views that `reported` shows to be harmed anyway.
    pub fn findings(mut self, reported: &[Finding]) -> Vec<Finding> {
        for finding in reported {
            let is_same = |(_, effect): &(usize, Effect)| {
                finding.has_any(&[*effect]) || finding.has_any(Effect::FAIL_BY_DEFAULT)
            };
            if self.first.get(&finding.object).is_some_and(is_same) {
                self.first.remove(&finding.object);
            }
        }
        let finding = |(view, (statement, effect)): (String, (usize, Effect))| {
            let message = format!(
                "[REFUSED_BY_GUARD] The guard refuses this statement for the sake of {view} ({}), before a later one mends that view.",
                effect.name()
            );
            let fix = Some("Put the statements between BEGIN and COMMIT.".into());
            Finding { statement: Some(statement), ..Finding::new(view, Effect::Invalid, message, fix) }
        };
        self.first.into_iter().map(finding).collect()
    }
}
