//! The views that an engine which binds columns by position, as Spark 3.5 does, would come to misread.

use std::collections::BTreeMap;

use nunatak_dialect::Hazard;
use nunatak_dialect::ast::SchemaMode;

use super::fate::{Fate, Outcome};
use super::tracker::{Tracked, Tracker};
use super::{Effect, Finding};
use crate::lookup::sql_name;
use crate::views::Definition;

/// Each view under which the change shifts columns or a struct's fields, with the reason.
pub(super) struct Shifts(BTreeMap<String, String>);

impl Shifts {
    pub fn of(tracker: &Tracker<'_>) -> Self {
        Self(tracker.views.iter().filter_map(|(ident, view)| Some((sql_name(ident), shift(view)?))).collect())
    }

    /// The finding for a view that is misread itself, or reads one that is.
    pub fn finding(&self, view: &str, tracker: &Tracker<'_>) -> Option<Finding> {
        if self.0.is_empty() {
            return None;
        }
        let mut read = std::iter::once(view).chain(tracker.graph.reach([view]));
        let (shifted, reason) = read.find_map(|name| self.0.get_key_value(name))?;
        let message = format!("Spark 3.5 binds {shifted} by position, and {reason}.");
        let fix = format!("ALTER VIEW {shifted} WITH SCHEMA EVOLUTION");
        Some(Finding::new(view.to_owned(), Effect::DiffersInSpark, message, Some(fix)))
    }
}

fn shift(view: &Tracked) -> Option<String> {
    let (before, after) = (view.before.as_ref()?, view.latest.as_ref()?);
    let (Outcome::Sound(old), Outcome::Sound(new)) = (&before.outcome, &after.outcome) else { return None };
    if is_shifted(after) && !is_shifted(before) {
        return Some("its query's columns would shift".into());
    }
    new.lineage.hazards.difference(&old.lineage.hazards).find_map(|hazard| match hazard {
        Hazard::Rearranged(cast) => Some(format!("a struct's fields would shift ({cast})")),
        _ => None,
    })
}

/// A server hands out an `EVOLUTION` view with its columns as they are now.
fn is_shifted(fate: &Fate) -> bool {
    let mode = || Some(Definition::stored(fate.view.as_ref()?).ok()?.mode);
    matches!(&fate.outcome, Outcome::Sound(sound) if sound.shifted) && mode() != Some(SchemaMode::Evolution)
}
