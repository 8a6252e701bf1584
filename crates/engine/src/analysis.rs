//! What binding a statement found out about the catalog.

use std::collections::{HashMap, HashSet};

use nunatak_catalog::{Object, TableIdent, View};
use nunatak_dialect::{Relation, Result, Scanned};

use crate::lookup::sql_name;
use crate::types::require_distinct_names;
use crate::views::Definition;

#[derive(Default)]
pub(crate) struct Analysis {
    /// Each object is loaded once, so that a statement sees one version of it.
    pub loaded: HashMap<TableIdent, Object>,
    /// Each view is bound once, however many paths lead to it.
    pub expanded: HashMap<String, Relation>,
    /// The views whose stored schema is out of date, and what they should store.
    pub adoptions: Vec<(View, Definition)>,
    /// The temporary views that the statement itself names.
    pub temporary_views: Vec<String>,
    /// The table that the statement writes to, and whether it reads it too.
    pub target: Option<TableIdent>,
    pub reads_target: bool,
    /// The views being expanded, outermost first.
    pub stack: Vec<String>,
    pub blame: Blame,
    /// Each view with each object that it names, whether or not that exists.
    pub reads: Vec<(String, String)>,
    /// The tables, by the labels of their scans.
    pub scanned: HashMap<String, Scanned>,
    /// The views whose query's outputs are no longer in their stored order.
    pub shifted: HashSet<String>,
    /// Whether many views are judged in turn, so that each must fail by itself.
    pub judges_each_view: bool,
}

/// What is known about the error that is on its way up.
#[derive(Default)]
pub(crate) struct Blame {
    /// The innermost broken view, once the error names one.
    pub view: Option<String>,
    /// Whether the cause is a name in another catalog.
    pub is_elsewhere: bool,
}

impl Analysis {
    pub fn for_impact() -> Self {
        Self { judges_each_view: true, ..Self::default() }
    }

    /// Each object that was loaded, once.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.loaded.iter().filter(|(ident, object)| *ident == object.ident()).map(|(_, object)| object)
    }

    /// As in Spark, columns that a view can't store are reported after all else.
    pub fn check_adoptions(&self) -> Result<()> {
        self.adoptions.iter().try_for_each(|(view, adopted)| check_adoption(&sql_name(view.ident()), adopted))
    }
}

pub(crate) fn check_adoption(name: &str, adopted: &Definition) -> Result<()> {
    require_distinct_names(&adopted.columns, adopted.case_sensitive, false).map_err(|error| {
        error
            .within(format!("The view {name} is broken"))
            .with_hint(format!("Give one an alias with ALTER VIEW {name} AS …."))
    })
}
