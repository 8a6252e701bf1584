//! A catalog that judges each commit by what it does to views.

use std::collections::BTreeSet;

use async_trait::async_trait;
use iceberg::TableUpdate;
use iceberg::spec::{MAIN_BRANCH, TableMetadata};
use nunatak_catalog::{
    self as catalog, Catalog, Change, CommitOutcome, Entry, NamespaceIdent, Object, ObjectKind, Properties,
    Storage, TableIdent,
};
use nunatak_dialect::Error;
use nunatak_table::table_refs;
use uuid::Uuid;

use super::policy::{Level, Policies};
use super::positions::Shifts;
use super::tracker::Tracker;
use super::{Finding, Trial};
use crate::hosting::Witness;
use crate::lookup::sql_name;
use crate::run::Run;

/// How often a commit is judged again because views changed while it was being judged.
const MAX_ATTEMPTS: usize = 100;

/// Every statement and library call commits through this, so none can go round the guard.
pub(crate) struct Guarded {
    /// On the real catalog.
    run: Run,
    is_for_other_engines: bool,
}

enum Judgement {
    /// With what must still hold at the commit, and the notices to give after it.
    Allowed(Vec<Change>, Vec<String>),
    Refused(Vec<Finding>),
    Stale,
}

impl Guarded {
    pub fn new(run: Run) -> Self {
        Self { run, is_for_other_engines: false }
    }

    pub fn for_other_engines(run: Run) -> Self {
        Self { run, is_for_other_engines: true }
    }

    fn witness(&self) -> Option<&dyn Witness> {
        self.run.session.0.witness.as_deref()
    }

    async fn judge_and_commit(&self, changes: Vec<Change>) -> catalog::Result<CommitOutcome> {
        let real = self.run.catalog();
        let is_served = self.witness().is_some();
        if !changes
            .iter()
            .any(|change| can_affect_views(change) || self.is_for_other_engines && can_be_misused(change))
        {
            return real.commit(changes).await;
        }
        // A server searches only once, inside the commit, and so wastes a metadata file on a table that has views.
        if let Some(names) = table_names(&changes)
            && real.is_transactional()
            && (is_served || real.views_mentioning(&names).await?.is_empty())
        {
            let still_none = vec![Change::AssertMentions { names, views: Vec::new() }];
            match real.commit([still_none, changes.clone()].concat()).await? {
                CommitOutcome::Conflict(_) => {}
                outcome => return Ok(outcome),
            }
        }
        for _ in 0..MAX_ATTEMPTS {
            let trial = Trial::new(&self.run);
            if let conflict @ CommitOutcome::Conflict(_) = trial.overlay.commit(changes.clone()).await? {
                return Ok(conflict);
            }
            let (assertions, notices) = match self.judge(&trial).await {
                Ok(Judgement::Allowed(assertions, notices)) => (assertions, notices),
                Ok(Judgement::Refused(findings)) => {
                    return Err(refusal(&findings, self.is_for_other_engines));
                }
                Ok(Judgement::Stale) => continue,
                Err(error) => {
                    let message =
                        format!("The change could not be checked against the views. {}", error.message());
                    return Err(catalog::Error::new(catalog::ErrorKind::Database, message)
                        .with_hint("Nothing was changed."));
                }
            };
            match real.commit([assertions, changes.clone()].concat()).await? {
                CommitOutcome::Conflict(_) => {}
                outcome => {
                    if let Some(witness) = self.witness() {
                        notices.iter().for_each(|notice| witness.warned(notice));
                    }
                    self.run.activity.notify(notices);
                    return Ok(outcome);
                }
            }
        }
        let error = catalog::Error::new(
            catalog::ErrorKind::Database,
            "Views kept changing while this change was being checked against them.",
        );
        Err(error.with_hint("Nothing was changed. Run the statement again."))
    }

