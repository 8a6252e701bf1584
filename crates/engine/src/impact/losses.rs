//! Which stored data a script drops.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nunatak_catalog::{Object, Table, TableIdent};
use nunatak_dialect::Result;
use nunatak_dialect::names::dotted;
use uuid::Uuid;

use super::{Effect, Finding};
use crate::lookup::sql_name;
use crate::run::Run;
use crate::tables::{Version, lineage};

/// The tables of the real catalog that the script has touched, by their UUID, which outlasts a rename.
#[derive(Default)]
pub(super) struct Losses(BTreeMap<Uuid, Loss>);

struct Loss {
    original: Table,
    /// Where the table is now, and the statement that dropped it or all its rows.
    place: Option<TableIdent>,
    whole: Option<usize>,
    emptied: Option<usize>,
    /// The ids of its dropped fields, with the statement that dropped each.
    fields: BTreeMap<i32, usize>,
    /// Those of them whose names another field has taken.
    displaced: BTreeSet<i32>,
}

impl Losses {
    pub async fn step(&mut self, statement: usize, before: &Run, now: &Run, touched: &[TableIdent]) {
        let mut present = BTreeMap::new();
        for ident in touched {
            if let Ok(Some(Object::Table(original))) = before.find(ident, true).await {
                self.watch(original);
            }
            if let Ok(Some(Object::Table(table))) = now.find(ident, true).await {
                present.insert(table.metadata().uuid(), table);
            }
        }
        for (uuid, loss) in &mut self.0 {
            if let Some(table) = present.get(uuid) {
                let (old, new) =
                    (loss.original.metadata().current_schema(), table.metadata().current_schema());
                let dropped = old.field_id_to_fields().keys().filter(|id| new.field_by_id(**id).is_none());
                loss.fields =
                    dropped.map(|id| (*id, loss.fields.get(id).copied().unwrap_or(statement))).collect();
                let is_taken = |id: &i32| {
                    old.name_by_field_id(*id)
                        .is_some_and(|name| new.field_by_name_case_insensitive(name).is_some())
                };
                loss.displaced = loss.fields.keys().copied().filter(is_taken).collect();
                (loss.place, loss.whole) = (Some(table.ident().clone()), None);
            } else if loss.place.take_if(|place| touched.contains(place)).is_some() {
                loss.whole = Some(statement);
            }
        }
    }

    /// Notes a statement that removes all of a table's rows.
    pub async fn emptied(&mut self, statement: usize, before: &Run, table: &Table) {
        if let Ok(Some(Object::Table(original))) = before.find(table.ident(), true).await {
            self.watch(original);
        }
        if let Some(loss) = self.0.get_mut(&table.metadata().uuid()) {
            loss.emptied.get_or_insert(statement);
        }
    }

    fn watch(&mut self, original: Table) {
        let (uuid, place) = (original.metadata().uuid(), Some(original.ident().clone()));
        self.0.entry(uuid).or_insert(Loss {
            original,
            place,
            whole: None,
            emptied: None,
            fields: BTreeMap::new(),
            displaced: BTreeSet::new(),
        });
    }

    /// Data that can't be read counts as there.
    pub async fn findings(&self, before: &Run) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for Loss { original, whole, emptied, fields, displaced, .. } in self.0.values() {
            let (name, schema) = (sql_name(original.ident()), original.metadata().current_schema());
            let version = Version { snapshot_id: None, schema: Arc::clone(schema) };
            let is_replaced = schema.field_id_to_fields().len() == fields.len();
            let mut add = |statement: usize, message, fix| {
                findings.push(Finding {
                    statement: Some(statement),
                    ..Finding::new(name.clone(), Effect::LosesData, message, fix)
                })
            };
            if let Some(statement) =
                emptied.or(*whole).or(fields.values().max().copied().filter(|_| is_replaced))
            {
                if before.holds_values(original, &version, &[]).await.unwrap_or(true) {
                    add(
                        statement,
                        format!("The table {name} holds rows, and they are dropped."),
                        Some(format!("CREATE TABLE … AS SELECT * FROM {name}")),
                    );
                }
                continue;
            }
            for (id, statement) in fields {
                let path = lineage(schema.as_struct().fields(), *id).unwrap_or_default();
                let is_outermost = path.iter().filter(|field| fields.contains_key(&field.id)).count() == 1;
                if is_outermost && before.holds_values(original, &version, &path).await.unwrap_or(true) {
                    let column = dotted(path.iter().map(|field| &field.name));
                    add(
                        *statement,
                        format!("The column {column} of {name} holds values, and is dropped."),
                        Some(format!(
                            "ALTER TABLE {name} UNDROP COLUMN {column}{}",
                            if displaced.contains(id) { " AS …" } else { "" }
                        )),
                    );
                }
            }
        }
        before.activity.check().map(|()| findings)
    }
}
