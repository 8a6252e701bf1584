//! An overlay's edits as one commit on its base.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use iceberg::TableIdent;
use iceberg::spec::TableMetadataRef;
use uuid::Uuid;

use super::edits::{Edits, Held, Namespace, Origin};
use crate::change::Change;
use crate::json;
use crate::object::{Object, ObjectKind, Table};

/// Each name is left before it is taken, and each namespace exists for as long as anything is in it.
pub(super) fn changes(edits: &Edits) -> Vec<Change> {
    let mut changes = assertions(edits);
    changes.extend(edits.namespaces.iter().filter_map(|(namespace, Namespace { before, after })| {
        let (namespace, mut set) = (namespace.clone(), after.clone()?);
        let Some(before) = before else {
            return Some(Change::CreateNamespace { namespace, properties: set });
        };
        let remove = before.keys().filter(|key| !set.contains_key(*key)).cloned().collect();
        set.retain(|key, value| before.get(key) != Some(value));
        (Some(before) != after.as_ref()).then_some(Change::UpdateNamespace { namespace, set, remove })
    }));

    let mut dropped = edits.departed.clone();
    let mut moves = BTreeMap::new();
    for held in edits.objects.values().flatten() {
        if let Origin::Base(name) = &held.origin {
            dropped.remove(name);
            if *name != held.entry.ident {
                moves.insert(name.clone(), (held.entry.ident.clone(), held.entry.kind));
            }
        }
    }
    changes.extend(dropped.into_values().map(|entry| Change::Drop { ident: entry.ident, kind: entry.kind }));
    changes.extend(renames(moves));

    for held in edits.objects.values().flatten() {
        if let Origin::Registered(file) = &held.origin {
            let (ident, kind) = (held.entry.ident.clone(), held.entry.kind);
            changes.push(Change::Register { ident, kind, metadata_location: file.clone() });
        }
        changes.extend(new_version(held, &edits.unwritten));
    }

    let gone = edits.namespaces.iter().rev().filter(|(_, it)| it.before.is_some() && it.after.is_none());
    changes.extend(gone.map(|(namespace, _)| Change::DropNamespace { namespace: namespace.clone() }));
    changes
}

fn assertions(edits: &Edits) -> Vec<Change> {
    let mentions = edits.mentions.clone().into_iter();
    let mentions = mentions.map(|(names, views)| Change::AssertMentions { names, views });
    let mut entries = edits.asserted.clone();
    entries.extend(edits.departed.iter().map(|(ident, entry)| (ident.clone(), Some(entry.clone()))));
    let entries = entries
        .into_iter()
        .map(|(ident, entry)| entry.map_or(Change::AssertAbsent(ident), Change::AssertUnchanged));
    mentions.chain(entries).collect()
}

/// Orders moves so that each finds its name free. A cycle is broken by a spare name.
fn renames(mut moves: BTreeMap<TableIdent, (TableIdent, ObjectKind)>) -> Vec<Change> {
    let mut renames = Vec::new();
    while let Some((mut from, (to, kind))) = moves.pop_first() {
        let mut in_the_way = Vec::new();
        let mut next = to.clone();
        while let Some((to, kind)) = moves.remove(&next) {
            in_the_way.push(Change::Rename { from: std::mem::replace(&mut next, to.clone()), to, kind });
        }
        if next == from {
            let spare =
                TableIdent::new(from.namespace.clone(), format!("nunatak_{}", Uuid::new_v4().simple()));
            renames.push(Change::Rename {
                from: std::mem::replace(&mut from, spare.clone()),
                to: spare,
                kind,
            });
        }
        renames.extend(in_the_way.into_iter().rev());
        renames.push(Change::Rename { from, to, kind });
    }
    renames
}

/// The change that gives an object its version, once it has its name.
fn new_version(held: &Held, unwritten: &HashSet<String>) -> Option<Change> {
    let (ident, version) = (held.entry.ident.clone(), held.version.as_ref()?);
    if matches!(held.origin, Origin::Created) {
        return Some(match version {
            Object::Table(table) => Change::CreateTable { ident, metadata: storable(table, unwritten) },
            Object::View(view) => Change::CreateView { ident, metadata: Arc::clone(view.metadata()) },
        });
    }
    let history = held.history.as_ref()?;
    Some(match version {
        Object::View(view) => {
            let base = history.first.clone().into_view()?.renamed(ident);
            Change::ReplaceView { base, metadata: Arc::clone(view.metadata()) }
        }
        Object::Table(table) => {
            let base = history.first.clone().into_table()?.renamed(ident);
            // Some updates are valid only apart, such as adding two snapshots and going back to the first.
            match history.updates.clone().filter(|updates| base.apply(updates.iter().cloned()).is_ok()) {
                Some(updates) => {
                    Change::UpdateTable { base, updates, requirements: history.requirements.clone() }
                }
                None => Change::ReplaceTable { base, metadata: storable(table, unwritten) },
            }
        }
    })
}

/// A table's metadata, with only files that exist in its log.
fn storable(table: &Table, unwritten: &HashSet<String>) -> TableMetadataRef {
    let metadata = table.metadata();
    if !metadata.metadata_log().iter().any(|entry| unwritten.contains(&entry.metadata_file)) {
        return Arc::clone(metadata);
    }
    // The text has been parsed once, and a shorter log cannot make it fail.
    json::parse_table_without_log_of(table.json(), unwritten).map_or_else(|_| Arc::clone(metadata), Arc::new)
}