    async fn judge(&self, trial: &Trial) -> Result<Judgement, Error> {
        let touched = trial.overlay.touched();
        let mut tracker = Tracker::new(&trial.before);
        let analysis = tracker.step(1, &trial.after, touched.clone()).await?;
        let findings = tracker.findings();
        let shifts = self.witness().map(|_| Shifts::of(&tracker));
        let mut policies = Policies::new(trial.after.catalog());
        let (mut refusals, mut notices, mut enforced) = (Vec::new(), Vec::new(), Vec::new());
        let mut findings: std::collections::HashMap<_, _> =
            findings.into_iter().map(|(finding, _)| (finding.object.clone(), finding)).collect();
        for (ident, fate) in
            tracker.views.iter().filter_map(|(ident, tracked)| Some((ident, tracked.latest.as_ref()?)))
        {
            let (name, policy) = (sql_name(ident), policies.of(ident, fate.view.as_ref()).await?);
            let failing = findings.remove(&name).filter(|finding| finding.has_any(&policy.fail_on));
            let failing = failing.or_else(|| shifts.as_ref()?.finding(&name, &tracker));
            match policy.level {
                Level::Off => {}
                Level::Warn => notices
                    .extend(failing.as_ref().map(|finding| format!("This change {}", sentence(finding)))),
                Level::Enforce => {
                    refusals.extend(failing);
                    enforced.push(name);
                }
            }
        }
        if !refusals.is_empty() {
            return Ok(Judgement::Refused(refusals));
        }
        let Some(no_new_dependents) = tracker.no_new_dependents().await? else { return Ok(Judgement::Stale) };
        // A guarded view was judged against these, so a change to one must not pass it by.
        let read: BTreeSet<_> = tracker.graph.reach(enforced.iter().map(String::as_str));
        let relied_on = analysis.objects().filter(|object| {
            read.contains(sql_name(object.ident()).as_str()) && !touched.contains(object.ident())
        });
        let assertions = std::iter::once(no_new_dependents)
            .chain(relied_on.map(|object| Change::AssertUnchanged(object.entry())));
        Ok(Judgement::Allowed(assertions.collect(), notices))
    }
}

/// Appends, properties and adoptions can't change what a view means.
fn can_affect_views(change: &Change) -> bool {
    match change {
        Change::UpdateTable { updates, .. } => updates.iter().any(|update| match update {
            TableUpdate::SetSnapshotRef { reference, .. } => !reference.is_branch(),
            other => matches!(
                other,
                TableUpdate::SetCurrentSchema { .. }
                    | TableUpdate::RemoveSnapshotRef { .. }
                    | TableUpdate::RemoveSnapshots { .. }
            ),
        }),
        Change::ReplaceView { base, metadata } => {
            let is_new = metadata.current_version_id() != base.metadata().current_version_id();
            !is_new
                || metadata
                    .current_version()
                    .summary()
                    .get("operation")
                    .is_none_or(|operation| operation != "adopt")
        }
        other => matches!(
            other,
            Change::ReplaceTable { .. }
                | Change::CreateView { .. }
                | Change::Rename { .. }
                | Change::Drop { .. }
        ),
    }
}

/// What our own statements use harmlessly, and another engine need not: it can call any version an adoption, turn a
/// tag into a branch, or give a table a name that differs from another's only in case.
fn can_be_misused(change: &Change) -> bool {
    match change {
        Change::UpdateTable { base, updates, .. } => updates.iter().any(|update| match update {
            TableUpdate::SetSnapshotRef { ref_name, .. } if ref_name != MAIN_BRANCH => {
                table_refs(base).map_or(true, |refs| refs.get(ref_name).is_some_and(|old| !old.is_branch()))
            }
            _ => false,
        }),
        other => {
            matches!(other, Change::ReplaceView { .. } | Change::CreateTable { .. } | Change::Register { .. })
        }
    }
}

/// The names of what the changes touch, if that is only tables.
fn table_names(changes: &[Change]) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for change in changes {
        match change {
            Change::UpdateTable { base, .. } | Change::ReplaceTable { base, .. } => names.push(base.ident()),
            Change::CreateTable { ident, .. } | Change::Drop { ident, kind: ObjectKind::Table } => {
                names.push(ident)
            }
            Change::AssertUnchanged(_) => {}
            _ => return None,
        }
    }
    Some(names.into_iter().map(|ident| ident.name.clone()).collect())
}

fn sentence(finding: &Finding) -> String {
    let through = if finding.through.is_empty() {
        String::new()
    } else {
        format!(", through {}", finding.through.join(" and "))
    };
    let fix = finding.fix.as_ref().map(|fix| format!(" To mend it: {fix}")).unwrap_or_default();
    format!(
        "affects the view {} ({}{through}). {}{fix}",
        finding.object,
        finding.effect.name(),
        finding.message
    )
}

