//! How an overlay differs from its base.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use iceberg::{NamespaceIdent, TableIdent, TableRequirement, TableUpdate};

use crate::catalog::Properties;
use crate::change::Change;
use crate::mentions::{Words, words_of};
use crate::object::{Entry, Object};

#[derive(Debug, Default)]
pub(super) struct Edits {
    /// Every name that was written to. `None` is a name that is free.
    pub(super) objects: BTreeMap<TableIdent, Option<Held>>,
    pub(super) namespaces: BTreeMap<NamespaceIdent, Namespace>,
    /// The base's objects that left their names, by those names.
    pub(super) departed: BTreeMap<TableIdent, Entry>,
    /// What names must point at in the base.
    pub(super) asserted: BTreeMap<TableIdent, Option<Entry>>,
    /// Which views must mention names in the base.
    pub(super) mentions: BTreeMap<Vec<String>, Vec<Entry>>,
    /// The metadata files that its versions claim to be in.
    pub(super) unwritten: HashSet<String>,
}

impl Edits {
    pub(super) fn extend(&mut self, later: Self) {
        self.objects.extend(later.objects);
        self.namespaces.extend(later.namespaces);
        self.departed.extend(later.departed);
        self.asserted.extend(later.asserted);
        self.unwritten.extend(later.unwritten);
        for (names, views) in later.mentions {
            self.mentions.entry(names).or_insert(views);
        }
    }
}

/// A namespace's properties in the base and in the overlay. `None` is one that does not exist.
#[derive(Debug, Clone)]
pub(super) struct Namespace {
    pub(super) before: Option<Properties>,
    pub(super) after: Option<Properties>,
}

/// A table or a view that the overlay has created, changed or renamed.
#[derive(Debug, Clone)]
pub(super) struct Held {
    /// Its name and pointer in the overlay.
    pub(super) entry: Entry,
    pub(super) origin: Origin,
    /// Its version, under any name, unless that is still the base's.
    pub(super) version: Option<Object>,
    /// The words of `version`, if it is a view.
    pub(super) words: Option<Arc<Words>>,
    pub(super) history: Option<Arc<History>>,
}

#[derive(Debug, Clone)]
pub(super) enum Origin {
    /// The base has it under this name.
    Base(TableIdent),
    Created,
    /// It was adopted from this metadata file.
    Registered(String),
}

/// The way from an object's first version to its current one.
#[derive(Debug, Clone)]
pub(super) struct History {
    pub(super) first: Object,
    /// `None` once the metadata has been replaced whole.
    pub(super) updates: Option<Vec<TableUpdate>>,
    /// Those that speak of `first`. The others speak of the outcome of earlier updates.
    pub(super) requirements: Vec<TableRequirement>,
}

impl Held {
    pub(super) fn from_base(entry: Entry) -> Self {
        Self { origin: Origin::Base(entry.ident.clone()), entry, version: None, words: None, history: None }
    }

    pub(super) fn new(object: &Object, origin: Origin) -> Self {
        let words = object.clone().into_view().map(|view| Arc::new(words_of(&view)));
        Self { entry: object.entry(), origin, version: Some(object.clone()), words, history: None }
    }

    /// The object after a change that gave `result`.
    pub(super) fn changed(self, change: &Change, result: &Object) -> Self {
        let mut history = self.history.map(Arc::unwrap_or_clone).or_else(|| {
            let first = match change {
                Change::UpdateTable { base, .. } | Change::ReplaceTable { base, .. } => {
                    Object::Table(base.clone())
                }
                Change::ReplaceView { base, .. } => Object::View(base.clone()),
                _ => return None,
            };
            Some(History { first, updates: Some(Vec::new()), requirements: Vec::new() })
        });
        if let Some(history) = &mut history {
            history.record(change);
        }
        Self { history: history.map(Arc::new), ..Self::new(result, self.origin) }
    }
}

impl History {
    fn record(&mut self, change: &Change) {
        let (Change::UpdateTable { updates, requirements, .. }, Some(all), Object::Table(first)) =
            (change, &mut self.updates, &self.first)
        else {
            self.updates = None;
            return;
        };
        all.extend(updates.iter().cloned());
        for requirement in requirements {
            if requirement.check(Some(first.metadata())).is_ok() && !self.requirements.contains(requirement) {
                self.requirements.push(requirement.clone());
            }
        }
    }
}
