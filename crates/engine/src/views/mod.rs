//! Views: how they are stored, how they follow their tables, and the statements that change them.

mod alter;
mod columns;
mod create;
mod definition;
mod foreign;
mod rebind;
mod refresh;
mod stand_in;

use std::sync::Arc;

pub(crate) use columns::{column_differences, same_columns};
pub(crate) use definition::{Definition, is_reserved_property};
pub(crate) use foreign::settle_foreign;
use nunatak_catalog::{Change, CommitOutcome, View};
use nunatak_dialect::names::{quoted_if_needed, same_name};
use nunatak_dialect::{Error, ErrorClass, Result};
pub(crate) use rebind::{Rebound, rebind};

use crate::analysis::Analysis;
use crate::hosting::Rights;
use crate::run::Run;

/// A view that lasts as long as its session.
#[derive(Clone)]
pub(crate) struct TemporaryView {
    pub name: String,
    pub definition: Definition,
    /// The temporary views that its query named when it was made.
    pub temporary_views: Vec<String>,
    pub comment: Option<String>,
}

impl TemporaryView {
    pub fn label(&self) -> String {
        quoted_if_needed(&self.name)
    }

    /// The length of all its texts.
    pub fn bytes(&self) -> usize {
        let columns = self.definition.columns.iter().flat_map(|it| [Some(&it.name), it.comment.as_ref()]);
        let own = [Some(&self.name), Some(&self.definition.sql), self.comment.as_ref()];
        columns.chain(own).flatten().map(String::len).sum()
    }
}

impl Run {
    pub fn temporary_view(&self, name: &[String]) -> Option<Arc<TemporaryView>> {
        let [name] = name else { return None };
        self.state
            .temporary_views
            .iter()
            .find(|view| same_name(&view.name, name, self.context.case_sensitive))
            .cloned()
    }

    /// Removes a temporary view, and puts another in its place if one is given.
    fn replace_temporary_view(&self, name: &str, view: Option<TemporaryView>) -> Result<()> {
        let mut state = self.session.state();
        let mut views = state.temporary_views.clone();
        views.retain(|known| !same_name(&known.name, name, self.context.case_sensitive));
        views.extend(view.map(Arc::new));
        if self.rights().is_some() {
            Rights::check_temporary_views(&views)?;
        }
        state.temporary_views = views;
        Ok(())
    }

    /// Stores the schemas that evolving views took in this analysis.
    ///
    /// Each is a compare-and-swap on the version that was read, so it never overwrites a newer
    /// definition. The statement has its answer either way, and the next reference tries again.
    pub async fn adopt(&self, analysis: &Analysis) {
        if !self.session.0.catalog.is_transactional() {
            return;
        }
        for (view, adopted) in &analysis.adoptions {
            if let Ok(change) = adopted.adopted_by(view) {
                let _ = self.catalog().commit(vec![change]).await;
            }
        }
    }

    /// Commits the change that `build` makes from a view, again on the newer view if it loses a race.
    async fn change_view(&self, mut view: View, build: impl Fn(&View) -> Result<Change>) -> Result<()> {
        const ATTEMPTS: usize = 200;
        use crate::errors::{Classify, committed};
        for attempt in 1.. {
            self.activity.check()?;
            let outcome = self.catalog().commit(vec![build(&view)?]).await.classify()?;
            if attempt == ATTEMPTS || !matches!(outcome, CommitOutcome::Conflict(_)) {
                return committed(outcome);
            }
            let Some(newer) =
                self.find(view.ident(), true).await?.and_then(nunatak_catalog::Object::into_view)
            else {
                break;
            };
            view = newer;
        }
        let message = format!(
            "The view {} was dropped or renamed while it was being changed.",
            crate::lookup::sql_name(view.ident())
        );
        Err(Error::new(ErrorClass::COMMIT_CONFLICT, message)
            .with_hint("Nothing was changed. Run the statement again."))
    }
}