fn refusal(findings: &[Finding], is_for_other_engines: bool) -> catalog::Error {
    let views: Vec<_> =
        findings.iter().map(|finding| format!("{} ({})", finding.object, finding.effect.name())).collect();
    let details: Vec<_> =
        findings.iter().take(5).map(|finding| format!("{}: {}", finding.object, finding.message)).collect();
    let fixes: BTreeSet<_> = findings.iter().filter_map(|finding| finding.fix.as_deref()).take(5).collect();
    let fixes = if fixes.is_empty() {
        String::new()
    } else {
        format!(" ({})", fixes.into_iter().collect::<Vec<_>>().join("; "))
    };
    let mend = match is_for_other_engines {
        true => {
            "Replace the views first, or let them follow: set 'spark.view-schema-mode' = 'EVOLUTION' on each."
                .into()
        }
        false => format!(
            "Mend the views first, or along with the change between BEGIN and COMMIT{fixes}. A rename can take CASCADE."
        ),
    };
    let message =
        format!("The guard refuses this change, for the sake of {}. {}", views.join(", "), details.join(" "));
    catalog::Error::new(catalog::ErrorKind::Refused, message).with_hint(format!(
        "{mend} To let the change through, set 'nunatak.guard' = 'warn' on each view with ALTER VIEW … SET TBLPROPERTIES."
    ))
}

#[async_trait]
impl Catalog for Guarded {
    async fn commit(&self, changes: Vec<Change>) -> catalog::Result<CommitOutcome> {
        let Some(witness) = self.witness() else { return self.judge_and_commit(changes).await };
        let outcome = self.judge_and_commit(changes.clone()).await;
        match &outcome {
            Ok(CommitOutcome::Committed(results)) => witness.committed(&changes, results),
            Err(error) if error.kind() == catalog::ErrorKind::Refused => witness.refused(error.message()),
            _ => {}
        }
        outcome
    }

    fn is_transactional(&self) -> bool {
        self.run.catalog().is_transactional()
    }

    fn name(&self) -> &str {
        self.run.catalog().name()
    }

    async fn place_table(
        &self,
        ident: &TableIdent,
        metadata: TableMetadata,
    ) -> catalog::Result<TableMetadata> {
        self.run.catalog().place_table(ident, metadata).await
    }

    fn storage(&self) -> &Storage {
        self.run.catalog().storage()
    }

    fn new_location(&self, ident: &TableIdent, uuid: Uuid) -> String {
        self.run.catalog().new_location(ident, uuid)
    }

    async fn list_namespaces(&self, parent: Option<&NamespaceIdent>) -> catalog::Result<Vec<NamespaceIdent>> {
        self.run.catalog().list_namespaces(parent).await
    }

    async fn load_namespace(&self, namespace: &NamespaceIdent) -> catalog::Result<Option<Properties>> {
        self.run.catalog().load_namespace(namespace).await
    }

    async fn list(&self, namespace: &NamespaceIdent) -> catalog::Result<Vec<Entry>> {
        self.run.catalog().list(namespace).await
    }

    async fn entry(&self, ident: &TableIdent) -> catalog::Result<Option<Entry>> {
        self.run.catalog().entry(ident).await
    }

    async fn load(&self, ident: &TableIdent) -> catalog::Result<Option<Object>> {
        self.run.catalog().load(ident).await
    }

    async fn find_entry(&self, ident: &TableIdent) -> catalog::Result<Option<Entry>> {
        self.run.catalog().find_entry(ident).await
    }

    async fn find(&self, ident: &TableIdent) -> catalog::Result<Option<Object>> {
        self.run.catalog().find(ident).await
    }

    async fn views_mentioning(&self, names: &[String]) -> catalog::Result<Vec<Entry>> {
        self.run.catalog().views_mentioning(names).await
    }

    async fn all_views(&self) -> catalog::Result<Vec<Entry>> {
        self.run.catalog().all_views().await
    }
}

impl std::fmt::Debug for Guarded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Guarded").field(&self.run.catalog).finish()
    }
}
